"""Measures the default search on real tables, each under its own loss: the tables of docs/auto.md.

    python benchmarks/tables/real.py DATA PART --protocol FILE [--store FILE] [--splits 3]

DATA/tables holds NAME.tsv.gz, index.csv with each table's loss, and baselines.csv with the scores
of a GLM, an EBM and boosting. The module FILE gives the splits and the score. PART is one of:

    scores       accuracy, size and kinds of term; every third table, set aside, is reported apart
    formulas     the page that each table's first split prints
    front        the front's best row within a size, beside a search with that max_size
    constraints  the cost of constraining the columns whose fitted effect mostly has one direction
    ablation     without GSMX, its macro-crossover, or distillation
    time         CPU time beside an EBM (needs interpret-core)

Fitted models are kept in --store, so the script can be stopped and started again.
"""

import argparse
import re
import runpy
import shelve
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evofeatures import EvolutionaryClassifier, EvolutionaryRegressor, EvolutionarySurvival
from evofeatures._model.describe import term_features
from evofeatures._report.bench_files import markdown_table

KINDS = {
    "gamma": "gamma and Poisson",
    "poisson": "gamma and Poisson",
    "squared_error": "squared error",
    "log_loss": "classes",
    "cox": "survival",
}
ABLATIONS = {
    "auto": {},
    "no GSMX": {"generations": 0},
    "no macro-crossover": {"macro_rate": 0.0},
    "no distillation": {"distil": False},
}
AGREEING = 0.9  # The share of an effect's movement that must go one way.


