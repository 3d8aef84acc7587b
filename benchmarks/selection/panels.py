"""Marker panels beside the lasso, abess, the F test and Benjamini and Hochberg's test.

Every panel is scored after a refit by the same linear model, and ours also by its locked model.
abess is not a dependency, and is left out unless it is installed. With --store, a run that is
stopped goes on later.
"""

import functools
import importlib.util
import resource
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import simulations
from common import WIDE, load, parser, show
from panel_methods import METHODS, is_numbers
from simulations import BLOCK, Study
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GroupKFold, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from evofeatures import FeatureSelector
from evofeatures._evaluation.uncertainty import nogueira_stability

ABESS = ("abess, 10",) if importlib.util.find_spec("abess") else ()
TEN = ("auto, 10", "lasso, 10", *ABESS, "F test, 10")
FDR = ("auto, fdr 0.1", "Benjamini-Hochberg, 0.1")
N_FOLDS, N_TEST_ROWS = 5, 2000


@functools.cache
def real(folder: Path, name: str) -> Study:
    if not name.startswith(("ssi", "labour")):
        return Study(*load(folder, name))
    table = pd.read_csv(folder / "omics" / f"{name}.tsv.gz", sep="\t").drop(columns="sample")
    y = table.pop("target").to_numpy(float if name.startswith("labour") else int)
    groups = table.pop("patient").to_numpy() if "patient" in table else None
    return Study(table.fillna(table.median()).to_numpy(float), y, groups=groups)


