"""The table of selection methods. The estimator, the CLI, the docs and the tests all read it.

A row joins a search from `searches/` to an objective from `objectives/`, whose defaults are in
`objectives/plans.py`. Searches share `orders.py`, `decoders.py` and `refiners.py`.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from evofeatures._core.methods import MethodInfo
from evofeatures._selection.auto.plan import criterion_plan
from evofeatures._selection.auto.search import AutoSelection
from evofeatures._selection.auto.shortlist import AutoSelectionSettings, make_shortlist
from evofeatures._selection.objectives import plans
from evofeatures._selection.searches import (
    ants,
    bees,
    differential,
    genetic,
    pareto_genetic,
    pareto_swarm,
    ranking,
    rule_sets,
    rules,
    sequential,
    swarm,
    trees,
    wide_swarm,
)
from evofeatures._selection.searches.base import SearchSettings, SubsetSearch

_UNTIL_DONE = 10_000


@dataclass(frozen=True)
class SelectionMethod:
    """A named method: its search, its default settings and budget, and how it scores subsets."""

    name: str
    search: Callable[..., SubsetSearch]
    defaults: SearchSettings
    reference: str
    summary: str
    plan: Callable[..., plans.ObjectivePlan] = plans.usual
    population: int | None = 30  # None: one per 20 units, from 30 to 300.
    max_iter: int = 100
    tasks: tuple[str, ...] = ("classification", "regression")
    screen: Callable[..., Any] | None = None  # Narrows the job before the search.

    def population_for(self, n_units: int) -> int:
        return self.population or min(max(n_units // 20, 30), 300)


def own_method(template: SubsetSearch) -> SelectionMethod:
    """A user's search, with the objective and the budget that `ga` and `pso` have."""

    def search(settings: SearchSettings, population: int) -> SubsetSearch:
        own = copy.deepcopy(template)
        own.settings, own.population = settings, population
        return own

    return SelectionMethod(type(template).__name__, search, SearchSettings(), "", "")


def _sequential(name: str, forward: bool, floating: bool, summary: str) -> SelectionMethod:
    return SelectionMethod(
        name,
        partial(sequential.Sequential, forward=forward, floating=floating),
        sequential.SequentialSettings(patience=3 if floating else 1),
        "Pudil, Novovicova and Kittler 1994"
        if floating
        else "Whitney 1971"
        if forward
        else "Marill and Green 1963",
        summary,
        population=1,
        max_iter=_UNTIL_DONE,
    )


