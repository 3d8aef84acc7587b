"""The published constructors: which parts of the evolved trees become features."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from evofeatures._gp.single_tree.fitness import one_vs_rest
from evofeatures._gp.single_tree.interval import IntervalEntropy
from evofeatures._gp.single_tree.run import Evolved, SingleTreeMethod, WarmState, evolve
from evofeatures._gp.single_tree.separation import Separation
from evofeatures._gp.single_tree.settings import (
    TRAN_OPERATORS,
    IntervalSettings,
    OutputSettings,
    TreeSettings,
    tran_population,
)
from evofeatures._model.assemble import Scored, features_only, pareto_front
from evofeatures._model.check import MAX_TERMS
from evofeatures._model.describe import model_size
from evofeatures._model.formula import Formula, Input, Term
from evofeatures._model.head import means_and_spreads
from evofeatures._model.sample import Sample
from evofeatures._model.scaling import UNGUARDED_REACH, guard_range
from evofeatures._search.job import FormulaJob, FormulaResult
from evofeatures._trees.expression import Expression, Var, size, subtrees, to_postfix
from evofeatures._trees.primitives import LIMIT

_SAME_FEATURE = 1 - 1e-10  # The absolute correlation from which two features are one.


def run_class_interval(
    job: FormulaJob, settings: IntervalSettings, passthrough: bool, warm: WarmState | None
) -> FormulaResult:
    """Evolve one feature for each class. Two classes may end with equal features."""
    n_classes = int(job.target.max()) + 1
    trim = settings.trim if settings.interval == "trimmed" else None
    recipe = SingleTreeMethod(
        settings,
        lambda rows: [IntervalEntropy(rows, code, trim) for code in range(n_classes)],
        _nodes_each(job, min(n_classes, job.n_components or n_classes)),
    )
    kind = "minus the mean entropy of the class intervals on the training rows (optimistic)"
    return _result(job, evolve(job, recipe, warm), list, 0.0, kind)


def run_subtrees(
    job: FormulaJob, settings: TreeSettings, passthrough: bool, warm: WarmState | None
) -> FormulaResult:
    """Evolve one tree, and give the output of each of its operators as a feature."""
    evolved = evolve(
        job, SingleTreeMethod(settings, lambda rows: [Separation(rows)], job.max_size), warm
    )
    kind = "mean of log(Fisher criterion / p) on the training rows (optimistic)"
    return _result(job, evolved, lambda t: parts(t, "subtrees", evolved.sample), 0.0, kind)


def run_single_tree(
    job: FormulaJob, settings: OutputSettings, passthrough: bool, warm: WarmState | None
) -> FormulaResult:
    """Evolve trees as classifiers, and give the parts of them that `settings.outputs` names."""
    population_size = tran_population(job.features.shape[1])
    recipe = SingleTreeMethod(settings, one_vs_rest, job.max_size, population_size, TRAN_OPERATORS)
    evolved = evolve(job, recipe, warm)
    outputs = settings.outputs.removesuffix("+leaves") if passthrough else settings.outputs
    kind = "mean balanced accuracy of the trees on the training rows (optimistic)"
    return _result(job, evolved, lambda t: parts(t, outputs, evolved.sample), 1.0, kind)


def parts(trees: Sequence[Expression], outputs: str, sample: Sample) -> list[Expression]:
    """The parts of the trees that `outputs` names, less constants and copies.

    Of perfectly correlated parts, the shortest stays. If none is left, the first tree is given.
    """
    nodes = [node for tree in trees for node in subtrees(tree)]
    sets = {
        "columns": [],
        "root": trees,
        "subtrees": [node for node in nodes if isinstance(node, tuple)],
        "leaves": [node for node in nodes if isinstance(node, Var)],
    }
    wanted = list(dict.fromkeys(node for name in outputs.split("+") for node in sets[name]))
    values = sample.values(wanted)
    means, spreads = means_and_spreads(values, sample.weights)
    varying = np.flatnonzero(spreads)
    roots = np.sqrt(sample.weights / sample.weights.sum())
    units = (values - means[:, None])[varying] / spreads[varying, None] * roots
    is_copy = np.abs(units @ units.T) > _SAME_FEATURE
    sizes = np.array([size(wanted[j]) for j in varying], int)
    shortest = [np.where(copies, sizes, np.inf).argmin() for copies in is_copy]
    return [wanted[varying[j]] for j in dict.fromkeys(shortest)] or list(trees[:1])


def _nodes_each(job: FormulaJob, n_trees: int) -> int | None:
    if job.max_size and job.max_size < n_trees:
        raise ValueError(f"max_size must be at least {n_trees}, a node for each class's feature.")
    return job.max_size and job.max_size // n_trees


def _result(
    job: FormulaJob,
    evolved: Evolved,
    features_of: Callable[[list[Expression]], list[Expression]],
    best_score: float,
    score_kind: str,
) -> FormulaResult:
    """The front of feature sets. A set's score is `best_score` less its trees' mean loss."""

    def rows() -> Iterator[Scored]:
        for trees, losses in evolved.by_falling_size():
            formula = _formula(features_of(trees), evolved, job)
            yield Scored(formula, best_score - sum(losses) / len(losses))
            if job.budget.remaining() < 0:
                return

    chosen, *others = job.budget.finish(lambda: list(rows()))
    smaller = [row for row in others if model_size(row.formula) < model_size(chosen.formula)]
    front, stop_reason = pareto_front(smaller, chosen), job.budget.cut_short or evolved.stop_reason
    history = evolved.history
    return FormulaResult(
        front, len(front) - 1, score_kind, history, stop_reason, evolved.warm_state
    )


def _formula(features: list[Expression], evolved: Evolved, job: FormulaJob) -> Formula:
    """The features as a formula, in their given order, less the weakest if a limit requires."""
    sample = evolved.sample
    values = sample.values(features)
    means, spreads = means_and_spreads(values, sample.weights)
    explained = _explained_shares(values - means[:, None], spreads, evolved) + 1e-12
    room = job.max_size or math.inf
    kept: list[int] = []
    for j in np.argsort(-explained, kind="stable").tolist():
        if len(kept) < (job.n_components or MAX_TERMS) and size(features[j]) <= room:
            kept.append(j)
            room -= size(features[j])
    low, high = guard_range(values.T, UNGUARDED_REACH * spreads)
    terms: list[tuple[Term, Sequence[Input]]] = []
    for j in sorted(kept):
        share, feature = float(explained[j] / explained[kept].sum()), features[j]
        if isinstance(feature, Var) and (column := _unscaled(sample.inputs[feature.index])):
            terms.append((Term((0,), column.low, column.high, share), [column]))
        else:
            term = Term(to_postfix(feature), float(low[j]), float(high[j]), share)
            terms.append((term, sample.inputs))
    return replace(features_only(terms), has_near_guards=True)


def _explained_shares(centred: np.ndarray, spreads: np.ndarray, evolved: Evolved) -> np.ndarray:
    """The share of each feature's variance that lies between the classes."""
    shares = evolved.sample.weights / evolved.sample.weights.sum()
    totals = np.maximum(np.bincount(evolved.codes, shares), 1e-300)
    sums = np.array([np.bincount(evolved.codes, shares * feature) for feature in centred])
    return (sums**2 / totals).sum(axis=1) / np.where(spreads > 0, spreads**2, np.inf)


def _unscaled(source: Input) -> Input | None:
    """A leaf as the user's own column, unless its values are too extreme for a learner."""
    is_moderate = source.scale > 1 / LIMIT and max(-source.low, source.high) < LIMIT
    return replace(source, center=0.0, scale=1.0) if is_moderate else None
