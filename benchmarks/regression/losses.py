"""Measures how well `loss="auto"` chooses a loss.

    python benchmarks/regression/losses.py DATA tables|srbench|laws [--protocol FILE]

`tables` sets it beside each price and count table's own loss, under the splits and score of the
module FILE. `srbench` sets it beside squared error on the PMLB sets where it chooses another.
`laws` counts how often it takes a positive Feynman law for a price.
"""

import argparse
import json
import runpy
import time
from pathlib import Path

import numpy as np
import pandas as pd
import sympy
from sklearn.model_selection import train_test_split

from evofeatures import EvolutionaryRegressor
from evofeatures._losses.choose import choose_loss
from evofeatures._report.bench_files import markdown_table

N_SEEDS, MOST_ROWS = 3, 10_000


def chosen(X: np.ndarray, y: np.ndarray) -> str:
    return choose_loss(X, y, np.ones(len(y))).name


def tables(options: argparse.Namespace) -> pd.DataFrame:
    protocol, rows = runpy.run_path(options.protocol), []
    index = pd.read_csv(options.data / "tables" / "index.csv").query("loss in ['gamma', 'poisson']")
    for name, loss in zip(index.name, index.loss, strict=True):
        for train, test in protocol["splits"](options.data / "tables" / f"{name}.tsv.gz"):
            X, new = (
                part.drop(columns=["target", "group"], errors="ignore") for part in (train, test)
            )
            exposure, scores = "exposure" if "exposure" in X else None, {}
            for asked in ("auto", loss):
                if loss not in scores:  # The same loss gives the same model.
                    model = EvolutionaryRegressor(loss=asked, exposure=exposure, random_state=0)
                    predicted = model.fit(X, train.target, groups=train.get("group")).predict(new)
                    scores[model.loss_] = protocol["score"](loss, train, test, predicted)
            choice = next(iter(scores))
            rows.append((name, choice == loss, scores[choice], scores[loss]))
    result = pd.DataFrame(rows, columns=["table", "same loss", "auto", "given"])
    return with_mean(result.groupby("table").mean())


def srbench(options: argparse.Namespace) -> pd.DataFrame:
    rows, files = [], sorted((options.data / "regression").glob("*.tsv.gz"))
    for file in files:
        table = pd.read_csv(file, sep="\t")
        y, X = table.pop("target").to_numpy(float), table.to_numpy(float)
        splits = [train_test_split(X, y, random_state=seed) for seed in range(N_SEEDS)]
        if all(chosen(s[0][:MOST_ROWS], s[2][:MOST_ROWS]) == "squared_error" for s in splits):
            continue
        for seed, (train, test, known, truth) in enumerate(splits):
            scores = [
                EvolutionaryRegressor(loss=loss, random_state=seed)
                .fit(train[:MOST_ROWS], known[:MOST_ROWS])
                .score(test, truth)
                for loss in ("auto", "squared_error")
            ]
            rows.append((file.name.removesuffix(".tsv.gz"), *np.maximum(scores, 0)))
    result = pd.DataFrame(rows, columns=["set", "auto", "squared_error"]).groupby("set").median()
    n_real = sum("_fri_" not in file.name for file in files)
    change = (result.auto - result.squared_error).sum() / n_real
    print(f"Change in the mean R2 of the {n_real} real sets: {change:+.4f}")
    return result


def laws(options: argparse.Namespace) -> pd.DataFrame:
    random, rows = np.random.default_rng(0), []
    for law in pd.read_csv(options.data / "laws" / "feynman.csv").itertuples():
        variables = json.loads(law.variables)
        symbols = {v["name"]: sympy.Symbol(v["name"]) for v in variables}
        X = np.column_stack([random.uniform(v["low"], v["high"], 1000) for v in variables])
        clean = sympy.lambdify(list(symbols.values()), sympy.sympify(law.formula, symbols))(*X.T)
        for noise in (0, 0.01, 0.1) if clean.min() > 0 else ():
            y = clean + noise * clean.std() * random.normal(size=len(clean))
            y -= 1.05 * min(y.min(), 0)  # Or its negative values would settle the choice.
            started = time.process_time()
            rows.append((noise, chosen(X, y) != "squared_error", time.process_time() - started))
    by_noise = pd.DataFrame(rows, columns=["noise", "wrong", "seconds"]).groupby("noise")
    return by_noise.agg(laws=("wrong", "size"), wrong=("wrong", "sum"), seconds=("seconds", "max"))


def with_mean(table: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([table, table.mean().to_frame("mean").T])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=["tables", "srbench", "laws"])
    parser.add_argument("--protocol")
    arguments = parser.parse_args()
    print(markdown_table(globals()[arguments.part](arguments)))
