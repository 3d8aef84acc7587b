import numpy as np
import pandas as pd
import polars as pl
import pytest

from evofeatures import DataWarning, EvolutionaryClassifier, EvolutionaryRegressor, survival_target
from evofeatures._tables.profile import profile_table
from evofeatures._tables.target import read_target


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (["a", "b"], "classification"),
        ([True, False], "classification"),
        (pd.Categorical(range(100)), "classification"),
        ([-1.0, 1.0] * 5, "classification"),
        (list(range(1, 27)) * 5, "classification"),
        ([1] * 200 + [*range(2, 11), 14, 15, 16] * 2, "classification"),
        ([1.0, 5.0, 300.0], "regression"),
        ([0.5, 1.5] * 9, "regression"),
        (list(range(40, 70)) * 20, "regression"),
        (["1.5", "2", "NA"], "regression"),
        ([7] * 9, "regression"),
    ],
)
def test_task_auto(y, task):
    assert read_target(y, "auto").task == task


@pytest.mark.parametrize("wrap", [list, pd.Series, pl.Series, pd.Categorical])
def test_classes_skip_missing_rows_but_not_the_label_na(wrap):
    target = read_target(wrap(["NA", None, "EU", "", "NA"]), "auto")
    assert target.classes.tolist() == ["EU", "NA"]
    assert (target.values.tolist(), target.rows.tolist()) == ([1, 0, 1], [0, 2, 4])


def test_small_integers_become_float64():
    values = read_target(np.array([100, 127], np.int8), "regression").values
    assert (values * values).tolist() == [10000, 16129]


@pytest.mark.parametrize(
    ("y", "task", "message"),
    [
        ([1, 2, "three", 4], "auto", "Row 2, column 'y': 'three' is not a number"),
        ([1, np.inf], "regression", "infinite"),
        ([np.nan, np.nan], "auto", "no row has a target"),
        (["a", "a"], "classification", "only one class"),
        ([0.1, 0.2, 0.3], "classification", "continuous"),
        ([1, 2], "regresion", "Did you mean 'regression'"),
    ],
)
def test_bad_targets(y, task, message):
    with pytest.raises(ValueError, match=message):
        read_target(y, task)


def test_rows_with_no_target_are_reported_and_teach_nothing():
    X = pd.DataFrame({"a": [1.0, 2, 3, 900, 900, 900, 900]})
    model = EvolutionaryRegressor("mapmx-p", population_size=20, max_iter=1, random_state=0)
    with pytest.warns(UserWarning, match="Left out 4 of 7 rows"):
        model.fit(X, [1, 2, 3, *[np.nan] * 4])
    assert model._encoding.features[0].value == 2


def test_leaks_of_any_form_are_found():
    rng = np.random.default_rng(0)
    y = pd.Series(np.sort(rng.uniform(1, 9, 200)), name="y")
    X = pd.DataFrame({"log": np.log(y), "good": y + rng.normal(0, 1, 200), "flag": y > 5})
    assert list(profile_table(X, y).leaks) == ["log"]
    classes = pd.cut(y, 3, labels=list("abc")).astype(str)
    X = pd.DataFrame(
        {
            "renamed": classes.map({"a": "x", "b": "y", "c": "z"}),
            "scrambled": classes.map({"a": 5, "b": 1, "c": 3}),
            "rarely": np.arange(200) % 50 == 0,
            "good": X.good,
        }
    )
    assert list(profile_table(X, classes).leaks) == ["renamed", "scrambled"]


def test_wide_noise_leaks_nothing():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2000)))
    assert profile_table(X, pd.Series([0, 1] * 30)).leaks == {}


@pytest.mark.parametrize(
    ("y", "classes", "values"),
    [
        (["yes", "Yes", "no", "yes ", "NO", "no"], ["no", "yes"], [1, 1, 0, 1, 0, 0]),
        (["thé", "the\N{COMBINING ACUTE ACCENT}", "thé", "eau"], ["eau", "thé"], [1, 1, 1, 0]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"], [0, 1, 2]),
        (["ill", "?", "well", "NA", "None"], ["None", "ill", "well"], [1, 2, 0]),
    ],
)
def test_spellings_of_one_class_are_one_and_marks_are_gaps(y, classes, values):
    target = read_target(y, "auto")
    assert (target.classes.tolist(), target.values.tolist()) == (classes, values)


def test_a_score_knows_a_class_in_any_spelling():
    X, y = np.arange(60.0)[:, None], pd.Series(["no"] * 30 + ["yes"] * 30)
    model = EvolutionaryClassifier(max_iter=1, random_state=0).fit(X, y)
    assert model.score(X, y.str.upper()) == model.score(X, y) > 0.9
    texts = (y == "yes").map({True: "TRUE", False: "FALSE"})
    assert model.fit(X, y == "yes").score(X, texts) == model.score(X, y == "yes") > 0.9


@pytest.mark.parametrize("codes", [[-999], [9999], [997, 998, 999], [-7, -8, -9], [-1], [88, 99]])
def test_a_target_with_codes_is_refused_unless_the_loss_is_named(codes):
    X = np.random.default_rng(0).uniform(1, 5, (200, 2))
    y = np.append(np.resize(codes, 30), X[30:].sum(axis=1))
    with pytest.raises(ValueError, match="pass --missing="):
        EvolutionaryRegressor(max_iter=1).fit(X, y)
    with pytest.warns(DataWarning):
        EvolutionaryRegressor("mapmx-p", loss="squared_error", max_iter=1).fit(X, y)


@pytest.mark.parametrize(
    ("name", "cells", "event_value"),
    [
        ("status", ["1:DECEASED", "0:LIVING", None], None),
        ("status", ["1:Recurred", "0:DiseaseFree", "NA"], None),
        ("censored", ["Died", "Alive", ""], None),
        ("censored", ["No", "yes", None], "no"),
        ("censored", [False, True, None], 0),
        ("status", [2, 1, np.nan], "2"),
        ("outcome", ["relapse", "moved away", None], ["Relapse"]),
    ],
)
def test_events(name, cells, event_value):
    y = survival_target([5, 2, 9], pd.Series(cells, name=name), event_value)
    np.testing.assert_array_equal(y, [[5, 1], [2, 0], [9, np.nan]])


@pytest.mark.parametrize(
    ("name", "cells", "event_value", "message"),
    [
        *((name, [1, 0], None, "may mean no event") for name in ("censored", "cens", "is_alive")),
        ("status", [1, 2], None, "--event-value"),
        ("status", ["dead", "alive"], "died", "No row of 'status' has the event value 'died'"),
    ],
)
def test_events_in_doubt(name, cells, event_value, message):
    with pytest.raises(ValueError, match=message):
        survival_target([5, 2], pd.Series(cells, name=name), event_value)
