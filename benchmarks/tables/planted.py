"""The default fit on random tables whose truth is known, beside a ridge GLM and LightGBM.

    python benchmarks/tables/planted.py GENERATOR [--first 9000] [--count 100] [--store FILE]

The module GENERATOR gives `draw(seed)` and `recovered(table, prediction)`. Needs lightgbm. Results
are kept in --store, so the script can be stopped and started again.
"""

import argparse
import runpy
import shelve
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import linear_model
from sklearn.preprocessing import OneHotEncoder

from evofeatures import EvolutionaryClassifier, EvolutionaryRegressor


def ours(table: Any) -> tuple[np.ndarray, Any]:
    """The predictions for the fresh rows, and the model."""
    if table.loss == "log_loss":
        model = EvolutionaryClassifier(random_state=0).fit(table.X, table.y)
        return model.predict_proba(table.fresh)[:, 1], model
    exposure = "exposure" if "exposure" in table.X else None
    model = EvolutionaryRegressor(exposure=exposure, random_state=0).fit(table.X, table.y)
    return model.predict(table.fresh), model


def peers(table: Any) -> dict[str, np.ndarray]:
    """Both are told the true loss. LightGBM stops early, on a fifth of the rows."""
    import lightgbm

    X, n_rows = pd.concat([table.X, table.fresh]), len(table.X)
    exposure = X.pop("exposure").to_numpy() if "exposure" in X else np.ones(len(X))
    for name in X:
        kind = X[name].dtype.kind
        is_number = kind in "fib"
        X[name] = X[name].astype("int64" if kind == "M" else float if is_number else "category")
    rates, weights, cut = table.y / exposure[:n_rows], exposure[:n_rows], n_rows * 4 // 5
    train, held = (
        lightgbm.Dataset(X[rows], rates[rows], weight=weights[rows])
        for rows in (slice(cut), slice(cut, n_rows))
    )
    objective = {"squared_error": "l2", "log_loss": "binary"}.get(table.loss, table.loss)
    settings = {"objective": objective, "verbose": -1, "num_threads": 1}
    stop = lightgbm.early_stopping(20, verbose=False)
    boosted = lightgbm.train(settings, train, 1000, [held], callbacks=[stop]).predict(X[n_rows:])

    numbers, levels = X.select_dtypes(exclude="category"), X.select_dtypes("category")
    design = ((numbers - numbers[:n_rows].mean()) / numbers[:n_rows].std()).fillna(0).to_numpy()
    if levels.shape[1]:
        design = sparse.hstack([design, OneHotEncoder().fit_transform(levels)], format="csr")
    glm = {
        "squared_error": linear_model.Ridge(),
        "log_loss": linear_model.LogisticRegression(max_iter=300),
        "poisson": linear_model.PoissonRegressor(alpha=1 / n_rows, max_iter=300),
        "gamma": linear_model.GammaRegressor(alpha=1 / n_rows, max_iter=300),
    }[table.loss].fit(design[:n_rows], rates, sample_weight=weights)
    is_class = table.loss == "log_loss"
    linear = glm.predict_proba(design[n_rows:])[:, 1] if is_class else glm.predict(design[n_rows:])
    return {"GLM": linear * exposure[n_rows:], "LightGBM": boosted * exposure[n_rows:]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generator")
    parser.add_argument("--first", type=int, default=9000)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--store", default="planted-tables")
    options = parser.parse_args()
    tool, rows = runpy.run_path(options.generator), {}
    with shelve.open(options.store) as store, warnings.catch_warnings(action="ignore"):
        for seed in range(options.first, options.first + options.count):
            table = tool["draw"](seed)
            if (key := f"peers {seed}") not in store:
                store[key] = {name: tool["recovered"](table, p) for name, p in peers(table).items()}
            if (own := f"auto {seed}") not in store:
                started, (predictions, model) = time.process_time(), ours(table)
                store[own] = {
                    "auto": tool["recovered"](table, predictions),
                    "idle lines": sum("idle" in text for text in model.expressions_),
                    "seconds": time.process_time() - started,
                }
            rows[f"{seed}: {table.story}"[:70]] = store[own] | store[key]
    results = pd.DataFrame(rows).T
    behind = results[["GLM", "LightGBM"]].max(axis=1) - results.auto
    print(results.mean().round(3).to_string())
    print(f"Behind by over 0.05: {(behind > 0.05).sum()}; by 0.15: {(behind > 0.15).sum()}")
    print(results[behind > 0.05].round(2).to_string())


if __name__ == "__main__":
    main()
