"""The PBPSO table of Xue, Nguyen and Zhang (2014), and `method="auto"`, on the same splits.

Every subset is scored by unscaled 5-NN. The splits are read from `published/pbpso_splits.json`.
"""

import json
from pathlib import Path
from typing import Any

import pandas as pd
from common import load, parser, show, succeeded
from scipy.stats import wilcoxon
from sklearn.neighbors import KNeighborsClassifier

from evofeatures import FeatureSelector, bench

# (size, mean one-vs-rest accuracy) of all columns, BPSO and PBPSO.
PUBLISHED = {
    "hillvalley": ((100, 56.59), (39.35, 56.88), (31.08, 58.25)),
    "musk1": ((166, 83.92), (75.52, 84.21), (69.3, 85.38)),
    "arrhythmia": ((279, 94.46), (99.7, 94.21), (63.42, 94.71)),
    "madelon": ((500, 70.9), (243.85, 75.81), (212.42, 78.91)),
    "isolet5": ((617, 98.45), (225.15, 98.25), (169.35, 98.61)),
    "mfeat": ((649, 98.63), (237.05, 98.89), (176.15, 99.01)),
}
LARGE = ("madelon", "isolet5", "mfeat")
_RECALLED = {"p0": 0.05, "p1": 0.35, "p2": 0.6, "update": "error"}
VARIANTS = {
    "p0=0.05": _RECALLED,
    "p0=0.05, size-aware": _RECALLED | {"update": "error-then-size"},
    "p0=0.05, small start": _RECALLED | {"start": "small"},
    "p0=0.01": {"p0": 0.01, "p1": 0.35, "p2": 0.64, "update": "error"},
    "p0=0.01, size-aware": {"p0": 0.01, "p1": 0.35, "p2": 0.64, "update": "error-then-size"},
}


def methods(study: str) -> dict[str, Any]:
    knn = KNeighborsClassifier()
    if study == "auto":
        return {
            "auto, given 5-NN": FeatureSelector(estimator=knn),
            "auto, defaults": FeatureSelector(task="classification"),
        }
    if study == "variants":
        return {
            label: FeatureSelector(
                "pbpso", estimator=knn, method_params={"start": "random"} | params
            )
            for label, params in VARIANTS.items()
        }
    return {name: FeatureSelector(name, estimator=knn) for name in ("bpso", "pbpso")}


def run(folder: Path, name: str, study: str, seeds: int, store: str | None) -> pd.DataFrame:
    splits = json.loads((folder / "published" / "pbpso_splits.json").read_text())
    X, y = load(folder, name)
    split = splits["multiple_features" if name == "mfeat" else name]
    shared: dict[str, Any] = {"protocol": {name: split}, "store": store}
    knn = KNeighborsClassifier()
    everything = bench.run({name: (X, y)}, {"all": knn}, seeds=1, **shared)
    selected = bench.run({name: (X, y)}, methods(study), seeds=seeds, downstream=knn, **shared)
    results = succeeded(pd.concat([everything.assign(n_selected=X.shape[1]), selected]))
    # The published measure counts the classes of the training rows, some of which the test lacks.
    n_classes = len(set(y[split["train"]]))
    return results.assign(ovr=100 * (1 - 2 * (1 - results["accuracy_test"]) / n_classes))


def summarise(name: str, results: pd.DataFrame) -> list[dict[str, Any]]:
    by_method = dict(list(results.groupby("method", sort=False)))
    rows = []
    for method, runs in by_method.items():
        size, accuracy = PUBLISHED[name][{"all": 0, "bpso": 1}.get(str(method), 2)]
        gains = runs["ovr"].to_numpy() - by_method["all"]["ovr"].iloc[0]
        rows.append(
            {
                "set": name,
                "method": method,
                "runs": len(runs),
                "size": runs["n_selected"].mean(),
                "published size": size,
                "one-vs-rest": runs["ovr"].mean(),
                "sd": runs["ovr"].std(ddof=0),
                "published": accuracy,
                "ordinary": 100 * runs["accuracy_test"].mean(),
                "p against all": wilcoxon(gains).pvalue if len(runs) >= 6 and gains.any() else "",
                "seconds": runs["cpu_seconds"].median(),
            }
        )
    return rows


def main() -> None:
    options = parser(__doc__, seeds=10)
    options.add_argument("--large-seeds", type=int, default=3, help="seeds on the three largest")
    options.add_argument("--study", choices=("table", "variants", "auto"), default="table")
    options.add_argument("--sets", nargs="+", default=list(PUBLISHED))
    given, rows = options.parse_args(), []
    for name in given.sets:
        seeds = given.large_seeds if name in LARGE else given.seeds
        rows += summarise(name, run(given.data, name, given.study, seeds, given.store))
    table = pd.DataFrame(rows).set_index("set")
    table["p against all"] = [p if p == "" else f"{p:.3f}" for p in table["p against all"]]
    show("Test accuracy in percent", table)
    columns = ["size", "published size", "one-vs-rest", "published", "ordinary"]
    show("Means over the sets", table.groupby("method", sort=False)[columns].mean())


if __name__ == "__main__":
    main()
