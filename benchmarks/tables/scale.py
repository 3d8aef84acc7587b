"""Time to encode long and wide tables, and time and memory to read and predict files.

python benchmarks/tables/scale.py
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from evofeatures._tables.learn import learn_encoding
from evofeatures._tables.read import read_table

# The command reports its own peak, since a child's `ru_maxrss` starts from its parent's.
WITH_PEAK = """
import atexit, re
from evofeatures._cli.main import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
main()
"""


def timed(label: str, action: Callable[..., object], *arguments: object) -> None:
    started = time.perf_counter()
    action(*arguments)
    print(f"{label}: {time.perf_counter() - started:.2f} s", flush=True)


def random_frame(n_rows: int, n_columns: int) -> pd.DataFrame:
    return pd.DataFrame(np.random.default_rng(0).normal(size=(n_rows, n_columns))).add_prefix("x")


def write_csv(path: Path, n_rows: int, n_columns: int) -> None:
    """A hundred rows, repeated: formatting them all would take longer than the benchmark."""
    header, body = random_frame(100, n_columns).round(6).to_csv(index=False).split("\n", 1)
    path.write_text(f"{header}\n{body * (n_rows // 100)}")


def peak_megabytes(command: str, folder: str) -> float:
    arguments = [sys.executable, "-c", WITH_PEAK, *command.split()]
    result = subprocess.run(arguments, cwd=folder, check=True, capture_output=True)
    return int(result.stdout.split()[-1]) / 1000


def main() -> None:
    for shape in ((1_000_000, 20), (200, 100_000)):
        frame = random_frame(*shape)
        timed(f"learn and encode {shape}", lambda t: learn_encoding(t).transform(t), frame)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for shape in ((100, 20_000), (100_000, 20)):
            write_csv(path, *shape)
            timed(f"read CSV {shape}", read_table, path)
            timed("  pandas.read_csv", pd.read_csv, path)
        write_csv(path, 100, 20)
        peak_megabytes("fit table.csv -t x0 -o model.json --method mapmx-p --max-iter 2", folder)
        for n_rows in (200_000, 1_000_000):
            write_csv(path, n_rows, 20)
            started = time.perf_counter()
            peak = peak_megabytes("predict model.json table.csv -o out.csv", folder)
            print(f"predict {n_rows:,} x 20: {time.perf_counter() - started:.1f} s, {peak:.0f} MB")


if __name__ == "__main__":
    main()