_TABLE = (
    SelectionMethod(
        "auto",
        AutoSelection,
        AutoSelectionSettings(),
        "evofeatures",
        "A marker panel or backward elimination, which evolution must beat on held-out rows",
        tasks=("classification", "regression", "survival"),
        plan=criterion_plan,
        screen=make_shortlist,
    ),
    SelectionMethod(
        "relief",
        ranking.Relief,
        ranking.ReliefSettings(n_neighbors=1),
        "Kira and Rendell 1992",
        "Weighs columns by each row's nearest hit and miss",
        plan=plans.on_a_sample,
        population=1,
        max_iter=1,
    ),
    SelectionMethod(
        "relieff",
        ranking.Relief,
        ranking.ReliefSettings(),
        "Kononenko 1994",
        "Weighs columns by the ten nearest rows of each class",
        plan=plans.on_a_sample,
        population=1,
        max_iter=1,
    ),
    SelectionMethod(
        "focus",
        sequential.Focus,
        sequential.FocusSettings(),
        "Almuallim and Dietterich 1991",
        "Finds the smallest consistent subset by exhaustive search",
        plan=plans.consistency,
        population=1,
        max_iter=_UNTIL_DONE,
    ),
    _sequential("sfs", True, False, "Adds the best column at each step"),
    _sequential("sbs", False, False, "Removes the worst column at each step"),
    _sequential("sffs", True, True, "Forward selection that backtracks"),
    _sequential("sbfs", False, True, "Backward selection that backtracks"),
    SelectionMethod(
        "ga",
        genetic.Genetic,
        genetic.GeneticSettings(),
        "Leardi, Boggia and Terrile 1992",
        "Genetic algorithm on bit strings",
    ),
    SelectionMethod(
        "mbega",
        genetic.Memetic,
        genetic.MemeticSettings(),
        "Zhu, Ong and Dash 2007",
        "Genetic algorithm with Markov-blanket local search",
        population=50,
    ),
    SelectionMethod(
        "pso",
        swarm.ContinuousSwarm,
        swarm.ContinuousSettings(),
        "Kennedy and Eberhart 1995",
        "Continuous particle swarm, decoded by a threshold",
    ),
    SelectionMethod(
        "bpso",
        swarm.BinarySwarm,
        swarm.VelocitySettings(),
        "Kennedy and Eberhart 1997",
        "Binary particle swarm",
    ),
    SelectionMethod(
        "pso-inipg",
        swarm.ContinuousSwarm,
        swarm.ContinuousSettings(start="mixed", update="error-then-size"),
        "Xue, Zhang and Browne 2014",
        "Swarm with small and large starts and size-aware bests",
    ),
    SelectionMethod(
        "pso-be",
        swarm.EliminatingSwarm,
        swarm.EliminationSettings(),
        "Nguyen, Xue, Liu and Zhang 2014",
        "Swarm with backward elimination on its best subset",
    ),
    SelectionMethod(
        "pbpso",
        swarm.FlippingSwarm,
        swarm.FlipSettings(),
        "Xue, Nguyen and Zhang 2014",
        "Binary swarm that flips bits by probability, with no velocity",
    ),
    SelectionMethod(
        "pso-cluster",
        swarm.ClusterSwarm,
        swarm.ClusterSettings(),
        "Lane, Xue, Liu and Zhang 2013",
        "Swarm that takes one column from each cluster of similar ones",
    ),
    SelectionMethod(
        "gpso",
        swarm.ClusterSwarm,
        swarm.ClusterSettings(pick="gaussian"),
        "Lane, Xue, Liu and Zhang 2014",
        "Swarm that takes a few columns from each cluster",
    ),
    SelectionMethod(
        "pso-dfs",
        wide_swarm.CuttingSwarm,
        wide_swarm.CutSettings(),
        "Tran, Xue and Zhang 2016",
        "Bare-bones swarm that selects columns and a cut point for each",
        plan=plans.binarised,
        population=None,
        max_iter=70,
    ),
    SelectionMethod(
        "pso-lsrg",
        wide_swarm.ResettingSwarm,
        wide_swarm.ResetSettings(),
        "Tran, Xue and Zhang 2016",
        "Swarm with random local search, and a reset when it stalls",
        plan=plans.nearest_row,
        population=None,
        max_iter=70,
    ),
    SelectionMethod(
        "pso-lssu",
        wide_swarm.UncertaintySwarm,
        wide_swarm.UncertaintySettings(),
        "Tran, Zhang and Xue 2016",
        "Swarm with local search by symmetrical uncertainty",
        plan=plans.nearest_row_and_margin,
        population=None,
        max_iter=70,
    ),
    SelectionMethod(
        "nspsofs",
        pareto_swarm.SortingSwarm,
        pareto_swarm.SortingSettings(),
        "Xue, Zhang and Browne 2013",
        "Multi-objective swarm with non-dominated sorting",
    ),
    SelectionMethod(
        "cmdpsofs",
        pareto_swarm.CrowdingSwarm,
        pareto_swarm.CrowdingSettings(),
        "Xue, Zhang and Browne 2013",
        "Multi-objective swarm with crowding, mutation and dominance",
    ),
    SelectionMethod(
        "nsga2",
        pareto_genetic.Nsga2,
        pareto_genetic.BreedingSettings(),
        "Deb, Pratap, Agarwal and Meyarivan 2002",
        "Multi-objective genetic algorithm with non-dominated sorting",
    ),
    SelectionMethod(
        "spea2",
        pareto_genetic.Spea2,
        pareto_genetic.BreedingSettings(),
        "Zitzler, Laumanns and Thiele 2001",
        "Multi-objective genetic algorithm with strength and density",
    ),
    SelectionMethod(
        "paes",
        pareto_genetic.Paes,
        pareto_genetic.GridSettings(),
        "Knowles and Corne 2000",
        "Multi-objective (1+1) strategy with a grid archive",
    ),
    SelectionMethod(
        "aco",
        ants.AntColony,
        ants.AntSettings(),
        "Kashef and Nezamabadi-pour 2014",
        "Binary ant colony, guided by relevance",
    ),
    SelectionMethod(
        "de",
        differential.Differential,
        differential.DifferentialSettings(),
        "Storn and Price 1997",
        "Differential evolution, decoded by a threshold",
    ),
    SelectionMethod(
        "de-wheel",
        differential.WheelDifferential,
        differential.WheelSettings(),
        "Al-Ani, Alsukker and Khushaba 2013",
        "Differential evolution of a subset of fixed size",
    ),
    SelectionMethod(
        "abc",
        bees.BeeColony,
        bees.BeeSettings(),
        "Hancer, Xue, Karaboga and Zhang 2015",
        "Binary artificial bee colony that moves by Jaccard's distance",
    ),
    SelectionMethod(
        "lcs",
        rules.RuleLearner,
        rules.RuleSettings(),
        "Urbanowicz and Browne 2017",
        "Michigan-style classifier system; keeps the columns that its rules use most",
        population=1000,
        tasks=("classification",),
    ),
    SelectionMethod(
        "lcs-pittsburgh",
        rule_sets.Coevolution,
        rule_sets.CoevolutionSettings(),
        "Wen and Xu 2011",
        "Pittsburgh-style classifier system whose rule sets evolve beside memetic subsets",
        plan=plans.on_a_sample,
        population=50,
        tasks=("classification",),
    ),
    SelectionMethod(
        "gp",
        trees.Embedded,
        trees.EmbeddedSettings(),
        "Zhang and Xue 2016, GECCO tutorial",
        "Evolves a tree that classifies, and keeps the columns at its leaves",
        plan=plans.on_a_sample,
        population=500,
        max_iter=50,
        tasks=("classification",),
    ),
    SelectionMethod(
        "gp-rank",
        trees.TreeRanking,
        trees.RankSettings(),
        "Ahmed, Zhang and Peng 2014",
        "Ranks biomarkers by how often the best trees of many runs use them",
        plan=plans.on_a_sample,
        population=500,
        max_iter=30,
        tasks=("classification",),
    ),
)
RECIPES = {recipe.name: recipe for recipe in _TABLE}
METHODS: tuple[MethodInfo, ...] = tuple(
    MethodInfo(recipe.name, "FeatureSelector", recipe.tasks, recipe.reference, recipe.summary)
    for recipe in _TABLE
)
