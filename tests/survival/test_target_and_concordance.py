import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from evofeatures._measures.concordance import concordance
from evofeatures._tables.survival import as_structured, is_survival, read_survival

VALUES = np.array([[5.0, 1], [2, 0], [9, 1]])


def naive_concordance(time, event, risk, weights):
    right = total = 0.0
    for i in np.flatnonzero(event):
        for j in range(len(time)):
            if time[j] > time[i] or (time[j] == time[i] and not event[j]):
                total += weights[i] * weights[j]
                right += weights[i] * weights[j] * (1 + np.sign(risk[i] - risk[j])) / 2
    return right / total if total else math.nan


@hypothesis_settings(deadline=None, derandomize=True)
@given(st.lists(st.tuples(*[st.integers(0, n) for n in (5, 1, 6, 3)]), min_size=1, max_size=30))
def test_concordance_counts_every_comparable_pair(rows):
    time, event, risk, weights = np.array(rows, float).T
    weights += 0.5
    expected = naive_concordance(time, event, risk, weights)
    assert concordance(time, event, risk, weights) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    "y",
    [
        as_structured(VALUES),
        np.array([(5, True), (2, False), (9, True)], [("days", "i2"), ("died", "?")]),
        np.array([(5, 1), (2, 0), (9, 1)], [("time", "f4"), ("event", "i1")]),
        pd.DataFrame({"Event": ["yes", "no", "Yes"], "Time": [5, 2, 9]}),
        pd.DataFrame({"time": pd.to_timedelta([5, 2, 9], "D"), "event": [1.0, 0.0, 1.0]}),
        pl.DataFrame({"time": [5, 2, 9], "event": [True, False, True]}),
    ],
)
def test_every_form_of_target_reads_alike(y):
    assert is_survival(y)
    np.testing.assert_array_equal(read_survival(y)[0], VALUES)


def test_rows_without_a_time_or_an_event_are_left_out():
    y = pd.DataFrame({"time": [5, None, 2, 9, 4], "event": [1, 1, 0, 1, None]})
    values, rows = read_survival(y)
    np.testing.assert_array_equal(values, VALUES)
    assert rows.tolist() == [0, 2, 3]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.arange(3), "columns time and event"),
        (pd.DataFrame({"months": [1], "died": [1]}), "got the columns 'months', 'died'"),
        (pd.DataFrame({"time": [1, 2], "event": [1, 2]}), "Row 1.*2 is not an event"),
        (pd.DataFrame({"time": [1, -2], "event": [1, 0]}), "Row 1.*-2 is negative"),
    ],
)
def test_a_bad_target_is_named(y, message):
    with pytest.raises(ValueError, match=message):
        read_survival(y)
