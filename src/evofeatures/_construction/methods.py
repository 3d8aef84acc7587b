"""The one table of formula methods. To add a method, add its row."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from evofeatures._additive.settings import AdditiveSettings, AutoSettings
from evofeatures._construction.auto import run_auto
from evofeatures._construction.features.for_learner import run_for_learner
from evofeatures._construction.features.for_linear import run_for_linear
from evofeatures._construction.features.learner import Learner
from evofeatures._core.methods import MethodInfo
from evofeatures._core.settings import Settings, unknown_name
from evofeatures._gp.multi_tree import recipes as multi_tree
from evofeatures._gp.multi_tree.published import construct_published, run_published
from evofeatures._gp.single_tree import construct
from evofeatures._gp.single_tree import settings as single_tree
from evofeatures._gp.single_tree.classify import run_tree_classifier
from evofeatures._laws.method import run_law
from evofeatures._laws.settings import LawSettings
from evofeatures._search.job import FormulaJob, FormulaResult

# The arguments that describe a problem beyond its table, and that a method may be unable to honour.
STEERING = ("loss", "exposure", "monotonic_cst", "fixed_features", "groups")


class ClassWeights(NamedTuple):
    by_class: np.ndarray
    is_balanced: bool  # Whether the user asked for "balanced".


class FormulaMethod(NamedTuple):
    """A method, whose `run(job, settings, warm_state)` gives a `FormulaResult`.

    Before `warm_state`, a classifier's takes `ClassWeights`, and a constructor's `passthrough`. The
    default constructor's then also takes its `Learner`, or None.
    """

    info: MethodInfo
    defaults: Settings
    run: Callable[..., FormulaResult]
    honours: tuple[str, ...] = ()  # Of `STEERING`. The estimator refuses the others by name.
    scoring: str | None = None  # The scikit-learn scoring that its score is, if it has its own.


def find_method(estimator: str, name: object) -> FormulaMethod:
    own = {row.info.name: row for row in FORMULA_METHODS if row.info.estimator == estimator}
    if not isinstance(name, str) or name not in own:
        raise unknown_name("method", name, own)
    return own[name]


def _run_auto_regressor(job: FormulaJob, settings: Any, warm: Any) -> FormulaResult:
    return run_auto(job, settings, warm, tries_laws=True)


def _run_law(job: FormulaJob, settings: LawSettings, warm: Any) -> FormulaResult:
    return run_law(job, settings, warm, lambda own: run_auto(own, AutoSettings(), None))


def _run_auto_classifier(
    job: FormulaJob, settings: Any, class_weights: ClassWeights, warm: Any
) -> FormulaResult:
    weights = job.weights * class_weights.by_class[job.target]
    return run_auto(dataclasses.replace(job, weights=weights / weights.max()), settings, warm)


def _run_tree_classifier(
    job: FormulaJob, settings: Any, class_weights: ClassWeights, warm: Any
) -> FormulaResult:
    weights = class_weights.by_class
    if class_weights.is_balanced and settings.positive_weight is not None:
        weights = np.ones(len(weights))  # Its fitness balances the classes already.
    return run_tree_classifier(job, settings, weights, warm)


def _run_auto_constructor(
    job: FormulaJob, settings: Any, passthrough: bool, learner: Learner | None, warm: Any
) -> FormulaResult:
    if learner is None:
        return run_for_linear(job, settings, passthrough, warm)
    return run_for_learner(job, settings, learner, warm)


def _multi_tree_constructor(info: MethodInfo) -> FormulaMethod:
    recipe = multi_tree.RECIPES[info.name]

    def run(job: FormulaJob, settings: Any, passthrough: bool, warm: Any) -> FormulaResult:
        return construct_published(job, recipe, settings, warm)

    return FormulaMethod(info, recipe.defaults, run)


def _multi_tree(info: MethodInfo) -> FormulaMethod:
    recipe = multi_tree.RECIPES[info.name]

    def run(job: FormulaJob, settings: Any, warm: Any) -> FormulaResult:
        return run_published(job, recipe, settings, warm)

    return FormulaMethod(info, recipe.defaults, run)


def _auto(estimator: str, tasks: tuple[str, ...], summary: str, page: str = "auto") -> MethodInfo:
    return MethodInfo("auto", estimator, tasks, f"evofeatures, docs/{page}.md", summary)


def _for_classes(name: str, estimator: str, reference: str, summary: str) -> MethodInfo:
    return MethodInfo(name, estimator, ("classification",), reference, summary)


FORMULA_METHODS = (
    FormulaMethod(
        _auto(
            "EvolutionaryRegressor",
            ("regression",),
            "A sum of shrunken effects under any loss, a line for each column, pair or feature",
        ),
        AutoSettings(),
        _run_auto_regressor,
        STEERING,
    ),
    FormulaMethod(
        _auto("EvolutionaryClassifier", ("classification",), "The default fit, under the log loss"),
        AdditiveSettings(),
        _run_auto_classifier,
        STEERING,
    ),
    FormulaMethod(
        _auto(
            "EvolutionarySurvival", ("survival",), "The default fit, under Cox's partial likelihood"
        ),
        AutoSettings(),
        run_auto,
        STEERING,
    ),
    FormulaMethod(
        _auto(
            "FeatureConstructor",
            ("regression", "classification"),
            "A few short features, for a linear model or confirmed by your own learner",
            page="constructing",
        ),
        AutoSettings(generations=15),
        _run_auto_constructor,
        ("groups",),
    ),
    FormulaMethod(
        MethodInfo(
            "law",
            "EvolutionaryRegressor",
            ("regression",),
            "evofeatures, docs/laws.md",
            "A short equation for measurements, with units, standard errors and a verdict",
        ),
        LawSettings(),
        _run_law,
    ),
    *map(_multi_tree, multi_tree.METHODS),
    *map(_multi_tree_constructor, multi_tree.CONSTRUCTORS),
    FormulaMethod(
        _for_classes(
            "single-tree",
            "EvolutionaryClassifier",
            "Zhang and Xue 2016, GECCO tutorial",
            "One tree per class whose sign is the label, with a fitness for imbalanced classes",
        ),
        single_tree.ClassifierSettings(),
        _run_tree_classifier,
        scoring="balanced_accuracy",
    ),
    FormulaMethod(
        _for_classes(
            "class-interval",
            "FeatureConstructor",
            "Neshatian, Zhang and Andreae 2012",
            "One feature per class, by the entropy of the class's interval",
        ),
        single_tree.IntervalSettings(),
        construct.run_class_interval,
    ),
    FormulaMethod(
        _for_classes(
            "subtrees",
            "FeatureConstructor",
            "Ahmed, Zhang, Peng and Xue 2014",
            "Every operator's output in one tree, by Fisher criterion and p-value",
        ),
        single_tree.TreeSettings(),
        construct.run_subtrees,
    ),
    FormulaMethod(
        _for_classes(
            "single-tree",
            "FeatureConstructor",
            "Tran, Xue and Zhang 2016",
            "One tree as classifier, giving its root, its subtrees or its leaves",
        ),
        single_tree.OutputSettings(),
        construct.run_single_tree,
    ),
)
