"""`predict` frees its arrays at once, so that a file of any length streams in bounded memory."""

import gc
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from tests.formulas.subjects import LAWLESS, X, output, quick, y


@pytest.mark.filterwarnings("ignore:Of .* new rows")
@pytest.mark.parametrize(
    ("name", "target"), [("law", y), ("auto", LAWLESS), ("mapmx-p", y), ("constructor", LAWLESS)]
)
def test_no_array_waits_for_the_garbage_collector(name, target):
    model = quick(name).fit(X, target)
    rows = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (100_000, 4)), columns=X.columns)
    output(model, rows)
    gc.disable()
    tracemalloc.start()
    try:
        output(model, rows)
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert held < rows.a.nbytes / 2
