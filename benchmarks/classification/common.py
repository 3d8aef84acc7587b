"""What the classification benchmarks share: their arguments, their tables and their output.

Each takes a folder that holds `classification/NAME.tsv.gz` and `wide/NAME.tsv.gz`, with the label
in the column `target`.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from evofeatures import bench
from evofeatures._report.bench_files import markdown_table

NARROW = (
    *("corral", "mux6", "wine", "ionosphere", "wbcd", "australian", "german", "vehicle"),
    *("parity5_5", "epistasis", "hillvalley", "musk1", "arrhythmia", "madelon", "mfeat", "isolet5"),
)
WIDE = ("apple_small", "colon", "leukemia", "lung_small", "apple_pos", "arcene")
FOLDS = 5


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("data", type=Path, help="the folder of data sets")
    options.add_argument("--store", help="a folder that keeps finished runs")
    options.add_argument("--sets", nargs="+", help="only these data sets")
    return options


def load(folder: Path, name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """A table without the classes that have too few rows to be in every fold."""
    path = folder / ("wide" if name in WIDE else "classification") / f"{name}.tsv.gz"
    table = pd.read_csv(path, sep="\t")
    table = table[table.groupby("target")["target"].transform("size") >= FOLDS]
    return table.drop(columns="target").reset_index(drop=True), table["target"].to_numpy()


def cross_validate(tables: dict, methods: dict, store: str | None) -> pd.DataFrame:
    results = bench.run(tables, methods, seeds=[0], protocol=FOLDS, store=store, verbose=True)
    if results["error"].notna().any():
        raise SystemExit(results["error"].dropna().iloc[0])
    return results


def by_set(results: pd.DataFrame, column: str) -> pd.DataFrame:
    """The mean over the folds, with a row for each set and a column for each method."""
    return results.pivot_table(column, "dataset", "method", sort=False)


def show(title: str, table: pd.DataFrame, digits: int = 3) -> None:
    print(f"\n{title}\n\n{markdown_table(table.round(digits).astype(str))}", flush=True)
