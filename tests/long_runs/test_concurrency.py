import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import cross_val_score

from tests.long_runs.subjects import METHODS, subject

DEFAULTS = [key for key in METHODS if key.endswith("-auto")]


def fit_all(keys=tuple(DEFAULTS)):
    fits = (model.fit(X, y) for model, X, y in (subject(key, n_jobs=2, max_iter=1) for key in keys))
    return [model.history_.to_csv() for model in fits]


def test_several_threads_at_once():
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(fit_all, [DEFAULTS] * 3))
    assert results == [fit_all()] * 3


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    "start", [s for s in ("fork", "spawn") if s in multiprocessing.get_all_start_methods()]
)
def test_child_process(start):
    expected = fit_all()  # So that the child inherits whatever threads leave behind.
    with multiprocessing.get_context(start).Pool(1) as pool:
        assert pool.apply_async(fit_all).get(300) == expected


def test_nested_in_parallel_cross_validation():
    model, X, y = subject("EvolutionaryRegressor-mapmx-p", n_jobs=2)
    assert_array_equal(*(cross_val_score(model, X, y, cv=2, n_jobs=n) for n in (1, 2)))


def test_kernels_run_where_no_cache_can_be_written():
    """Permissions do not bind root, so the probe that Numba writes is made to fail instead."""
    program = """
import numpy, tempfile
def refuse(*_, **__): raise PermissionError(13, "Read-only file system")
tempfile.TemporaryFile = refuse
from evofeatures._model.formula import Input
from evofeatures._model.scaling import scale_into, scaled_columns
print(scaled_columns([Input(0, 1.0, 2.0, 0.0, 9.0)], numpy.full((1, 1), 5.0), float)[0, 0])
print(scale_into.stats.cache_path)
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.split() == ["2.0", "None"]