def columns_of(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.drop(columns=["target", "time", "event", "group"], errors="ignore")


def show(table: pd.DataFrame) -> None:
    print(markdown_table(table), end="\n\n")


class Study:
    def __init__(self, options: argparse.Namespace, store: shelve.Shelf) -> None:
        self.folder, self.store = options.data / "tables", store
        self.protocol, self.n_splits = runpy.run_path(options.protocol), options.splits
        self.losses = pd.read_csv(self.folder / "index.csv", index_col="name").loss
        self.others = sorted(self.losses.index[self.losses != "cox"])
        self.set_aside = self.others[2::3]

    def cases(self, names: list[str]) -> Iterator[tuple]:
        for name in names:
            splits = list(self.protocol["splits"](self.folder / f"{name}.tsv.gz"))
            for split, (train, test) in enumerate(splits[: self.n_splits]):
                yield (name, split), train, test

    def fit(self, case: tuple[str, int], train: pd.DataFrame, **options: Any) -> tuple:
        """The model, and the CPU seconds of its fit."""
        options = {key: value for key, value in options.items() if value}
        if (key := repr((case, options))) not in self.store:
            loss, X, y = self.losses[case[0]], columns_of(train), train.get("target")
            if loss == "cox":
                model, y = EvolutionarySurvival(), train[["time", "event"]]
            elif loss == "log_loss":
                model = EvolutionaryClassifier()
            else:
                exposure = "exposure" if "exposure" in X else None
                model = EvolutionaryRegressor(loss=loss, exposure=exposure)
            started = time.process_time()
            model.set_params(random_state=0, **options).fit(X, y, groups=train.get("group"))
            self.store[key] = model, time.process_time() - started
            self.store.sync()
        return self.store[key]

    def score(self, name: str, model: Any, train: pd.DataFrame, test: pd.DataFrame) -> float:
        predicted = getattr(model, "predict_proba", model.predict)(columns_of(test))
        return max(self.protocol["score"](self.losses[name], train, test, predicted), 0.0)

    def scores(self) -> None:
        rows = []
        for case, train, test in self.cases(list(self.losses.index)):
            model, seconds = self.fit(case, train)
            formula, sources = model._formula, model._encoding.sources
            widths = [len(set(sources[term_features(formula, term)])) for term in formula.terms]
            has_wave = bool(re.search(r"\b(sin|cos|aq)\(", model.formula_))
            score = self.score(case[0], model, train, test)
            counts = (len(widths), sum(width > 3 for width in widths), has_wave)
            rows.append((case[0], score, model.model_size_, seconds, *counts))
        header = ["name", "auto", "size", "seconds", "terms", "wide", "waves"]
        runs = pd.DataFrame(rows, columns=header)
        peers = pd.read_csv(self.folder / "baselines.csv", index_col="name")
        table = runs.groupby("name")[["auto", "size"]].mean().round({"size": 0})
        table = table.join(peers[["glm", "ebm", "boosting"]])
        show(table)
        scores, open_ = table.drop(columns="size"), sorted(set(self.others) - set(self.set_aside))
        parts = {"all but survival": self.others, "open": open_, "set aside": self.set_aside}
        means = pd.DataFrame({label: scores.loc[names].mean() for label, names in parts.items()})
        show(pd.concat([scores.groupby(self.losses.map(KINDS)).mean(), means.T]))
        runs = runs[runs.name.isin(self.others)]
        print(f"Greatest shortfall from the GLM: {(table.glm - table.auto)[self.others].max():.3f}")
        print(f"Median size {runs['size'].median():g}, and CPU seconds {runs.seconds.median():.1f}")
        print(f"Terms over three columns: {runs.wide.sum() / runs.terms.sum():.1%}")
        print("Tables with sin, cos or aq in any split:", sorted(set(runs.name[runs.waves])))

    def formulas(self) -> None:
        self.n_splits = 1
        for case, train, _ in self.cases(list(self.losses.index)):
            print(f"## {case[0]}\n\n{self.fit(case, train)[0].summary()}\n")

    def front(self) -> None:
        rows = []
        for case, train, test in self.cases(self.others):
            model = self.fit(case, train)[0]
            for size in (12, 25, 50):
                picked = model.pick(int(np.flatnonzero(model.pareto_front_["size"] <= size)[-1]))
                pair = (picked, self.fit(case, train, max_size=size)[0])
                rows.append((size, *(self.score(case[0], each, train, test) for each in pair)))
        table = pd.DataFrame(rows, columns=["size", "front", "max_size"]).groupby("size").mean()
        show(table.assign(trails=table.max_size - table.front))

    def constraints(self) -> None:
        rows = []
        for case, train, test in self.cases(list(self.losses.index)):
            free = self.fit(case, train)[0]
            if len(getattr(free, "classes_", ())) <= 2 and (signs := directions(free, train)):
                pair = (free, self.fit(case, train, monotonic_cst=signs)[0])
                scores = (self.score(case[0], each, train, test) for each in pair)
                rows.append((case[0], len(signs), *scores))
        table = pd.DataFrame(rows, columns=["name", "columns", "free", "constrained"])
        show(table := table.groupby("name").mean())
        print(f"Mean cost: {(table.free - table.constrained).mean():.4f}")

    def ablation(self) -> None:
        rows = []
        for case, train, test in self.cases(self.others):
            for label, settings in ABLATIONS.items():
                model = self.fit(case, train, method_params=settings)[0]
                rows.append((label, self.score(case[0], model, train, test), model.model_size_))
        by_method = pd.DataFrame(rows, columns=["", "score", "size"]).groupby("", sort=False)
        show(by_method.agg({"score": "mean", "size": "median"}))

    def time(self) -> None:
        rows = []
        for case, train, _ in self.cases(self.others):
            if (key := repr((case, "ebm"))) not in self.store:
                self.store[key] = ebm_seconds(self.losses[case[0]], train)
            rows.append((self.fit(case, train)[1], self.store[key]))
        show(pd.DataFrame(rows, columns=["auto", "EBM"]).agg(["median", "max"]))


def directions(model: Any, train: pd.DataFrame) -> dict[str, int]:
    """The numeric columns along whose deciles the model's mean score mostly rises, or falls."""
    X, signs = columns_of(train)[:300], {}
    predict = getattr(model, "decision_function", model.predict)
    for column in X.select_dtypes("number").columns.drop("exposure", errors="ignore"):
        deciles = train[column].quantile(np.linspace(0, 1, 11), interpolation="nearest").unique()
        moves = np.diff([predict(X.assign(**{column: value})).mean() for value in deciles])
        if abs(moves.sum()) > (2 * AGREEING - 1) * np.abs(moves).sum():
            signs[column] = int(np.sign(moves.sum()))
    return signs


def ebm_seconds(loss: str, train: pd.DataFrame) -> float:
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    effort = {"outer_bags": 2, "max_rounds": 3000, "n_jobs": 1}
    if loss == "log_loss":
        model = ExplainableBoostingClassifier(**effort)
    else:
        objective = "rmse" if loss == "squared_error" else f"{loss}_deviance"
        model = ExplainableBoostingRegressor(objective=objective, **effort)
    offset = np.log(train.exposure) if "exposure" in train else None
    X, started = columns_of(train).drop(columns="exposure", errors="ignore"), time.process_time()
    model.fit(X, train.target, init_score=offset)
    return time.process_time() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parts = ["scores", "formulas", "front", "constraints", "ablation", "time"]
    parser.add_argument("part", choices=parts)
    parser.add_argument("--protocol", required=True)
    parser.add_argument("--store", default="real-tables")
    parser.add_argument("--splits", type=int, default=3)
    arguments = parser.parse_args()
    with shelve.open(arguments.store) as kept:
        getattr(Study(arguments, kept), arguments.part)()
