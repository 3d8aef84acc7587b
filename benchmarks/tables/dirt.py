"""What repeated rows and slips do to a fit, and whether clean tables get warnings.

python benchmarks/tables/dirt.py [TABLE.tsv ...]

Each table needs a column `target`, or `time` and `event`.
"""

import sys
import warnings

import numpy as np
import pandas as pd

import evofeatures as ef

ROLES = ["target", "time", "event", "exposure", "group"]


def repeated_rows(n_tables: int = 3) -> None:
    for copies in (1, 2, 5):
        results = []
        for seed in range(n_tables):
            rng = np.random.default_rng(seed)
            X, new = rng.normal(size=(80, 10)), rng.normal(size=(1000, 10))
            noise, rows = rng.normal(size=80), np.repeat(np.arange(80), copies)
            model = ef.EvolutionaryRegressor(random_state=0, n_jobs=1)
            model.fit(X[rows], (2 * X[:, 0] + X[:, 1] + noise)[rows])
            selector = ef.FeatureSelector(random_state=0, n_jobs=1)
            chance = ef.assess(selector, X[rows], noise[rows] > 0, baselines=False, random_state=0)
            score = model.score(new, 2 * new[:, 0] + new[:, 1])
            results.append((score, model.model_size_, chance.test_score))
        line = "each row {} times: test R2 {:.3f}, size {:.1f}, assess on noise {:.2f}"
        print(line.format(copies, *np.mean(results, axis=0)), flush=True)


def slips(n_tables: int = 3) -> None:
    for where, factor in (("target", 1), ("target", 100), ("target", -1e6), ("cell", 100)):
        results = []
        for seed in range(n_tables):
            rng = np.random.default_rng(seed)
            X = rng.uniform(1, 5, (1300, 5))
            y = X[:, 0] * X[:, 1] + 2 * X[:, 2] + rng.normal(0, 0.5, 1300)
            (y if where == "target" else X[:, 0])[0] *= factor
            with warnings.catch_warnings(action="ignore", category=ef.DataWarning):
                model = ef.EvolutionaryRegressor(random_state=0, n_jobs=1).fit(X[:300], y[:300])
                selector = ef.FeatureSelector(random_state=0, n_jobs=1).fit(X[:300], y[:300])
                results.append((model.score(X[300:], y[300:]), selector.get_support()[:3].sum()))
        line = "one {} times {:g}: test R2 {:.3f}, true columns selected {:.1f} of 3"
        print(line.format(where, factor, *np.mean(results, axis=0)), flush=True)


def warnings_of(path: str) -> list[str]:
    """From a short fit on three quarters of the rows, and from predicting the rest."""
    table = pd.read_csv(path, sep="\t").sample(frac=1, random_state=0)
    X, split = table.drop(columns=ROLES, errors="ignore"), len(table) * 3 // 4
    y = table["target"] if "target" in table else table[["time", "event"]]
    if y.ndim > 1:
        estimator = ef.EvolutionarySurvival
    else:
        is_number = y.dtype.kind in "if" and y.nunique() > 2
        estimator = ef.EvolutionaryRegressor if is_number else ef.EvolutionaryClassifier
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = estimator(max_iter=1, max_size=30, random_state=0, n_jobs=1)
        model.fit(X[:split], y[:split]).predict(X[split:])
    return [str(warning.message) for warning in caught]


if __name__ == "__main__":
    for path in sys.argv[1:]:
        print(path, *warnings_of(path) or ["no warning"], sep=": ", flush=True)
    if not sys.argv[1:]:
        slips()
        repeated_rows()
