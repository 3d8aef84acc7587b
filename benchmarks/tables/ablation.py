"""What each step of the default fit adds, on several kinds of table.

    python benchmarks/tables/ablation.py DATA TOOLS [--store FILE]

The tables are the first split of those of real.py; every third small real set and every fifth
Friedman set of DATA/regression, with the small class sets of DATA/classification, split once;
the planted tables of up to 3,000 rows among 80 seeds; and tables with one hidden feature of several
columns. TOOLS holds table_protocol.py and planted.py.
"""

import argparse
import contextlib
import itertools
import runpy
import shelve
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from planted import ours
from real import Study, show
from sklearn.model_selection import train_test_split

from evofeatures import EvolutionaryClassifier, EvolutionaryRegressor
from evofeatures._gp.features import mean_rates

DRIVER = "evofeatures._construction.auto"
# What to replace, and what it then returns.
STEPS = {
    "the whole fit": None,
    "no opening": (f"{DRIVER}.Search.open", None),
    "no waves": (f"{DRIVER}.add_waves", None),
    "no pairs": (f"{DRIVER}.add_pairs", None),
    "no ridge": (f"{DRIVER}.add_ridge", None),
    "no evolution": (f"{DRIVER}.evolve", mean_rates([])),
    "no discount": (f"{DRIVER}.discount", None),
    "no law": ("evofeatures._construction.laws.propose_laws", ()),
}
CLASS_SETS = ("ionosphere", "wbcd", "wine", "vehicle")
FEATURES = ("(a + b)/c", "a/(b*c)", "abs(a - b)*c", "a*(b - c)", "a*b/(c + d)", "(a - b)/(c + d)")


def held_out(path: Path, estimator: type) -> float:
    X = pd.read_csv(path, sep="\t")
    y = X.pop("target")
    train, test, seen, unseen = train_test_split(X, y, random_state=0)
    return max(estimator(random_state=0).fit(train, seen).score(test, unseen), 0.0)


def recovered(feature: str, n_rows: int) -> float:
    """The test R2 against the noise-free target, which is the feature and two plain effects."""
    random = np.random.default_rng(n_rows + FEATURES.index(feature))
    X = pd.DataFrame(random.uniform(1, 10, (n_rows + 5000, 8)), columns=list("abcdefgh"))
    truth = X.eval(feature) / X.eval(feature).std() + np.log(X.e) + 0.5 * (X.f > 5)
    y = truth[:n_rows] + random.normal(0, 0.5, n_rows)
    model = EvolutionaryRegressor(random_state=0).fit(X[:n_rows], y)
    return model.score(X[n_rows:], truth[n_rows:])


def cases(options: argparse.Namespace) -> Iterator[tuple[str, str, Callable[[], float]]]:
    """A kind of table, a table's name, and what fits and scores it."""
    options.protocol, options.splits = str(options.tools / "table_protocol.py"), 1
    study, tool = Study(options, None), runpy.run_path(str(options.tools / "planted.py"))
    for (name, _), train, test in study.cases(study.others):
        yield "real", name, partial(study.fit_and_score, name, train, test)
    files = sorted((options.data / "regression").glob("*.tsv.gz"))
    small = [f for f in files if "_fri_" not in f.name and len(pd.read_csv(f, sep="\t")) < 2000]
    for kind, chosen in (
        ("small", small[::3]),
        ("Friedman", [f for f in files if "_fri_" in f.name][::5]),
    ):
        for path in chosen:
            yield kind, path.name, partial(held_out, path, EvolutionaryRegressor)
    for name in CLASS_SETS:
        path = options.data / "classification" / f"{name}.tsv.gz"
        yield "small classes", name, partial(held_out, path, EvolutionaryClassifier)
    for seed in range(6000, 6080):
        if len((table := tool["draw"](seed)).X) <= 3000:
            yield "planted", str(seed), lambda t=table: tool["recovered"](t, ours(t)[0])
    for feature, n_rows in itertools.product(FEATURES, (300, 2000)):
        yield "hidden features", f"{feature} {n_rows}", partial(recovered, feature, n_rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tools", type=Path)
    parser.add_argument("--store", default="ablation")
    options, rows = parser.parse_args(), []
    with shelve.open(options.store) as store, warnings.catch_warnings(action="ignore"):
        for kind, name, score in cases(options):
            for step, patch in STEPS.items():
                if (key := f"{kind} {name} {step}") not in store:
                    with (
                        mock.patch(patch[0], return_value=patch[1])
                        if patch
                        else contextlib.nullcontext()
                    ):
                        store[key] = score()
                rows.append((step, kind, store[key]))
    results = pd.DataFrame(rows, columns=["", "kind", "score"])
    show(results.pivot_table("score", "", "kind", sort=False).round(4))
    print("Tables:", (results.kind.value_counts() // len(STEPS)).to_dict())


if __name__ == "__main__":
    main()
