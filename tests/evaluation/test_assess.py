import math
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.datasets import make_classification
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import evofeatures
from evofeatures import assess
from evofeatures._evaluation import uncertainty
from evofeatures._evaluation.outer_folds import OuterFolds, codes
from tests.evaluation.subjects import Probe, linear_sets, raw_table

X, Y = linear_sets(1)["set0"]


def small_regressor():
    return evofeatures.EvolutionaryRegressor(
        "mapmx-p", n_components=3, population_size=60, max_iter=12, random_state=0
    )


def test_scores_equal_cross_val_score_on_the_same_folds():
    folds = KFold(4, shuffle=True, random_state=1)
    result = assess(KNeighborsRegressor(), X, Y, cv=folds.split(X))
    ours = cross_val_score(KNeighborsRegressor(), X, Y, cv=folds)
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 4, 15)))
    assert result.test_score == pytest.approx(ours.mean())
    assert result.baselines["ridge"] == pytest.approx(cross_val_score(ridge, X, Y, cv=folds).mean())
    margin = stats.t.ppf(0.975, 3) * ours.std(ddof=1) * math.sqrt(1 / 4 + 1 / 3)
    assert result.interval == pytest.approx((ours.mean() - margin, min(ours.mean() + margin, 1)))
    assert sorted(result.predictions.row) == list(range(60))


def test_a_selector_is_refitted_in_each_fold_and_compared_with_its_own_learner():
    data, labels = make_classification(80, 12, random_state=0)
    folds, knn = KFold(4), KNeighborsClassifier(3)
    result = assess(SelectKBest(k=2), data, labels, folds, learner=knn)
    nested = cross_val_score(make_pipeline(SelectKBest(k=2), knn), data, labels, cv=folds).mean()
    assert [result.test_score, result.baselines["SelectKBest"]] == pytest.approx([nested, nested])
    everything = cross_val_score(knn, data, labels, cv=folds).mean()
    assert result.baselines["all columns"] == pytest.approx(everything)
    masks = [SelectKBest(k=2).fit(data[t], labels[t]).get_support() for t, _ in folds.split(data)]
    assert list(result.selection_frequency) == list(np.mean(masks, axis=0))
    assert "SelectKBest" in result.verdict.partition("no better than")[2]


def test_on_wide_noise_the_search_looks_good_and_the_verdict_is_chance():
    noise, labels = np.random.default_rng(0).normal(size=(60, 2000)), np.arange(60) % 2
    selector = evofeatures.FeatureSelector("ga", max_features=10, max_iter=30, random_state=0)
    result = assess(selector, noise, labels, n_repeats=2, baselines=False)
    assert result.search_score > 0.75
    assert result.test_score == pytest.approx(0.5, abs=0.13)
    assert result.optimism == pytest.approx(result.search_score - result.test_score)
    assert result.stability < 0.2
    assert result.verdict.startswith("Evolution is no better than chance")


def test_a_formula_on_a_raw_table_beats_ridge_and_names_its_columns():
    table, y = raw_table()
    y[3] = np.nan
    model = small_regressor()
    with pytest.warns(UserWarning, match="Left out 1 of"):
        result = assess(model, table, y)
    assert result.comparison.outcome["ridge"] == "better"
    assert result.selection_frequency[["a", "b", "id"]].tolist() == [1, 1, 0]
    assert 3 not in set(result.predictions.row)
    assert list(result.predictions.actual) == list(y[result.predictions.row])
    assert not hasattr(model, "n_iter_")
    assert model.get_params() == small_regressor().get_params()


def test_a_selector_keeps_its_task_scoring_and_the_types_of_its_columns():
    random = np.random.default_rng(0)
    codes_as_categories = pd.Categorical(random.integers(4, size=120))
    table = pd.DataFrame({"batch": codes_as_categories, "noise": random.normal(size=120)})
    grade = np.array([1, 5, 0, 3])[codes_as_categories]  # Few whole numbers, as classes have.
    selector = evofeatures.FeatureSelector(
        "sfs", estimator=Ridge(1e-6), scoring="neg_mean_absolute_error"
    )
    result = assess(selector, table, grade, 3, baselines=False)
    assert (result.task, result.scoring) == ("regression", "neg_mean_absolute_error")
    assert (result.test_score, result.optimism) == pytest.approx((0, 0), abs=1e-3)
    by_filter = evofeatures.FeatureSelector("sfs", objective="mutual_information")
    assert math.isnan(assess(by_filter, table, grade, 3, baselines=False).optimism)


def test_the_verdict_admits_that_a_line_needs_no_evolution():
    result = assess(small_regressor(), X, Y)
    assert result.comparison.outcome["ridge"] != "better"
    assert "than ridge" in str(result)


