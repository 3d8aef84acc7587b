"""What the selection benchmarks share: their arguments, their tables and their output.

Each takes a folder that holds `classification/NAME.tsv.gz` and `wide/NAME.tsv.gz`, with the label
in the column `target`.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from evofeatures._report.bench_files import markdown_table

WIDE = ("colon", "leukemia", "lung_small", "arcene", "apple_pos", "apple_small")


def parser(description: str | None, seeds: int = 0) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("data", type=Path, help="the folder of data sets")
    if seeds:
        options.add_argument("--seeds", type=int, default=seeds)
        options.add_argument("--store", help="a folder that keeps finished runs")
    return options


def path_of(folder: Path, name: str) -> Path:
    return folder / ("wide" if name in WIDE else "classification") / f"{name}.tsv.gz"


def load(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    table = pd.read_csv(path_of(folder, name), sep="\t").fillna(0)
    return table.drop(columns="target").to_numpy(np.float64), table["target"].to_numpy()


def succeeded(results: pd.DataFrame) -> pd.DataFrame:
    if "error" in results and results["error"].notna().any():
        raise SystemExit(results["error"].dropna().iloc[0])
    return results


def show(title: str, table: pd.DataFrame, digits: int = 2) -> None:
    print(f"\n{title}\n\n{markdown_table(table.round(digits).astype(str))}", flush=True)
