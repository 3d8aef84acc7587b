"""Measures the effect table's intervals, the monitoring flags, bands and the points card.

    python benchmarks/review/targets.py books [--books 200]
    python benchmarks/review/targets.py bands --tables DIR --tools DIR
    python benchmarks/review/targets.py card --tables DIR --tools DIR --peer PYTHON

--tables holds index.csv and NAME.tsv.gz, and --tools holds table_protocol.py, which gives their
splits and scores. --peer is a Python that has optbinning. Each result is added to --store as it
comes, so the script can be stopped and started again.
"""

import argparse
import importlib
import json
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from evofeatures import EvolutionaryClassifier, EvolutionaryRegressor, EvolutionarySurvival, score

KINDS = ("poisson", "overdispersed", "grouped", "gamma", "two classes", "survival")
BANDS = {"shape": "bands"}


def book(kind: str, n_rows: int, effects: dict, rng: np.random.Generator) -> tuple:
    """Rows, a target and groups. Rows of a group share their region and a random effect."""
    groups = np.arange(n_rows) // (8 if kind == "grouped" else 1)
    X = pd.DataFrame({name: rng.choice(list(own), n_rows) for name, own in effects.items()})
    X["region"] = X["region"].to_numpy()[groups]
    X["age"], X["noise"] = rng.integers(18, 80, n_rows), rng.normal(size=n_rows)
    scores = sum(X[name].map(own) for name, own in effects.items()) - 0.012 * (X["age"] - 50)
    if kind == "two classes":
        return X, rng.logistic(size=n_rows) < scores - 1.5, None
    if kind == "gamma":
        return X, rng.gamma(1.5, np.exp(scores + 6)), None
    if kind == "survival":
        ends, cuts = rng.exponential(np.exp(-scores)), rng.exponential(1.0, n_rows)
        return X, pd.DataFrame({"time": np.minimum(ends, cuts), "event": ends < cuts}), None
    X["years"] = rng.uniform(0.2, 1, n_rows)
    frailty = 1.0 if kind == "poisson" else rng.gamma(1.0, 1.0, n_rows)[groups]
    claims = rng.poisson(X["years"] * frailty * np.exp(scores - 0.5))
    return X, claims, groups if kind == "grouped" else None


def one_book(seed: int) -> dict:
    """Intervals of the default fit against the truth, and flags on the next year's rows.

    An effect is clear if its true value is at least twice its interval's half-width.
    """
    rng, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    sizes = {"region": rng.integers(4, 12), "use": 3, "fuel": 2}
    effects = {
        name: {f"{name}{k}": rng.normal(0, 0.4) for k in range(size)}
        for name, size in sizes.items()
    }
    n_rows = int(rng.choice([3000, 6000, 12_000]))
    X, y, groups = book(kind, n_rows, effects, rng)
    model = {
        "two classes": EvolutionaryClassifier(),
        "survival": EvolutionarySurvival(),
        "gamma": EvolutionaryRegressor(loss="gamma"),
    }.get(kind, EvolutionaryRegressor(loss="poisson", exposure="years"))
    table = model.set_params(random_state=seed).fit(X, y, groups=groups).effect_table()
    covered = []
    for term, rows in table[table["weight"] > 0].groupby("term"):
        name = term.removeprefix("effect(").removesuffix(")")
        if name in effects or name in ("age", "curve(age)"):
            truth = rows["level"].map(effects.get(name) or (lambda age: -0.012 * float(age)))
            truth -= truth[rows["low"] == rows["high"]].iloc[0]
            is_clear = truth.abs() > rows["high"] - rows["low"]
            covered += truth.between(rows["low"], rows["high"])[is_clear].tolist()
    # The resampled intervals of the scores bear on no flag, and would take most of the time.
    with mock.patch("evofeatures._evaluation.figures.with_intervals"):
        flags = score(model, *book(kind, n_rows, effects, rng)).flags
    return {"kind": kind, "clear": len(covered), "covered": sum(covered), "flagged": bool(flags)}


