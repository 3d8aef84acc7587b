"""`assess` under a model's own loss, with weights and groups, and for the model that is held."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression, PoissonRegressor, Ridge
from sklearn.metrics import d2_tweedie_score, r2_score
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

from evofeatures import EvolutionaryRegressor, EvolutionarySurvival, FeatureSelector, assess
from evofeatures._evaluation.baselines import baseline_models
from evofeatures._evaluation.loss_models import BoostingModel, LinearModel
from evofeatures._evaluation.problem import Problem, Rows
from evofeatures._evaluation.terms import term_shapes
from evofeatures._losses.by_name import LossChoice
from tests.losses.subjects import CLAIMS, COST, HOUSEHOLD, LAPSES, POLICIES, QUICK, RISK, WEIGHTS, X

NUMBERS = X[["age", "power"]]


def test_counts_are_scored_by_their_deviance_beside_a_glm():
    result = assess(EvolutionaryRegressor(exposure="years", **QUICK), POLICIES, CLAIMS, 2)
    assert (result.loss, result.scoring) == ("poisson", "d2_poisson")
    assert result.baselines["Poisson GLM"] > result.baselines["histogram boosting"] > 0.2
    assert result.baselines["chance"] == pytest.approx(0, abs=0.05)
    for fold, rows in result.predictions.groupby("fold"):
        years = POLICIES.years.to_numpy()[rows.row]
        rates = rows.actual / years, rows.predicted / years
        expected = d2_tweedie_score(*rates, sample_weight=years, power=1)
        assert result.fold_scores.evolution[fold] == pytest.approx(expected)
    assert result.term_frequency.max() == 1


def test_survival_is_scored_by_concordance_beside_a_cox_model():
    result = assess(EvolutionarySurvival(**QUICK), X, LAPSES, 2)
    assert result.scoring == "concordance"
    assert min(result.test_score, result.baselines["Cox regression"]) > 0.64
    assert result.baselines["chance"] == 0.5
    assert result.predictions.event.sum() == LAPSES.event.sum()


def test_the_baselines_fit_the_loss():
    table, poisson = NUMBERS.to_numpy(float), LossChoice("poisson")
    oracle = PoissonRegressor(alpha=0, solver="newton-cholesky").fit(table, CLAIMS, WEIGHTS)
    ours = LinearModel(poisson).fit(table, CLAIMS.to_numpy(float), WEIGHTS)
    np.testing.assert_allclose(ours.predict(table), oracle.predict(table), rtol=0.1)
    quantile, trees = LossChoice("quantile", {"quantile": 0.8}), HistGradientBoostingRegressor()
    upper = BoostingModel(quantile, None, trees.set_params(random_state=0)).fit(
        table, COST.to_numpy()
    )
    assert np.mean(upper.predict(table) >= COST) == pytest.approx(0.8, abs=0.08)


@pytest.mark.parametrize(
    "loss",
    [
        LossChoice("gamma"),
        LossChoice("huber"),
        LossChoice("tweedie", {"power": 1.5}),
        LossChoice("quantile", {"quantile": 0.8}),
    ],
    ids=lambda loss: loss.name,
)
def test_every_loss_has_baselines_that_learn_a_number_and_a_category(loss):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(800), "kind": rng.choice(list("abc"), 800)})
    y = np.exp(table.x + (table.kind == "b")).to_numpy() * rng.gamma(100, 0.01, 800)
    problem, rows = Problem("regression", loss), Rows(table, y)
    train, test = rows.take(np.arange(600)), rows.take(np.arange(600, 800))
    for model in baseline_models(problem, train, False, None, None).values():
        assert problem.scorer(problem.own_scoring)(model.fit(*train[:2]), *test[:2]) > 0.6


def test_weights_reach_every_fit_and_score():
    folds = list(KFold(3).split(X))
    result = assess(Ridge(), NUMBERS, COST, folds, sample_weight=WEIGHTS, baselines=False)
    for (train, test), score in zip(folds, result.fold_scores.evolution, strict=True):
        model = Ridge().fit(NUMBERS.iloc[train], COST[train], WEIGHTS[train])
        predicted = model.predict(NUMBERS.iloc[test])
        assert score == pytest.approx(r2_score(COST[test], predicted, sample_weight=WEIGHTS[test]))


def test_a_selector_in_a_pipeline_gets_the_weights_and_groups(monkeypatch):
    seen, fit = [], FeatureSelector.fit

    def spy(self, X, y, sample_weight=None, groups=None):
        seen.append((len(sample_weight), len(set(groups))))
        return fit(self, X, y, sample_weight=sample_weight, groups=groups)

    monkeypatch.setattr(FeatureSelector, "fit", spy)
    pipeline = make_pipeline(FeatureSelector("sfs"), Ridge())
    result = assess(pipeline, NUMBERS, RISK, 2, HOUSEHOLD, sample_weight=WEIGHTS)
    assert set(seen) == {(200, 50)}
    assert "ridge" in result.baselines


def test_a_model_that_takes_no_weights_is_refused():
    class Unweighted(RegressorMixin, BaseEstimator):
        def fit(self, X, y): ...
        def predict(self, X): ...

    with pytest.raises(ValueError, match="takes no sample_weight"):
        assess(Unweighted(), NUMBERS, COST, sample_weight=WEIGHTS)


def test_own_baselines_are_used_and_one_that_fails_is_only_left_out():
    own = {"line": LinearRegression(), "glm": PoissonRegressor(solver="newton-cholesky")}
    with pytest.warns(UserWarning, match="'line' is left out"):
        result = assess(
            own["glm"], NUMBERS, CLAIMS, 2, scoring="neg_mean_poisson_deviance", baselines=own
        )
    assert list(result.baselines) == ["glm", "chance"]


def test_a_picked_formula_is_scored_at_its_size():
    model = EvolutionaryRegressor(**QUICK).fit(X, RISK)
    whole, small = (assess(m, X, RISK, 2, baselines=False) for m in (model, model.pick(1)))
    assert (whole.picked_size, small.picked_size) == (None, model.pick(1).model_size_)
    assert small.test_score < 0.9 < whole.test_score
    assert "picked size" in small.verdict


def test_selecting_on_all_rows_flatters_noise():
    noise, labels = np.random.default_rng(0).normal(size=(60, 1000)), np.arange(60) % 2
    result = assess(SelectKBest(k=10), noise, labels, baselines=False, selection_bias=True)
    assert result.test_score < 0.6 < 0.7 < result.biased_score
    assert result.selection_bias == result.biased_score - result.test_score
    assert "selection bias" in result.verdict


def test_a_term_keeps_its_shape_when_its_constants_change():
    def shapes(*terms):
        model = EvolutionaryRegressor(fixed_features=terms, max_iter=0).fit(X, COST)
        return set(term_shapes(model._formula, model._encoding))

    one = shapes("max(age - 30, 0)", "age*power")
    assert one == shapes("max(age - 45, 0)", "2*power*(age - 3)")
    assert one == {"max(age, #)", "age*power"}
