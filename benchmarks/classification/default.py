"""The default classifier beside logistic regression, histogram boosting and gplearn.

    python benchmarks/classification/default.py DATA --store FOLDER [--methods auto gplearn ...]

Stratified 5-fold cross-validation with seed 0. `gplearn` needs that package.
"""

import numpy as np
import pandas as pd
from common import NARROW, WIDE, by_set, cross_validate, load, parser, show
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import evofeatures

METHODS = ("auto", "single-tree", "logistic", "boosting", "gplearn")


def standardised(learner: object) -> object:
    return make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), learner)


def estimator(name: str, n_classes: int) -> object:
    if name == "logistic":
        return standardised(LogisticRegression(max_iter=1000))
    if name == "boosting":
        return HistGradientBoostingClassifier()
    if name == "gplearn":
        from gplearn.genetic import SymbolicClassifier

        # Its own 1,000 trees and 20 generations would take two hours over these sets.
        if n_classes == 2:
            return standardised(SymbolicClassifier(population_size=500, generations=10))
        return standardised(
            OneVsRestClassifier(SymbolicClassifier(population_size=200, generations=6))
        )
    return evofeatures.EvolutionaryClassifier(name, random_state=0)


def many_weak_columns(methods: list[str]) -> pd.DataFrame:
    """Ten tables of 200 rows and 50 columns, correlated in blocks, each scored on 2,000 more."""
    scores = []
    for seed in range(10):
        random = np.random.default_rng(seed)
        X = 0.8 * random.normal(size=(2200, 50)) + 0.6 * random.normal(size=(2200, 5)).repeat(10, 1)
        y = X @ random.normal(0.05, 0.25, 50) + random.logistic(size=2200) > 0
        models = (estimator(name, 2).fit(X[:200], y[:200]) for name in methods)
        scores.append([balanced_accuracy_score(y[200:], m.predict(X[200:])) for m in models])
    return pd.DataFrame(scores, columns=methods).agg(["mean", "sem"])


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--methods", nargs="+", default=METHODS, choices=METHODS)
    arguments = options.parse_args()
    runs = []
    for name in arguments.sets or (*NARROW, *WIDE):
        X, y = load(arguments.data, name)
        n_classes = len(np.unique(y))
        methods = {method: estimator(method, n_classes) for method in arguments.methods}
        results = cross_validate({name: (X, y)}, methods, arguments.store)
        runs.append(results.assign(n_scores=n_classes if n_classes > 2 else 1))
    results = pd.concat(runs)
    table = by_set(results, "balanced_accuracy_test")
    # The two apple sets have 20 rows, so one row moves a score by 0.05.
    table.loc["mean without apple"] = table[~table.index.str.startswith("apple")].mean()
    if "auto" in table:
        ours = results[results["method"] == "auto"]
        ours = ours.assign(size=ours["model_size"] / ours["n_scores"])
        for column in ("size", "cpu_seconds"):
            medians = ours.groupby("dataset")[column].median()
            table[f"auto: {column}"] = medians.round(1)
            print(f"Median {column} of auto: {medians.median():.1f}")
    show("Balanced accuracy. The size is per score.", table)
    if not arguments.sets:
        show("Many weak columns", many_weak_columns(arguments.methods))


if __name__ == "__main__":
    main()