def test_processes_give_the_same_result_and_seeds_differ_by_fold():
    here = assess(Probe(), X, Y, baselines=False, n_permutations=2)
    there = assess(Probe(), X, Y, baselines=False, n_permutations=2, n_jobs=1)
    pd.testing.assert_frame_equal(here.fold_scores, there.fold_scores)
    same_split = [(np.arange(40), np.arange(40, 60))] * 2
    assert assess(Probe(), X, Y, same_split, baselines=False).fold_scores.evolution.nunique() == 2


def test_groups_stop_a_model_from_recognising_patients():
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(30), 4)
    data = random.normal(size=(30, 5))[patient] + random.normal(0, 0.01, (120, 5))
    labels, model = patient % 2, KNeighborsClassifier(1)
    assert assess(model, data, labels, baselines=False, auto_folds=False).test_score > 0.95
    names = pd.Series(patient).map("p{}".format)
    result = assess(model, data, labels, groups=names, baselines=False)
    assert result.test_score < 0.7
    assert result.predictions.groupby(patient[result.predictions.row]).fold.nunique().max() == 1


def test_time_order_trains_on_the_past_and_keeps_a_day_whole():
    days = pd.Series(pd.date_range("2023-12-20", periods=30).repeat(2)).sample(
        frac=1, random_state=0
    )
    time = codes("time", days.dt.strftime("%d/%m/%Y"), np.arange(60), 60)
    for train, test in OuterFolds(4, 1, None, time, False, 0).split(X, Y):
        assert days.iloc[train].max() < days.iloc[test].min()
    assert len(assess(Ridge(), X, Y, 4, time=days, baselines=False).fold_scores) == 4


def test_permutation_p_values():
    assert assess(Ridge(), X, Y, 3, baselines=False, n_permutations=19).p_value == 0.05
    unrelated = np.random.default_rng(5).normal(size=60)
    assert assess(Ridge(), X, unrelated, 3, baselines=False, n_permutations=19).p_value > 0.1


def test_shuffles_keep_the_structure_of_groups():
    groups, random = np.tile(np.arange(10), 4), np.random.default_rng(0)
    outer = OuterFolds(5, 1, groups, None, False, 0)
    per_group = (groups % 2)[outer.permutation(groups % 2, random)]
    assert (per_group != groups % 2).any()
    assert (per_group == per_group[groups]).all()
    per_row = outer.permutation(np.arange(40), random)
    assert sorted(per_row) == list(range(40))
    assert (groups[per_row] != groups).any()
    assert (groups[per_row] == groups[per_row][groups]).all()


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(2, 8), st.integers(3, 30), st.data())
def test_stability_equals_kunchevas_index_for_subsets_of_one_size(n_folds, width, data):
    k = data.draw(st.integers(1, width - 1))
    subsets = [set(data.draw(st.permutations(range(width)))[:k]) for _ in range(n_folds)]
    overlaps = [len(a & b) for i, a in enumerate(subsets) for b in subsets[:i]]
    kuncheva = (np.mean(overlaps) * width - k * k) / (k * (width - k))
    masks = np.array([[column in subset for column in range(width)] for subset in subsets])
    assert uncertainty.nogueira_stability(masks) == pytest.approx(kuncheva, abs=1e-9)


def test_perfect_folds_do_not_claim_certainty():
    labels = np.arange(30) % 2
    result = assess(LogisticRegression(), labels[:, None] * 9.0, labels, baselines=False)
    assert result.test_score == 1
    assert result.interval == pytest.approx((30 / (30 + 1.96**2), 1), abs=1e-4)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_units_of_the_table_do_not_matter(scale):
    plain, scaled = (assess(small_regressor(), X * s, Y * s, 2) for s in (1, scale))
    assert plain.test_score > 0.5
    assert scaled.baselines == pytest.approx(plain.baselines, abs=0.02)
    assert scaled.test_score == pytest.approx(plain.test_score, abs=0.05)


def test_ctrl_c_in_a_fold_gives_no_assessment():
    class Interrupted(Probe):
        def fit(self, X, y):
            self.stop_reason_ = "interrupted"
            return self

    with pytest.raises(KeyboardInterrupt):
        assess(Interrupted(), X, Y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cv": LeaveOneOut()}, "undefined on fold 1"),
        ({"cv": iter([])}, "no splits"),
        ({"cv": [([0, 1, 2], [2, 3])]}, "also trains on"),
        ({"cv": "five"}, "number of folds"),
        ({"cv": KFold(), "n_repeats": 2}, "number of folds"),
        ({"groups": [1, 2]}, "each of the 60 rows"),
        ({"groups": [None, *range(59)]}, "no value in row 1"),
        ({"time": ["soon", "later"] * 30}, "numbers or dates"),
        ({"scoring": "rmse"}, "rmse"),
        ({"n_permutations": -1}, "n_permutations"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ValueError, match=message), warnings.catch_warnings(action="ignore"):
        assess(Ridge(), X, Y, baselines=False, **arguments)
