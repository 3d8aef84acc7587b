"""The default classifier beside logistic regression, histogram boosting and gplearn.

    python benchmarks/classification/default.py DATA --store FOLDER [--methods auto gplearn ...]

Stratified 5-fold cross-validation with seed 0. `gplearn` needs that package.
"""

import numpy as np
from common import NARROW, WIDE, cross_validate, load, parser, show
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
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
    return evofeatures.EvolutionaryClassifier(name)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--methods", nargs="+", default=METHODS, choices=METHODS)
    arguments = options.parse_args()
    for name in arguments.sets or (*NARROW, *WIDE):
        X, y = load(arguments.data, name)
        methods = {m: estimator(m, len(np.unique(y))) for m in arguments.methods}
        r = cross_validate({name: (X, y)}, methods, arguments.store)
        show(name, r.groupby("method")[["balanced_accuracy_test", "cpu_seconds"]].mean())


if __name__ == "__main__":
    main()
