"""The default selector on wide and on tall tables with ten markers, each shifted by 1 SD."""

import time

import numpy as np
import pandas as pd
from common import compiled_subject, in_new_process, peak_megabytes, show
from scipy import sparse

N_MARKERS = 10
CASES = {
    "200 x 10,000": (200, 10_000, False, 5),
    "200 x 100,000": (200, 100_000, False, 5),
    "100,000 x 200": (100_000, 200, False, 1),
    "100,000 x 200, sparse": (100_000, 200, True, 1),
}


def fit(n_rows: int, n_columns: int, is_sparse: bool, seed: int) -> dict[str, float]:
    selector = compiled_subject("FeatureSelector:auto", 10, 5, random_state=seed)[0]
    random, y = np.random.default_rng(seed), np.arange(n_rows) % 2
    X = random.normal(size=(n_rows, n_columns))
    markers = random.choice(n_columns, N_MARKERS, replace=False)
    X[:, markers] += y[:, None]
    if is_sparse:
        X[X < 1.65] = 0  # One cell in twenty is left.
        X = sparse.csr_array(X)
    started = time.process_time()
    kept = selector.fit(X, y).get_support()
    return {
        "CPU s": time.process_time() - started,
        "peak MB": peak_megabytes(),
        "markers found": kept[markers].sum(),
        "columns kept": kept.sum(),
    }


if __name__ == "__main__":
    show(
        {
            label: pd.DataFrame(in_new_process(fit, *case, s) for s in range(seeds)).mean().round(2)
            for label, (*case, seeds) in CASES.items()
        }
    )
