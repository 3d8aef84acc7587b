import numpy as np
import pytest

from evofeatures._core.threads import Threads
from evofeatures._gp.multi_tree.evolution import Evolution, make_dataset
from evofeatures._gp.multi_tree.plan import Shape, make_plan
from evofeatures._gp.multi_tree.recipes import PAPER_OPERATORS, RECIPES, MapElitesSettings
from evofeatures._model.head import fit_head
from evofeatures._model.sample import make_sample
from evofeatures._model.scaling import standard_inputs
from evofeatures._search.loop import Budget
from tests.trees.oracles import naive_height, naive_value

FEATURES = np.random.default_rng(0).uniform(-2, 2, (150, 4))
TARGET = np.sin(2 * FEATURES[:, 0] * FEATURES[:, 1]) + FEATURES[:, 2] ** 2
WEIGHTS = np.ones(150)
SAMPLE = make_sample(standard_inputs(FEATURES, WEIGHTS, 0), FEATURES, TARGET, WEIGHTS)


def start(settings, sequential=False, size=40, max_size=None):
    plan = make_plan(settings, sequential, Shape(size, 6, PAPER_OPERATORS, max_size), np.ones(5))
    evolution = Evolution(plan, make_dataset(SAMPLE, settings.penalties), 0, Threads(), Budget())
    evolution.step()
    return evolution


def genotypes(evolution):
    return [frozenset(evolution.expressions(i)) for i in range(len(evolution.population.trees))]


@pytest.mark.parametrize("max_size", [None, 32])
@pytest.mark.parametrize("name", RECIPES)
def test_every_score_belongs_to_its_individual_and_the_best_never_worsens(name, max_size):
    evolution = start(RECIPES[name].defaults, RECIPES[name].mode == "sequential", 41, max_size)
    best = [evolution.step()["best_fitness"] for _ in range(10)]
    assert best == sorted(best, reverse=True)
    for individual, fitness in enumerate(evolution.population.fitness):
        trees = evolution.expressions(individual)
        values = np.array([naive_value(tree, SAMPLE.columns[:, :150]) for tree in trees])
        heads = [fit_head(values, SAMPLE.target, WEIGHTS, [penalty]) for penalty in (0.1, 1, 10)]
        least = min(head.error for head in heads)
        assert fitness == pytest.approx(least, rel=1e-3)
        importance = evolution.population.importance[individual]
        assert any(  # Float32 cannot choose between two penalties that nearly tie.
            np.allclose(importance, np.abs(head.slopes) * head.spreads, rtol=0, atol=1e-3)
            for head in heads
            if head.error <= least * (1 + 1e-4)
        )


@pytest.mark.parametrize("sequential", [False, True])
def test_only_sequential_mode_edits_the_trees_of_a_macro_child(sequential):
    evolution = start(MapElitesSettings(macro_rate=1.0), sequential)
    before = frozenset().union(*genotypes(evolution))
    record = evolution.step()
    assert (frozenset().union(*genotypes(evolution)) <= before) != sequential
    assert np.isnan(record["micro_success"])


def test_macro_crossover_succeeds_far_more_often_than_micro_variation():
    evolution = start(MapElitesSettings(), size=100)
    records = [evolution.step() for _ in range(30)][10:]
    macro, micro = (
        np.mean([r[key] for r in records]) for key in ("macro_success", "micro_success")
    )
    assert macro > 2 * micro > 0


def test_a_genotype_already_evaluated_is_bred_again():
    evolution = start(MapElitesSettings(macro_rate=0, crossover_rate=0, mutation_rate=0.15))
    before = genotypes(evolution)
    evolution.step()  # Without that rule, four children in ten would be unchanged parents.
    assert sum(child in before for child in genotypes(evolution)[1:]) <= 2


def test_the_depth_limit_holds():
    evolution = start(MapElitesSettings(max_depth=3))
    for _ in range(15):
        evolution.step()
    assert max(map(naive_height, frozenset().union(*genotypes(evolution)))) == 3
