"""Time and memory at ten times the rows, columns or iterations, with a population of 50.

python benchmarks/scale/growth.py EvolutionaryRegressor:auto EvolutionaryRegressor:mapmx-p
"""

import sys
import time

from common import compiled_subject, in_new_process, peak_megabytes, show


def growth(name: str) -> dict[str, str]:
    rows, columns = (150, 200) if name.startswith("FeatureSelector") else (1000, 20)
    iterations = 2 if name.endswith(":auto") else 10  # An iteration of `auto` is a whole round.

    def seconds(n_rows: int = rows, n_columns: int = columns, max_iter: int = iterations) -> float:
        params = {"max_iter": max_iter, "population_size": 50}
        model, X, y = compiled_subject(name, n_rows, n_columns, **params)
        started = time.process_time()
        model.fit(X, y)
        return time.process_time() - started

    base, before = seconds(), peak_megabytes()
    longer, added = seconds(max_iter=10 * iterations), peak_megabytes() - before
    return {
        "base": f"{rows:,} x {columns}: {base:.2f} s",
        "10x rows": f"{seconds(n_rows=10 * rows) / base:.1f}x",
        "10x columns": f"{seconds(n_columns=10 * columns) / base:.1f}x",
        "10x iterations": f"{longer / base:.1f}x, +{added} MB",
    }


if __name__ == "__main__":
    show({name: in_new_process(growth, name) for name in sys.argv[1:]})
