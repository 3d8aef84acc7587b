"""The tree as classifier: an output above zero means its class."""

import math
import warnings

import numpy as np
from scipy.optimize import minimize_scalar

from evofeatures._gp.single_tree.fitness import one_vs_rest
from evofeatures._gp.single_tree.run import Evolved, SingleTreeMethod, WarmState, evolve
from evofeatures._gp.single_tree.settings import ClassifierSettings
from evofeatures._model.assemble import Scored, pareto_front
from evofeatures._model.classes import join_outputs, winners
from evofeatures._model.describe import model_size
from evofeatures._model.formula import Formula, Output, Term, n_outputs
from evofeatures._model.predict import predict
from evofeatures._model.sample import Sample
from evofeatures._search.job import FormulaJob, FormulaResult
from evofeatures._trees.expression import Expression, to_postfix
from evofeatures._trees.nodes import NODES_PER_WEIGHT
from evofeatures._trees.numbers import round_to
from evofeatures._trees.primitives import BY_NAME, LIMIT, TINY
from evofeatures._trees.simplify import simplify

SCORE_KIND = "balanced accuracy on the training rows (optimistic)"
_HEAD_NODES = 1 + NODES_PER_WEIGHT
_CLIP_QUANTILES = (0.1, 0.5, 0.9)  # Quantiles of |output| at which a score may level off.


def run_tree_classifier(
    job: FormulaJob, settings: ClassifierSettings, class_weights: np.ndarray, warm: WarmState | None
) -> FormulaResult:
    count = n_outputs(len(class_weights))
    if job.max_size and job.max_size <= count * _HEAD_NODES:
        raise ValueError(
            f"max_size must be at least {count * (_HEAD_NODES + 1)} for {count} tree(s)."
        )
    if job.n_components and job.n_components < count:
        message = f"single-tree has a tree per class: {count}, not n_components={job.n_components}."
        warnings.warn(message, stacklevel=1)
    recipe = SingleTreeMethod(
        settings,
        lambda rows: one_vs_rest(rows, settings.positive_weight, class_weights),
        job.max_size and job.max_size // count - _HEAD_NODES,
    )
    evolved = evolve(job, recipe, warm)
    front = job.budget.finish(lambda: _front(evolved, job, len(class_weights)))
    stop_reason = job.budget.cut_short or evolved.stop_reason
    history = evolved.history
    return FormulaResult(
        front, len(front) - 1, SCORE_KIND, history, stop_reason, evolved.warm_state
    )


def _front(evolved: Evolved, job: FormulaJob, n_classes: int) -> tuple[Scored, ...]:
    """The best classifier under each of some falling size limits, by balanced accuracy."""
    sample, codes, rows = evolved.sample, evolved.codes, []
    totals = np.bincount(codes, sample.weights, n_classes)
    balance = sample.weights / np.maximum(totals, 1e-300)[codes] / np.count_nonzero(totals)
    for trees, _ in evolved.by_falling_size():
        by_class = [
            _log_odds(_simplified(tree, sample, job), sample, codes == code)
            for code, tree in enumerate(trees, n_classes - len(trees))
        ]
        formula = join_outputs(by_class)
        is_right = winners(predict(formula, sample.features)) == codes
        rows.append(Scored(formula, round(float(balance @ is_right), 12)))
        if job.budget.remaining() < 0:
            break
    chosen_size = model_size(rows[0].formula)
    return pareto_front([row for row in rows if model_size(row.formula) < chosen_size], rows[0])


def _simplified(tree: Expression, sample: Sample, job: FormulaJob) -> Expression:
    """The simplified tree, unless its rounding errors would change the sign of some row."""
    shorter = simplify(tree, job.operators or BY_NAME)
    before, after = sample.values([tree, shorter]) > 0
    return shorter if (before == after).all() else tree


def _log_odds(tree: Expression, sample: Sample, is_own: np.ndarray) -> Formula:
    """Calibrate a tree: fit `clip(slope*tree, ±height)` as its class's log-odds against the rest.

    Both sides get equal weight. That keeps the tree's sign, and puts all classes on one scale.
    """
    values, weights = sample.values([tree])[0], sample.weights.copy()
    for side in (is_own, ~is_own):
        weights[side] /= weights[side].sum() or 1.0
    fits = []
    for clip_at in np.maximum(np.quantile(np.abs(values), _CLIP_QUANTILES), TINY).tolist():
        margins = np.clip(values / clip_at, -1, 1) * np.where(is_own, 1, -1)
        best = minimize_scalar(
            lambda height, margins=margins: weights @ np.log1p(np.exp(-height * margins)),
            bounds=(0.01, math.log(len(values) + 1)),
            options={"xatol": 0.01},
        )
        fits.append((best.fun, round_to(float(best.x), 3), clip_at))
    _, height, clip_at = min(fits)
    output = Output(0.0, (round_to(height / clip_at, 3),), -height, height, True, True)
    return Formula(
        sample.inputs,
        (Term(to_postfix(tree), -LIMIT, LIMIT, 1.0),),
        (output,),
        has_near_guards=True,
    )
