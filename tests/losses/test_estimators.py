"""What a user gets from a loss, an exposure and a survival target."""

import numpy as np
import pytest

from evofeatures import EvolutionaryRegressor, EvolutionarySurvival, load, save
from tests.losses.subjects import CLAIMS, COST, LAPSES, POLICIES, QUICK, RISK, WEIGHTS, X

pytestmark = pytest.mark.filterwarnings("ignore:.*range guards", "ignore:The target has 50")


def test_poisson_adds_up_to_the_total_and_is_proportional_to_the_exposure():
    model = EvolutionaryRegressor(exposure="years", **QUICK).fit(POLICIES, CLAIMS, WEIGHTS)
    predicted = model.predict(POLICIES)
    assert model.loss_ == "poisson"
    assert model.formula_.startswith("years*exp(")
    assert np.corrcoef(np.log(predicted / POLICIES.years), RISK)[0, 1] > 0.85
    assert WEIGHTS @ predicted == pytest.approx(WEIGHTS @ CLAIMS, rel=1e-6)
    scores = model.explain(POLICIES).sum(axis=1)
    np.testing.assert_allclose(POLICIES.years * np.exp(scores), predicted)
    longer = POLICIES.assign(years=POLICIES.years * 1000)
    np.testing.assert_allclose(model.predict(longer), 1000 * predicted, rtol=1e-12)


def test_auto_says_why_and_never_predicts_a_negative_price(tmp_path):
    save(EvolutionaryRegressor(**QUICK).fit(X, COST), tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    assert model.loss_ == "gamma"
    assert "variance grows" in model.loss_reason_
    assert "variance grows" in " ".join(model.summary().split())
    assert np.corrcoef(np.log(model.predict(X)), RISK)[0, 1] > 0.9
    assert model.predict(X.assign(age=1e6, power=-1e6)).min() > 0


def test_a_target_of_zero_or_more_gets_a_printed_floor_where_the_sum_would_pass_it():
    total = X.power + X.age + 5 * WEIGHTS
    target = np.maximum(total - total.quantile(0.04), 0)
    model = EvolutionaryRegressor(operators=["add"], **QUICK).fit(X, target)
    assert model.loss_ == "squared_error"
    assert model.formula_.startswith("max(")
    assert model.predict(X.assign(power=X.power.min(), age=X.age.min())).min() == 0


def test_a_named_method_takes_auto_for_squared_error():
    model = EvolutionaryRegressor("std-gp", population_size=10, **QUICK).fit(X, COST)
    assert (model.loss_, model.loss_reason_) == ("squared_error", "")


def test_a_quantile_covers_its_share():
    model = EvolutionaryRegressor(loss="quantile", quantile=0.9, **QUICK).fit(X, COST)
    is_covered = model.predict(X) >= COST
    assert is_covered.mean() == pytest.approx(0.9, abs=0.03)
    # A constant would cover every row of low risk, and too few of the others.
    by_half = is_covered.groupby(RISK.gt(RISK.median())).mean()
    np.testing.assert_allclose(by_half, 0.9, atol=0.06)


def test_huber_is_not_moved_by_mistyped_rows():
    spoilt = RISK.where(X.index % 20 > 0, 50)
    model = EvolutionaryRegressor(loss="huber", **QUICK).fit(X, spoilt)
    assert np.median(np.abs(model.predict(X) - RISK)) < 0.1


def test_survival_ranks_the_risks_and_its_curves_match_the_rows(tmp_path):
    save(EvolutionarySurvival(**QUICK).fit(X, LAPSES), tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    assert np.corrcoef(model.predict(X), RISK)[0, 1] > 0.9
    assert model.score(X, LAPSES) > 0.66
    curves = model.predict_survival(X, [0, 3, 10])
    assert (curves[:, 0] == 1).all()
    assert (np.diff(curves) < 0).all()
    truth = np.exp(-np.outer(np.exp(RISK), [0, 3, 10]) / 12)
    assert np.abs(curves - truth).mean() < 0.05


@pytest.mark.parametrize(
    ("params", "table", "y", "message"),
    [
        ({"loss": "poison"}, X, CLAIMS, "Did you mean 'poisson'"),
        ({"loss": "poisson"}, X, CLAIMS - 1, "0 or more, but .* rows are negative"),
        ({"loss": "poisson"}, X, 0 * CLAIMS, "every row is 0"),
        ({"loss": "gamma"}, X, CLAIMS, "needs a target above 0"),
        ({"loss": "tweedie", "power": 3}, X, CLAIMS, "power must lie"),
        ({"loss": "quantile", "quantile": 1}, X, COST, "quantile must lie"),
        ({"exposure": "yeras"}, POLICIES, CLAIMS, "Did you mean 'years'"),
        ({"exposure": "area"}, POLICIES, CLAIMS, "exposure must be a number"),
        ({"exposure": "years"}, POLICIES.assign(years=POLICIES.years - 1), CLAIMS, "above 0"),
        ({"method": "std-gp", "loss": "gamma"}, X, COST, "'std-gp' cannot honour the loss"),
        ({"method": "std-gp", "exposure": "years"}, POLICIES, COST, "cannot honour exposure"),
        ({"monotonic_cst": {"area": 1}}, X, COST, "'area' is a category with no order"),
        ({}, X, LAPSES, "use EvolutionarySurvival"),
    ],
)
def test_mistakes_are_named(params, table, y, message):
    with pytest.raises(ValueError, match=message):
        EvolutionaryRegressor(**params).fit(table, y)


def test_survival_needs_an_event():
    with pytest.raises(ValueError, match="no events"):
        EvolutionarySurvival().fit(X, LAPSES.assign(event=False))
