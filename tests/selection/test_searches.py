"""What tells the sequential, genetic and other searches from a generic one."""

import itertools

import numpy as np
import pytest

from evofeatures import FeatureSelector
from evofeatures._selection import refiners
from evofeatures._selection.searches import bees, rule_sets
from tests.selection.problems import (
    Driver,
    constant,
    copies_table,
    distance_to_alternating,
    selected,
    shifted,
)

# The best pair, (1, 2), excludes the best single column, 0.
LOSSES = {(0,): 0.4, (1,): 0.5, (2,): 0.5, (0, 1): 0.3, (1, 2): 0.1, (0, 1, 2): 0.2}


def from_table(mask):
    return LOSSES.get(tuple(np.flatnonzero(mask).tolist()), 0.6)


@pytest.mark.parametrize("method", ["sfs", "sbs"])
def test_sequential_path_is_nested(method):
    driver = Driver(method, distance_to_alternating, data=10)
    path = [set(np.flatnonzero(driver.run().current.mask)) for _ in range(5)]
    assert all(
        len(a ^ b) == 1 and (a < b) == (method == "sfs") for a, b in itertools.pairwise(path)
    )
    assert driver.run(9).finished


@pytest.mark.parametrize(("method", "best_pair"), [("sfs", 0.3), ("sffs", 0.1)])
def test_only_floating_finds_the_pair_without_the_best_single(method, best_pair):
    assert Driver(method, from_table, data=4, n_features=3).run(9).records[2] == best_pair


@pytest.mark.parametrize(("method", "best_triple"), [("sbs", 0.3), ("sbfs", 0.1)])
def test_backward_floating_mirrors_it(method, best_triple):
    assert (
        Driver(method, lambda mask: from_table(~mask), data=5, n_features=1).run(9).records[3]
        == best_triple
    )


@pytest.mark.parametrize("method", ["sfs", "sbs", "sffs", "sbfs", "de-wheel"])
def test_n_features_is_exact(method):
    selector = FeatureSelector(
        method, method_params={"n_features": 5}, fixed_features=[7], max_iter=20
    )
    assert len(selected(selector.fit(*shifted(shift=9)))) == 5
    with pytest.raises(ValueError, match="n_features must be from 2 to 4"):
        selector.set_params(max_features=4).fit(*shifted())


def test_backward_selection_refuses_wide_data_at_once():
    with pytest.raises(ValueError, match="Use 'sffs' or 'auto'"):
        FeatureSelector("sbs").fit(*shifted(n_columns=1001))


def test_ga_never_loses_its_best():
    driver = Driver("ga", distance_to_alternating, mutation_rate=0.3)
    best = [driver.run().losses.min() for _ in range(30)]
    assert best == sorted(best, reverse=True)
    assert best[-1] < best[0]


def test_ga_without_variation_makes_nothing_new():
    driver = Driver("ga", distance_to_alternating, mutation_rate=0, crossover_rate=0)
    driver.run(10)
    assert set(map(bytes, np.vstack(driver.batches))) == set(map(bytes, driver.batches[0]))


def test_markov_blanket_deletes_copies_and_spares_an_independent_column():
    turn, outcomes = Driver("mbega", constant, copies_table()).turn(), set()
    for _ in range(50):
        mask = np.arange(10) < 5
        refiners.delete_blanketed(mask, 1.5, turn)
        outcomes.add((mask[:4].sum(), mask[4]))
    assert outcomes == {(1, True), (4, False)}  # A copy was drawn, or the independent column.


def test_mbega_writes_its_refinement_back():
    driver = Driver("mbega", constant, copies_table(), mutation_rate=0, crossover_rate=0)
    smallest = driver.run().masks.sum(axis=1).min()
    assert driver.run(5).masks.sum(axis=1).min() < smallest


def test_pheromone_moves_to_the_best_ants_nodes():
    driver = Driver("aco", constant, data=10)
    driver.run().pheromone[:] = 2.0
    colony = driver.run()
    expected = np.where(colony.leader[:, None] == [False, True], 2.8, 1.6)
    np.testing.assert_allclose(colony.pheromone.reshape(-1, 2), expected)


@pytest.mark.parametrize("method", ["aco", "abc", "ga", "de", "bpso"])
def test_a_search_beats_as_many_random_subsets(method):
    driver = Driver(method, distance_to_alternating, data=60, population=20)
    driver.run(40)
    seen = np.vstack(driver.batches)[:800]
    random = np.random.default_rng(0).random(seen.shape) < 0.5
    lowest = [min(map(distance_to_alternating, masks)) for masks in (seen, random)]
    assert lowest[0] < lowest[1] - 0.05


