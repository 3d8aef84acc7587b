"""The default selector on a generated table with ten markers, each shifted by one deviation."""

import argparse
import resource
import time

import numpy as np

from evofeatures import FeatureSelector

N_MARKERS = 10


def planted(n_rows: int, n_columns: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rng, y = np.random.default_rng(seed), np.arange(n_rows) % 2
    X, markers = (
        rng.normal(size=(n_rows, n_columns)),
        rng.choice(n_columns, N_MARKERS, replace=False),
    )
    X[:, markers] += y[:, None]
    return X, y, markers


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("rows", type=int)
    options.add_argument("columns", type=int)
    options.add_argument("--seed", type=int, default=0)
    given = options.parse_args()
    FeatureSelector(max_iter=1).fit(*planted(50, 20, 0)[:2])  # Loads the kernels.
    X, y, markers = planted(given.rows, given.columns, given.seed)
    started = time.process_time()
    support = FeatureSelector(random_state=given.seed).fit(X, y).get_support()
    seconds, peak = (
        time.process_time() - started,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    )
    print(
        f"{given.rows:,} x {given.columns:,}: {seconds:.1f} CPU s, peak {peak / 2**20:.2f} GB, "
        f"{support[markers].sum()} markers among {support.sum()} selected"
    )
