"""Contributions add up to the score, and reasons are the columns that decide."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from evofeatures import EvolutionaryClassifier, EvolutionaryRegressor, save
from evofeatures._cli.main import main
from tests.model.subjects import fitted, policies, rating

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # Of guards that cut.


def test_contributions_are_the_printed_terms_and_add_up_to_the_score():
    model, X = fitted(*rating()), policies(60, seed=1).set_axis(range(100, 160))
    parts = model.explain(X)
    assert parts.index.equals(X.index)
    assert_allclose(X.years * np.exp(parts.sum(axis=1)), model.predict(X), rtol=1e-12)
    effects = {"north": 0.25, "O'ahu (west)": 0.25, "south": 0.1}
    assert_allclose(parts["effect(region)"], X.region.map(effects).fillna(-0.5))
    assert_allclose(parts["missing(age)"], -0.3 * X.age.isna())
    unguarded = parts.drop(columns="guard").sum(axis=1)
    assert_allclose(parts["guard"], unguarded.clip(-2.7, -1) - unguarded, atol=1e-12)
    assert parts["guard"].abs().max() > 0.01


def test_reasons_for_a_number_are_the_furthest_from_the_training_mean():
    model, X = fitted(*rating()), policies()
    result = model.explain(X, reasons=2)
    gaps = result.iloc[:, 1:5] - result.iloc[:, 1:5].mean()
    gaps.columns = ["region", "age and smoker", "age and sold", "age"]
    side = np.sign(gaps.sum(axis=1))
    pushes = gaps.mul(side, axis=0)
    assert result["reason_1"].tolist() == pushes.idxmax(axis=1).tolist()
    assert_allclose(result["reason_1_effect"], side * pushes.max(axis=1))
    assert (result["reason_2"].notna() == ((pushes > 0).sum(axis=1) > 1)).all()


@pytest.fixture(scope="module", params=[2, 3])
def graded(request):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 2)), columns=["income", "debt"])
    grade = pd.qcut(X.income - X.debt + rng.normal(0, 0.7, 300), request.param, labels=False)
    y = np.array(["low", "mid", "top"])[grade]
    return X, EvolutionaryClassifier(max_iter=1, random_state=0).fit(X, y)


def test_contributions_give_the_probabilities_of_classes(graded):
    X, model = graded
    parts = model.explain(X)
    assert set(model.predict(X)) == set(model.classes_)
    if len(model.classes_) == 2:
        scores = np.c_[np.zeros(len(X)), parts.sum(axis=1)]
    else:
        scores = np.transpose([parts[label].sum(axis=1) for label in model.classes_])
    assert_allclose(softmax(scores, axis=1), model.predict_proba(X), rtol=1e-9)


def test_the_command_gives_the_decision_with_its_reasons(graded, tmp_path, capsys):
    _, model = graded
    rows = pd.DataFrame({"case": ["007", "008"], "income": [-2.0, 0.0], "debt": [0.0, 2.0]})
    rows.to_csv(tmp_path / "new.csv", index=False)
    save(model, tmp_path / "model.json")
    files = [str(tmp_path / name) for name in ("model.json", "new.csv")]
    with pytest.raises(SystemExit):
        main(["explain", *files, "--reasons", "1", "--keep", "case"])
    result = pd.read_csv(io.StringIO(capsys.readouterr().out), dtype={"case": str})
    assert result[["case", "prediction", "reason_1"]].to_numpy().tolist() == [
        ["007", "low", "income"],
        ["008", "low", "debt"],
    ]
    assert_allclose(result["probability"], model.predict_proba(rows.iloc[:, 1:])[:, 0])


def test_a_term_does_not_take_the_name_of_another_column():
    X = pd.DataFrame(np.random.default_rng(0).random((50, 2)), columns=["guard", "reason_1"])
    model = EvolutionaryRegressor(fixed_features=list(X), max_iter=0).fit(X, X @ [1, 2])
    assert {"`guard`", "`reason_1`", "guard", "reason_1"} < set(model.explain(X, reasons=1))


@pytest.mark.parametrize("reasons", [-1, 1.5, "3"])
def test_a_bad_number_of_reasons_is_refused(reasons):
    with pytest.raises(ValueError, match="reasons must be an integer"):
        fitted(*rating()).explain(policies(), reasons=reasons)
