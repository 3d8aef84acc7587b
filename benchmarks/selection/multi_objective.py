"""The multi-objective methods compared by hypervolume ratio, as in Xue, Zhang and Browne (2013).

A run's ratio is its hypervolume over that of all runs' fronts pooled. The axes are the share of
the columns and an error: first by the search's own score, then by 5-NN on the test rows. One
70:30 split serves all runs on a set.
"""

from typing import Any

import numpy as np
import pandas as pd
from common import load, parser, show, succeeded
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evofeatures import FeatureSelector, bench

SETS = ("wine", "australian", "vehicle", "german", "wbcd", "ionosphere")
METHODS = {
    "nspsofs": ("nspsofs", None),
    "cmdpsofs": ("cmdpsofs", None),
    "cmdpsofs binary": ("cmdpsofs", {"coding": "binary"}),
    "nsga2": ("nsga2", None),
    "spea2": ("spea2", None),
    "paes": ("paes", None),
}


def marked(results: pd.DataFrame, score: str) -> dict[str, str]:
    """Mean ratios, with + or - where a t-test at 0.05 tells a method from CMDPSOFS."""
    results, cells = bench.add_hypervolume_ratio(succeeded(results), score), {}
    for method, ratios in results.groupby("method", sort=False)["hypervolume_ratio"]:
        (outcome,) = bench.compare(results, method, "cmdpsofs", "hypervolume_ratio")["outcome"]
        cells[method] = f"{ratios.mean():.3f}{('', ' +', ' -')[outcome]}"
    return cells


def main() -> None:
    options = parser(__doc__, seeds=10)
    options.add_argument("--objective", default="knn")
    options.add_argument("--sets", nargs="+", default=SETS)
    given = options.parse_args()
    # The same inner folds for all runs, so that their fronts can be pooled.
    cv = StratifiedKFold(10, shuffle=True, random_state=0) if given.objective == "knn" else None
    methods = {
        label: FeatureSelector(name, objective=given.objective, cv=cv, method_params=params)
        for label, (name, params) in METHODS.items()
    }
    training: dict[str, Any] = {}
    test: dict[str, Any] = {}
    for name in given.sets:
        X, y = load(given.data, name)
        rows = train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=0)
        results = bench.run(
            {name: (X, y)},
            methods,
            seeds=given.seeds,
            store=given.store,
            score_front=True,
            protocol={name: dict(zip(("train", "test"), rows, strict=True))},
            downstream=make_pipeline(StandardScaler(), KNeighborsClassifier()),
        )
        training[name], test[name] = marked(results, "score"), marked(results, "accuracy_test")
    for title, cells in (("the search's own score", training), ("test error", test)):
        table = pd.DataFrame(cells).T.rename_axis("set")
        table.loc["mean"] = (
            table.map(lambda cell: float(cell.split()[0])).mean().map("{:.3f}".format)
        )
        show(f"Hypervolume ratio by {title}, objective {given.objective}", table)


if __name__ == "__main__":
    main()
