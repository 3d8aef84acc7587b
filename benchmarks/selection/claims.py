"""Claims of the tutorial by Zhang and Xue (2016).

clusters: clustering takes 600 columns to about 12.
elimination: backward elimination gives smaller subsets than PSO, at no cost in accuracy.
lssu: PSO-LSSU is 5 to 6 times faster than PSO, with smaller subsets.
bias: selecting on all rows inflates the cross-validated accuracy.
"""

from argparse import Namespace

import numpy as np
import pandas as pd
from common import load, parser, show, succeeded
from sklearn.model_selection import LeaveOneOut
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from evofeatures import FeatureSelector, bench


def clusters(given: Namespace) -> pd.DataFrame:
    learner = make_pipeline(StandardScaler(), KNeighborsClassifier())
    methods = {
        f"pso-cluster, {pick}": FeatureSelector("pso-cluster", method_params={"pick": pick})
        for pick in ("maximum", "tournament", "roulette", "sampled")
    }
    methods |= {"gpso": FeatureSelector("gpso"), "all columns": learner}
    data = {name: load(given.data, name) for name in ("isolet5", "mfeat")}
    results = bench.run(data, methods, seeds=given.seeds, store=given.store, downstream=learner)
    return _means(succeeded(results), ["n_selected", "accuracy_test", "ovr_accuracy_test"])


def elimination(given: Namespace) -> pd.DataFrame:
    learner = make_pipeline(StandardScaler(), KNeighborsClassifier())
    data = {name: load(given.data, name) for name in ("musk1", "ionosphere", "wbcd")}
    results = bench.run(
        data, ["pso", "pso-be"], seeds=given.seeds, store=given.store, downstream=learner
    )
    print(bench.compare(succeeded(results), "pso-be", "pso"))
    return _means(results, ["n_selected", "search_score", "accuracy_test"])


def lssu(given: Namespace) -> pd.DataFrame:
    """Both swarms get the same size, iterations, scaling and leave-one-out 1-NN."""
    nearest, tables = KNeighborsClassifier(1), []
    for name in ("lung_small", "colon", "leukemia"):
        X, y = load(given.data, name)
        X = MinMaxScaler().fit_transform(X)
        size = min(max(X.shape[1] // 20, 30), 300)
        plain = FeatureSelector(
            "pso",
            estimator=nearest,
            cv=LeaveOneOut(),
            scoring="balanced_accuracy",
            population_size=size,
            max_iter=70,
        )
        methods = {"pso": plain, "pso-lssu": FeatureSelector("pso-lssu")}
        tables.append(
            bench.run(
                {name: (X, y)}, methods, seeds=given.seeds, store=given.store, downstream=nearest
            )
        )
    results = succeeded(pd.concat(tables))
    results["evaluations"] = [history["n_evaluations"][-1] for history in results["history"]]
    results["million columns scored"] = [
        np.diff(history["n_evaluations"], prepend=0) @ history["mean_size"] / 1e6
        for history in results["history"]
    ]
    measures = [
        "n_selected",
        "balanced_accuracy_test",
        "cpu_seconds",
        "evaluations",
        "million columns scored",
    ]
    table = _means(results, measures)  # But the first run of a method may have compiled.
    runs = results.groupby(["dataset", "method"], sort=False)
    return table.assign(cpu_seconds=runs["cpu_seconds"].median().to_numpy())


def bias(given: Namespace) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    data = {name: load(given.data, name) for name in ("colon", "lung_small")}
    data["noise, 60 x 2000"] = rng.normal(size=(60, 2000)), np.arange(60) % 2
    learner, rows = make_pipeline(StandardScaler(), KNeighborsClassifier()), []
    shared = {"protocol": 10, "store": given.store}
    for name, (X, y) in data.items():
        for method in ("pso-inipg", "auto"):
            selector = FeatureSelector(method)
            inside = bench.run(
                {name: (X, y)}, [selector], seeds=given.seeds, downstream=learner, **shared
            )
            biased = []
            for seed in range(given.seeds):
                chosen = FeatureSelector(method, random_state=seed).fit_transform(X, y)
                biased.append(bench.run({name: (chosen, y)}, [learner], seeds=[seed], **shared))
            accuracies = [succeeded(r)["accuracy_test"].mean() for r in (pd.concat(biased), inside)]
            rows.append((name, method, *accuracies, accuracies[0] - accuracies[1]))
    columns = ["dataset", "method", "selected on all rows", "selected in each fold", "gap"]
    return pd.DataFrame(rows, columns=columns).set_index("dataset")


def _means(results: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    return results.groupby(["dataset", "method"], sort=False)[measures].mean().reset_index("method")


if __name__ == "__main__":
    claims = {claim.__name__: claim for claim in (clusters, elimination, lssu, bias)}
    options = parser(__doc__, seeds=3)
    options.add_argument("claim", choices=claims)
    arguments = options.parse_args()
    show(arguments.claim, claims[arguments.claim](arguments), 3)