@pytest.mark.parametrize(("alpha", "same"), [(0, True), (1, False)])
def test_ants_ignore_history_when_alpha_is_zero(alpha, same):
    drivers = [Driver("aco", loss, alpha=alpha) for loss in (np.mean, distance_to_alternating)]
    for driver in drivers:
        driver.run(6)
    assert np.array_equal(drivers[0].batches, drivers[1].batches) == same


def test_no_de_slot_worsens():
    driver = Driver("de", distance_to_alternating)
    changes = np.diff([driver.run().losses.copy() for _ in range(20)], axis=0)
    assert changes.min() < 0 == changes.max()


def test_wheels_keep_the_size_and_are_reshuffled():
    driver = Driver("de-wheel", constant, n_features=4)
    first_wheel = driver.run().deck[::4]
    driver.run(20)
    masks = np.vstack(driver.batches)
    assert (masks.sum(axis=1) == 4).all()
    assert np.vstack(driver.batches[:6])[:, first_wheel].sum(axis=1).max() == 1
    assert masks[:, first_wheel].sum(axis=1).max() > 1


def test_a_bees_mutant_is_as_near_the_wanted_distance_as_any_mask():
    rng = np.random.default_rng(0)
    every_mask = np.array(list(itertools.product([False, True], repeat=8)))
    for base, best in rng.choice(every_mask[1:], (50, 2)):
        wanted = rng.random()
        found = bees.jaccard_distance(bees.mutant(base, wanted, best, rng), base)
        nearest = np.abs(bees.jaccard_distance(every_mask, base) - wanted).min()
        assert abs(found - wanted) == pytest.approx(nearest)


def test_a_plateau_sends_out_a_scout_in_each_iteration():
    driver = Driver("abc", constant, limit=1)
    before = driver.run().sources.copy()
    assert (driver.run().sources != before).any(axis=1).sum() == 1


def test_lcs_ranks_the_multiplexers_address_first_and_noise_last():
    X = np.random.default_rng(0).integers(2, size=(600, 10))
    y = X[np.arange(600), 2 + 2 * X[:, 0] + X[:, 1]]
    order = np.argsort(
        -FeatureSelector("lcs", max_iter=60, population_size=400, random_state=0).fit(X, y).scores_
    )
    assert (set(order[:2]), set(order[6:])) == ({0, 1}, {6, 7, 8, 9})


def test_a_rule_set_is_a_decision_list_that_reads_only_selected_features():
    rng = np.random.default_rng(0)
    window = rule_sets.Window(rng.random((6, 50)), rng.integers(3, size=50), np.full(50, 0.02))
    for _ in range(30):
        rules, features = np.zeros(4, rule_sets.RULE), rng.random(6) < 0.6
        rules["features"], rules["label"] = rng.integers(-1, 6, (4, 4)), rng.integers(3, size=4)
        rules["cuts"], rules["above"] = rng.random((4, 4)), rng.random((4, 4)) < 0.5

        def label(row, rules=rules, features=features):
            for used, cuts, sides, own in rules.tolist():
                tests = [
                    (row[f] > cut) == above
                    for f, cut, above in zip(used, cuts, sides, strict=True)
                    if f >= 0 and features[f]
                ]
                if tests and all(tests):
                    return own
            return -1

        expected = np.array([label(row) for row in window.columns.T])
        expected[expected < 0] = np.bincount(window.labels[expected < 0], minlength=1).argmax()
        met = rule_sets.conditions_met(rules, window.columns)
        live = rule_sets.live_conditions(rules, features)
        wrong = rule_sets.misclassified(rules, met, live, window)
        np.testing.assert_array_equal(wrong, expected != window.labels)


def test_pittsburgh_rule_sets_find_a_disjunction_and_drop_its_decoy():
    X = np.random.default_rng(0).integers(2, size=(200, 12))
    y = X[:, 0] & X[:, 1] | X[:, 2] & X[:, 3]
    X[:, 4] = y ^ (np.arange(200) % 4 == 0)
    selector = FeatureSelector("lcs-pittsburgh", max_iter=40, random_state=0).fit(X, y)
    assert selector.get_support(indices=True).tolist() == [0, 1, 2, 3]
