"""Wall time of `evofeatures --help` and of a warm `predict` on a small file.

python benchmarks/tables/startup.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd

REPEATS = 7
PROGRAM = ["-m", "evofeatures"]
CASES = {
    "evofeatures --help (target 0.3 s)": [*PROGRAM, "--help"],
    "evofeatures predict, 100 rows (target 2 s)": [*PROGRAM, "predict", "model.json", "table.csv"],
    "for scale: import sklearn.base": ["-c", "import sklearn.base"],
}


def seconds(arguments: list[str], folder: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> None:
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 10))).add_prefix("x")
    with tempfile.TemporaryDirectory() as folder:
        table.assign(y=table.x0 * table.x1).to_csv(os.path.join(folder, "table.csv"), index=False)
        fit = "fit table.csv --target y -o model.json --method mapmx-p --max-iter 5"
        seconds([*PROGRAM, *fit.split()], folder)
        for name, arguments in CASES.items():
            seconds(arguments, folder)  # Fills the kernel and bytecode caches.
            times = [seconds(arguments, folder) for _ in range(REPEATS)]
            print(f"{name}: median {statistics.median(times):.2f} s, slowest {max(times):.2f} s")


if __name__ == "__main__":
    main()