def one_split(protocol: Any, loss: str, train: Any, test: Any, params: dict | None) -> dict:
    X, new = protocol.features(train), protocol.features(test)
    if loss == "cox":
        model, y = EvolutionarySurvival(), train[["time", "event"]]
    elif loss == "log_loss":
        model, y = EvolutionaryClassifier(), train["target"]
    else:
        model, y = EvolutionaryRegressor(loss=loss), train["target"]
    if "exposure" in train:
        model.set_params(exposure="exposure")
        X, new = X.assign(exposure=train["exposure"]), new.assign(exposure=test["exposure"])
    start = time.process_time()
    model.set_params(method_params=params, random_state=0).fit(X, y, groups=train.get("group"))
    seconds = time.process_time() - start
    predicted = model.predict_proba(new) if loss == "log_loss" else model.predict(new)
    return {"score": protocol.score(loss, train, test, predicted), "cpu": seconds}


def our_card(protocol: Any, train: Any, test: Any) -> dict:
    """A band is a row of the card that has training rows. Labels with equal points are one."""
    start = time.process_time()
    model = EvolutionaryClassifier(method_params=BANDS, random_state=0)
    card = model.fit(protocol.features(train), train["target"]).scorecard()
    seconds, rows = time.process_time() - start, card.table[1:].query("weight > 0")
    is_label = rows["term"].str.startswith("effect(")
    bands = (~is_label).sum() + len(rows[is_label].drop_duplicates(["term", "points"]))
    auc = roc_auc_score(test["target"] == "good", card.score(protocol.features(test)))
    return {"auc": auc, "bands": int(bands), "cpu": seconds}


def peer_card(python: Path, train: Any, test: Any) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("train.tsv", "test.tsv")]
        for rows, path in zip((train, test), paths, strict=True):
            rows.to_csv(path, sep="\t", index=False)
        command = [python, Path(__file__).with_name("optbinning_card.py"), *paths]
        found = json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
    return {"auc": roc_auc_score(test["target"] == "good", found.pop("scores")), **found}


def stored(store: Path, keys: dict, measure: Any, *arguments: Any) -> dict:
    """The result for these keys, which is measured only if the store lacks it."""
    lines = store.read_text().splitlines() if store.exists() else []
    for row in map(json.loads, lines):
        if keys.items() <= row.items():
            return row
    row = keys | measure(*arguments)
    with store.open("a") as file:
        print(json.dumps(row), file=file)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", choices=["books", "bands", "card"])
    parser.add_argument("--books", type=int, default=200)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--store", type=Path, default=Path("review.jsonl"))
    for name in ("--tables", "--tools", "--peer"):
        parser.add_argument(name, type=Path)
    args, rows = parser.parse_args(), []
    warnings.simplefilter("ignore")
    if args.work == "books":
        rows = [stored(args.store, {"book": seed}, one_book, seed) for seed in range(args.books)]
        table = pd.DataFrame(rows).assign(book=1).groupby("kind").sum()
        table.loc["all"] = table.sum()
        print(table.eval("coverage = covered / clear\nflag_rate = flagged / book").round(3))
        return
    sys.path.insert(0, str(args.tools))
    protocol = importlib.import_module("table_protocol")
    losses = pd.read_csv(args.tables / "index.csv", index_col="name")["loss"]
    for name in ["credit"] if args.work == "card" else losses.index:
        splits = protocol.splits(args.tables / f"{name}.tsv.gz")
        for split, pair in zip(range(args.splits), splits, strict=False):
            if args.work == "card":
                runs = {
                    "ours": (our_card, protocol, *pair),
                    "optbinning": (peer_card, args.peer, *pair),
                }
            else:
                shapes = {"default": None, "bands": BANDS}
                runs = {k: (one_split, protocol, losses[name], *pair, v) for k, v in shapes.items()}
            for model, run in runs.items():
                rows.append(
                    stored(args.store, {"table": name, "split": split, "model": model}, *run)
                )
    table = pd.DataFrame(rows)
    if args.work == "card":
        print(table, table.groupby("model")[["auc", "bands", "cpu"]].mean().round(4), sep="\n\n")
        return
    table = table.pivot_table(["score", "cpu"], "table", "model")
    table["score", "loss"] = table["score", "default"] - table["score", "bands"]
    table.loc["mean without survival"] = table[losses[table.index] != "cox"].mean()
    print(table.round(4))


if __name__ == "__main__":
    main()
