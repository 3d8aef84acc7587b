"""What the published constructors give a decision tree.

    python benchmarks/classification/constructors.py DATA --study interval|outputs

Stratified 5-fold cross-validation with seed 0. The features are evolved inside each fold.
"""

from collections.abc import Callable
from typing import get_args

import numpy as np
import pandas as pd
from common import FOLDS, NARROW, WIDE, load, parser, show
from sklearn.impute import SimpleImputer
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

from evofeatures import FeatureConstructor
from evofeatures._gp.single_tree.settings import OutputSet

Makers = dict[str, Callable[[], FeatureConstructor]]


def constructor(
    method: str, passthrough: bool = False, **settings: str
) -> Callable[[], FeatureConstructor]:
    return lambda: FeatureConstructor(
        method, method_params=settings, passthrough=passthrough, random_state=0, verbose=0
    )


STUDIES: dict[str, tuple[tuple[str, ...], Makers]] = {
    "interval": (
        (*NARROW, *WIDE),
        {
            rule + " + columns" * appended: constructor("class-interval", appended, interval=rule)
            for appended in (False, True)
            for rule in ("trimmed", "normal")
        },
    ),
    "outputs": (
        WIDE,
        {outputs: constructor("single-tree", outputs=outputs) for outputs in get_args(OutputSet)},
    ),
}


def measure(X: pd.DataFrame, y: np.ndarray, makers: Makers) -> pd.DataFrame:
    rows = []
    for train, test in StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(X, y):
        table = SimpleImputer(strategy="median").fit(X.iloc[train]).transform(X)
        for label, make in {"columns": None, **makers}.items():
            features = make().fit(table[train], y[train]).transform(table) if make else table
            tree = DecisionTreeClassifier(criterion="entropy", random_state=0)
            predicted = tree.fit(features[train], y[train]).predict(features[test])
            accuracy = balanced_accuracy_score(y[test], predicted)
            rows.append((label, accuracy, tree.tree_.node_count, features.shape[1]))
    results = pd.DataFrame(rows, columns=["features", "accuracy", "nodes", "width"])
    return results.groupby("features", sort=False).mean()


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--study", choices=STUDIES, default="interval")
    arguments = options.parse_args()
    names, makers = STUDIES[arguments.study]
    results = pd.concat(
        {name: measure(*load(arguments.data, name), makers) for name in arguments.sets or names}
    )
    for column, digits in (("accuracy", 3), ("nodes", 1), ("width", 1)):
        table = results[column].unstack(sort=False)
        above = table.gt(table["columns"], axis=0).sum()
        table.loc["mean"] = table.mean()
        show(f"{column}; sets above the columns': {above.to_dict()}", table, digits)


if __name__ == "__main__":
    main()
