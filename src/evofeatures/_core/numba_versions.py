"""Chooses between our compiler, which uses Numba's internals, and Numba as it comes.

Run `.ci/release numba SERIES` before listing a new series as tested.
"""

import os

import numba

# Add a series only after `.ci/release numba SERIES` has passed on it.
TESTED_SERIES = ("0.61", "0.68")


def uses_own_compiler() -> bool:
    series = ".".join(numba.__version__.split(".")[:2])
    return series in TESTED_SERIES and os.environ.get("EVOFEATURES_STOCK_NUMBA", "0") in ("", "0")