def split(folder: Path, name: str, run: int) -> tuple[Study, Study]:
    """The training and test rows of a simulation's seed, or of one of repeated outer folds."""
    if simulate := getattr(simulations, name, None):
        rng = np.random.default_rng(run)
        return simulate(rng), simulate(rng, N_TEST_ROWS)
    if name == "labour_validation":
        return real(folder, "labour_train"), real(folder, name)
    study = real(folder, name)
    kind = StratifiedKFold if study.groups is None else GroupKFold
    folds = kind(N_FOLDS, shuffle=True, random_state=run // N_FOLDS)
    train, test = list(folds.split(study.X, study.y, study.groups))[run % N_FOLDS]
    groups = None if study.groups is None else study.groups[train]
    return Study(study.X[train], study.y[train], groups=groups), Study(study.X[test], study.y[test])


def score(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    """R2, or the AUC, which for many classes is the mean over each against the rest."""
    if y.dtype.kind == "f":
        return r2_score(y, model.predict(X))
    shares = model.predict_proba(X)
    own = [k for k, label in enumerate(model.classes_) if label in y]
    return float(np.mean([roc_auc_score(y == model.classes_[k], shares[:, k]) for k in own]))


def measure(folder: Path, name: str, method: str, run: int) -> dict[str, Any]:
    train, test = split(folder, name, run)
    start = time.process_time()
    found = METHODS[method](train, run)
    result: dict[str, Any] = {"seconds": time.process_time() - start, "width": train.X.shape[1]}
    if isinstance(found, FeatureSelector):
        result["locked"] = score(found, test.X, test.y)
        result["warned"] = bool(found._result.cautions)
        found = found.get_support(indices=True)
    columns = np.union1d(found, train.covariates or []).astype(int)
    if len(columns):
        learners = {"refitted": RidgeCV(np.logspace(-3, 4, 15))}
        if not is_numbers(train):
            learners = {"refitted": LogisticRegression(), "5-NN": KNeighborsClassifier()}
        for kind, learner in learners.items():
            model = make_pipeline(StandardScaler(), learner).fit(train.X[:, columns], train.y)
            result[kind] = score(model, test.X[:, columns], test.y)
    markers = np.setdiff1d(columns, train.covariates or [])
    return result | {"markers": markers, "size": len(markers), "true": train.true}


class Studies:
    """Each public method gives the rows of one table."""

    def __init__(self, folder: Path, store: str | None, seeds: int, only: list[str] | None) -> None:
        self._folder, self._store, self._seeds, self._only = folder, store, seeds, only
        self._n_folds = N_FOLDS * max(seeds // 6, 1)

    def noise(self) -> Iterator[dict[str, Any]]:
        """Pure noise: the share of runs that give a panel with no warning"""
        for name in ("noise", "patients", "visits"):
            for method, runs in self._runs(name, FDR, 5 * self._seeds):
                yield {"data": name, "method": method, "panels": (runs["size"] > 0).mean()}
            for method, runs in self._runs(name, ["auto"], self._seeds):
                yield {"data": name, "method": method, "panels": 1 - runs["warned"].mean()}

    def fdr(self) -> Iterator[dict[str, Any]]:
        """False discoveries. Among blocks, a column is false if its block has no signal"""
        for name in ("blocks", "causes", "effects", "deeper_cases", "curved_age", "noisy_class"):
            width = BLOCK if name == "blocks" else 1
            for method, runs in self._runs(name, FDR, 5 * self._seeds):
                wrong = [~np.isin(r.markers // width, r.true // width) for r in runs.itertuples()]
                share = np.mean([each.sum() / max(len(each), 1) for each in wrong])
                found = _true(runs, width) | _means(runs, "size")
                yield {"data": name, "method": method, "false share": share, **found}

    def blocks(self) -> Iterator[dict[str, Any]]:
        """The block simulation: AUC on new rows"""
        for method, runs in self._runs("blocks", TEN, self._seeds):
            yield {"method": method, **_means(runs, "refitted", "locked"), **_true(runs, BLOCK)}

    def age(self) -> Iterator[dict[str, Any]]:
        """The age simulation, with age in every model"""
        for method, runs in self._runs("age", [*TEN, FDR[0]], self._seeds):
            proxies = np.mean([(markers <= 50).sum() for markers in runs["markers"]])
            yield {"method": method, **_true(runs), "proxies": proxies, **_means(runs, "refitted")}

    def hidden(self) -> Iterator[dict[str, Any]]:
        """Markers of a rare class, and markers that matter only together"""
        for name in ("rare_class", "pair"):
            for method, runs in self._runs(name, TEN, self._seeds):
                yield {"data": name, "method": method, **_true(runs)}

    def wide(self) -> Iterator[dict[str, Any]]:
        """Real data: AUC in repeated outer folds"""
        rows = [
            {"data": name, "method": method, **_held_out(runs)}
            for name in (*WIDE, "ssi_multiomic")
            for method, runs in self._runs(name, TEN, self._n_folds)
        ]
        yield from rows
        for method, own in pd.DataFrame(rows).groupby("method", sort=False):
            yield {"data": "mean", "method": method, **own.mean(numeric_only=True)}

    def labour(self) -> Iterator[dict[str, Any]]:
        """Days to labour: R2 with patients kept together, then on the second cohort"""
        for name, count in (("labour_train", self._n_folds), ("labour_validation", 5)):
            for method, runs in self._runs(name, ["auto", *TEN, FDR[0]], count):
                yield {"data": name, "method": method, **_held_out(runs)}

    def ablation(self) -> Iterator[dict[str, Any]]:
        """The default with and without its evolutionary search: AUC in outer folds"""
        for name in ("madelon", "parity5_5", "epistasis", "ionosphere", "vehicle", "colon"):
            for method, runs in self._runs(name, ["auto", "auto, not evolved"], N_FOLDS):
                yield {"data": name, "method": method, **_means(runs, "5-NN"), **_held_out(runs)}

    def scale(self) -> Iterator[dict[str, Any]]:
        """CPU time, and the process's peak memory: run this study alone"""
        rng = np.random.default_rng(0)
        FeatureSelector().fit(rng.normal(size=(40, 50)), np.arange(40) % 2)  # Loads the kernels.
        for shape, method in (((100, 20_000), FDR[0]), ((200, 100_000), TEN[0])):
            X, y = rng.normal(size=shape), np.arange(shape[0]) % 2
            X[:, :10] += 1.2 * y[:, None]
            start = time.process_time()
            found = METHODS[method](Study(X, y), 0).get_support(indices=True)
            yield {
                "data": "{:,} x {:,}".format(*shape),
                "method": method,
                "seconds": time.process_time() - start,
                "GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
                "true": (found < 10).sum(),
            }

    def _runs(self, name: str, methods: Any, count: int) -> Iterator[tuple[str, pd.DataFrame]]:
        for method in methods:
            if not self._only or method in self._only:
                kept = joblib.Memory(self._store and Path(self._store, method), verbose=0)
                run = functools.partial(kept.cache(measure), self._folder, name, method)
                yield method, pd.DataFrame(map(run, range(count)))


def _means(runs: pd.DataFrame, *names: str) -> dict[str, float]:
    return {name: runs[name].mean() for name in names if name in runs}


def _true(runs: pd.DataFrame, width: int = 1) -> dict[str, float]:
    """How many true markers were found, or a column of their block."""
    found = [np.isin(run.true // width, run.markers // width).sum() for run in runs.itertuples()]
    return {"true found": np.mean(found)}


def _held_out(runs: pd.DataFrame) -> dict[str, float]:
    masks = np.array([np.isin(np.arange(run.width), run.markers) for run in runs.itertuples()])
    stability = {"stability": nogueira_stability(masks)}
    return _means(runs, "refitted", "locked") | stability | _means(runs, "size", "seconds")


def main() -> None:
    options = parser(__doc__, seeds=20)
    names = [name for name in vars(Studies) if not name.startswith("_")]
    options.add_argument("studies", nargs="+", choices=names)
    options.add_argument("--methods", nargs="+", choices=METHODS)
    given = options.parse_args()
    studies = Studies(given.data, given.store, given.seeds, given.methods)
    warnings.simplefilter("ignore")
    for name in given.studies:
        with threadpool_limits(1):
            table = pd.DataFrame(getattr(studies, name)())
        show(getattr(studies, name).__doc__, table.set_index(table.columns[0]), 3)


if __name__ == "__main__":
    main()
