"""Dirty training data and surprising new rows are named with counts; clean ones are not."""

import warnings

import numpy as np
import pandas as pd
import pytest

from evofeatures import DataWarning, EvolutionaryRegressor, FeatureSelector, load, save
from evofeatures._cli.main import main
from evofeatures._losses.choose import choose_loss
from evofeatures._model.formula import Formula, Input, Output, Term
from evofeatures._model.surprises import Surprises
from evofeatures._tables.frames import check_same_rows
from evofeatures._tables.learn import learn_one_hot
from evofeatures._tables.outliers import find_outliers, mistyped_rows
from evofeatures._tables.profile import profile_table

pytestmark = pytest.mark.filterwarnings("error::evofeatures.DataWarning")


def clean(n_rows=200):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 5, (n_rows, 3)), columns=list("abc"))
    X["smokes"] = rng.choice(["yes", "no"], n_rows, p=[0.3, 0.7])
    return X, (X.a * X.b + 5 * (X.smokes == "yes")).rename("y")


def doubts(X, y):
    return [(d.kind, d.column, d.count) for d in profile_table(X, y).doubts]


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
@pytest.mark.parametrize("slips", [[999], [-400], [999, 2500]])
def test_a_slip_is_found_at_any_scale(slips, scale):
    values = np.append(clean()[0].a, slips) * scale
    (stray,) = find_outliers(values)
    assert sorted(stray.rows) == list(range(200, len(values)))


@pytest.mark.parametrize(("code", "count"), [(-999, 1), (-200, 30), (9999, 80), (-1, 9), (99.9, 4)])
def test_a_code_for_missing_is_named_with_its_option(code, count):
    X, y = clean()
    X.loc[: count - 1, "c"] = code
    (doubt,) = profile_table(X, y).doubts
    assert (doubt.kind, doubt.column, doubt.count) == ("code", "c", count)
    assert f"--missing={code}" in doubt.message


@pytest.mark.parametrize("n_rows", [30, 300])
def test_ordinary_distributions_raise_few_doubts(n_rows):
    rng = np.random.default_rng(0)
    light = (rng.normal, rng.exponential, rng.poisson, lambda size: rng.integers(-1, 100, size))
    heavy = (lambda size: rng.lognormal(0, 2, size), lambda size: rng.pareto(1.5, size))
    for draws, most in ((light, 0), (heavy, 8)):
        columns = (draw(size=n_rows).astype(float) for draw in draws for _ in range(100))
        assert sum(bool(find_outliers(column)) for column in columns) <= most


def test_inspect_counts_each_kind():
    X, y = clean()
    assert doubts(X, y) == []
    assert doubts(pd.concat([X, X[:50]]), pd.concat([y, y[:50]])) == [("copies", None, 50)]
    assert doubts(X.assign(f=1.8 * X.a + 32), y) == [("near copy", "a", 1)]
    assert doubts(X.assign(smokes=["yes.", *X.smokes[1:]]), y) == [("twins", "smokes", 1)]
    assert doubts(X, y.mask(y.index == 7, 100 * y)) == [("far", "y", 1)]
    labels = X.pop("smokes")
    assert doubts(X, labels.mask(y.index == 7, "yes.")) == [("twins", "smokes", 1)]
    assert doubts(X, labels.mask(y.index == 7, "yse")) == [("lone class", "smokes", 1)]


def test_a_slip_in_a_wide_table():
    X = pd.DataFrame(np.random.default_rng(0).gamma(2, size=(40, 3000))).add_prefix("g")
    X.loc[3, "g2500"] = 1e5
    assert doubts(X, None) == [("far", "g2500", 1)]


@pytest.mark.parametrize("estimator", [EvolutionaryRegressor, FeatureSelector])
def test_a_fit_names_the_cell_and_leaves_it(estimator):
    X, y = clean(60)
    X.loc[3, "a"] = 470
    with pytest.warns(DataWarning, match="Column 'a' has 470 in row 3") as caught:
        estimator(max_iter=1, n_jobs=1, random_state=0).fit(X, y)
    assert (len(caught), X.a[3]) == (1, 470)


@pytest.mark.parametrize("slip", [100, -1000, 1e6])
def test_the_default_fit_survives_a_mistyped_target(slip):
    rng = np.random.default_rng(3)
    X, new = rng.uniform(1, 5, (150, 3)), rng.uniform(1, 5, (500, 3))
    y = 3 * X[:, 0] - X[:, 1] + 9 + rng.normal(0, 0.3, 150)
    y[7] *= slip
    with pytest.warns(DataWarning, match="The target has .* in row 7"):
        model = EvolutionaryRegressor(max_iter=2, random_state=0).fit(X, y)
    assert model.loss_ == "huber"
    assert model.score(new, 3 * new[:, 0] - new[:, 1] + 9) > 0.9


def test_a_far_target_is_not_wild_beside_a_far_cell():
    X = np.random.default_rng(0).uniform(1, 5, (100, 2))
    X[4, 0] = 900
    y = 2 * X[:, 0] + X[:, 1]
    assert not mistyped_rows(y, X).any()
    y[9] *= 300
    assert np.flatnonzero(mistyped_rows(y, X)).tolist() == [9]


def test_a_target_in_another_order():
    X, y = clean()
    check_same_rows(X, y.set_axis(y.index + 1000))
    with pytest.raises(ValueError, match="another order, in 200 of 200 rows"):
        check_same_rows(X, y[::-1])


