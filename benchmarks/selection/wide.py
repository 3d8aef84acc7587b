"""`method="auto"` against SelectKBest on wide data: ten columns, repeated five-fold outer CV."""

import warnings

import numpy as np
import pandas as pd
from common import WIDE, load, parser, show, succeeded
from sklearn.feature_selection import SelectKBest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evofeatures import FeatureSelector, bench
from evofeatures._evaluation.uncertainty import nogueira_stability


def stability(selections: pd.Series, n_columns: int) -> float:
    names = pd.Index(selections.explode().unique())
    masks = np.zeros((len(selections), n_columns), bool)
    for mask, selected in zip(masks, selections, strict=True):
        mask[names.get_indexer(selected)] = True
    return nogueira_stability(masks)


def main() -> None:
    options = parser(__doc__, seeds=4)
    options.add_argument(
        "--unscaled", action="store_true", help="select for, and score by, raw 5-NN"
    )
    given, rows = options.parse_args(), {}
    warnings.simplefilter("ignore")  # SelectKBest warns of constant columns.
    knn = KNeighborsClassifier()
    methods = {
        "auto": FeatureSelector(max_features=10, estimator=knn if given.unscaled else None),
        "SelectKBest": SelectKBest(k=10),
    }
    learner = knn if given.unscaled else make_pipeline(StandardScaler(), knn)
    for name in WIDE:
        X, y = load(given.data, name)
        results = bench.run(
            {name: (X, y)},
            methods,
            seeds=given.seeds,
            protocol=5,
            store=given.store,
            downstream=learner,
        )
        row = rows[name] = {}
        for method, runs in succeeded(results).groupby("method", sort=False):
            row[f"accuracy, {method}"] = runs["accuracy_test"].mean()
            row[f"stability, {method}"] = stability(runs["selected"], X.shape[1])
    table = pd.DataFrame(rows).T.sort_index(axis=1, key=lambda names: names.str.lower())
    table.loc["mean"] = np.mean(table, axis=0)
    show("Ten columns and 5-NN", table.rename_axis("set"), 3)


if __name__ == "__main__":
    main()