@pytest.mark.parametrize("estimator", [EvolutionaryRegressor, FeatureSelector])
@pytest.mark.parametrize("argument", ["y", "sample_weight", "groups"])
def test_a_fit_refuses_any_column_in_another_order(estimator, argument):
    X, y = clean()
    with pytest.raises(ValueError, match=f"{argument} has the index of X in another order"):
        estimator().fit(X, **{"y": y} | {argument: y[::-1]})


@pytest.mark.parametrize("seed", range(3))
def test_counts_with_a_wild_target_keep_their_loss(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 2, (300, 2))
    y = np.append(5000.0, rng.poisson(np.exp(X[1:, 0])))
    assert choose_loss(X, y, np.ones(300), is_outlier=mistyped_rows(y, X)).name == "poisson"


def predicted(rows, training=None):
    """a + 5 * (smokes = 'yes'), with `a` held within 0 to 6."""
    encoding = learn_one_hot(clean()[0] if training is None else training)
    inputs = Input(0, 0.0, 1.0, 0.0, 6.0), Input(3, 0.0, 1.0, 0.0, 1.0)
    terms = Term((0,), 0.0, 6.0, 0.5), Term((1,), 0.0, 1.0, 0.5)
    formula = Formula(inputs, terms, (Output(0.0, (1.0, 5.0), 0.0, 11.0),), has_near_guards=True)
    with Surprises(encoding, formula) as surprises:
        return np.vstack([surprises.predict(rows[:100]), surprises.predict(rows[100:])])


def test_one_warning_counts_every_surprise_over_all_blocks():
    rows = clean()[0]
    rows.loc[90:109, "a"], rows.loc[150:152, "smokes"] = np.nan, "yes."
    rows.loc[[0, 199], ["a", "smokes"]] = 50, "no"
    with pytest.warns(DataWarning) as caught:
        assert predicted(rows).max() < 11
    (message,) = (str(warning.message) for warning in caught)
    assert "Of 200 new rows: 'a' is empty in 20" in message
    assert "unseen labels in 3 ('yes.', which is not 'yes': taken as 'no')" in message
    assert "cut the result in 2 (beyond training in 'a'; as from 50 to 6)" in message


def test_an_unseen_label_cannot_break_the_warnings_line():
    rows = clean()[0]
    rows.loc[5, "smokes"] = "\x1b[2Jno\nyes"
    with pytest.warns(DataWarning, match="unseen labels in 1") as caught:
        predicted(rows)
    assert str(caught[0].message).isprintable()


def test_what_a_fresh_sample_has_anyway_gets_no_warning():
    rows = clean()[0].assign(b=np.nan, c=1e9)  # The formula reads neither.
    rows.loc[:1, "a"], rows.loc[2:40, "a"] = np.nan, 6.2
    predicted(rows)
    rows.loc[0, "a"] = 1e6
    with pytest.warns(DataWarning, match="cut the result in 1 "):
        predicted(rows)


def test_fractions_where_training_had_percentages():
    X = clean()[0]
    training = X.assign(a=(10 * X.a).map("{:.1f}%".format))
    with pytest.raises(ValueError, match="may be fractions"):
        predicted(X.assign(a=X.a / 10), training)
    assert predicted(X.assign(a="0.5%", smokes="no"), training)[0] == 0.5


def test_python_and_the_command_line_say_the_same(tmp_path, capsys):
    X, y = clean()
    model = EvolutionaryRegressor(max_iter=1, n_jobs=1, random_state=0).fit(X, y)
    model.predict(X)
    rows = X.assign(a=np.nan, smokes=X.smokes.str.title())
    with pytest.warns(DataWarning) as caught:
        model.predict(rows)
    save(model, tmp_path / "m.json")
    rows.to_csv(tmp_path / "t.csv", index=False)
    with warnings.catch_warnings(), pytest.raises(SystemExit):
        main(["predict", str(tmp_path / "m.json"), str(tmp_path / "t.csv")])
    assert [f"Warning: {w.message}\n" for w in caught] == [capsys.readouterr().err]


def test_predict_reads_only_the_formulas_columns_but_needs_them_all(tmp_path, capsys):
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (40, 3)), columns=list("abc"))
    model = EvolutionaryRegressor(fixed_features=["b"], max_iter=0).fit(X, 2 * X.b)
    save(model, tmp_path / "m.json")
    for text, wanted in {"c,B,a\nbroken,3,1\n2,4,\n": [6, 8], "b,a\n3,1\n": []}.items():
        (tmp_path / "t.csv").write_text(text)
        with warnings.catch_warnings(), pytest.raises(SystemExit):
            main(["predict", str(tmp_path / "m.json"), str(tmp_path / "t.csv")])
        out, error = capsys.readouterr()
        assert list(map(float, out.split()[1:])) == pytest.approx(wanted)
        assert ("lacks 'c'" in error) if not wanted else not error


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_target_near_the_largest_float_is_named_and_its_model_loads(tmp_path):
    X = np.random.default_rng(0).uniform(1, 5, (120, 3))
    y = X[:, 0] * X[:, 1] + 2 * X[:, 2] - 15
    with pytest.warns(DataWarning, match="larger unit"):
        model = EvolutionaryRegressor(max_iter=1, random_state=0).fit(X, y / abs(y).max() * 1.7e308)
    save(model, tmp_path / "m.json")
    assert model.expressions_
    assert load(tmp_path / "m.json").formula_ == model.formula_
