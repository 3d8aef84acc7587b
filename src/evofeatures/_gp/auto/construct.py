"""Features for any learner: the default search's terms, picked one by one for what they add."""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from evofeatures._gp.auto.method import finish
from evofeatures._gp.auto.search import Search, State, search
from evofeatures._gp.auto.settings import AutoSettings
from evofeatures._gp.job import FormulaJob, FormulaResult
from evofeatures._measures.moments import moments
from evofeatures._model.assemble import Scored, features_only
from evofeatures._model.describe import model_size
from evofeatures._model.formula import Formula
from evofeatures._model.predict import term_values
from evofeatures._model.sample import Draft
from evofeatures._trees.expression import Var, subtrees
from evofeatures._trees.nodes import NODES_PER_WEIGHT

SCORE_KIND = "R2 of a linear fit on the training rows (optimistic)"
N_COMPONENTS = 10
_TERM_SIZE = 20
_LEAST_NEW = 1e-3  # The share of a feature's variance that the earlier ones must not explain.
_LEAST_GAIN = 1e-5


def run_construction(
    job: FormulaJob,
    targets: Sequence[np.ndarray],
    settings: AutoSettings,
    passthrough: bool,
    warm: Sequence[State | None] | None,
) -> FormulaResult:
    """`targets` is the target, or a 0/1 column for each class. Each gets a search."""
    wanted = job.n_components or N_COMPONENTS
    # The columns that pass through come free, so the search may spend any number of terms on them.
    terms = None if passthrough else wanted
    size = None if passthrough or not job.max_size else job.max_size + 1 + NODES_PER_WEIGHT * wanted
    limited = dataclasses.replace(job, n_components=terms, max_size=size)
    term_size = min(_TERM_SIZE, job.max_size or _TERM_SIZE)
    searches = _search_each(limited, targets, settings, warm, term_size)
    pool = [single for found in searches for single in _candidates(found)]
    if passthrough:
        pool = [single for single in pool if len(single.terms[0].program) > 1]
    sample = searches[0].rounds.sample
    aims = np.column_stack([found.rounds.sample.target for found in searches])
    values = np.hstack([term_values(single, sample.features) for single in pool] or [aims[:, :0]])
    # Too many columns would explain everything, leaving nothing to judge a feature by.
    given = sample.features if passthrough and 2 * sample.features.shape[1] < len(sample) else None
    sizes = np.array([model_size(single) for single in pool])
    front, picked, gains = [], [], []
    for index, gain, score in _pick(values, aims, given, sample.weights, sizes, job.max_size):
        picked.append(pool[index])
        gains.append(max(gain, _LEAST_GAIN))
        front.append(Scored(_join(picked, gains), score))
        if len(picked) == wanted:
            break
    rows = tuple(front) or (Scored(Formula((), (), ()), 0.0),)
    states = [found.state for found in searches]
    stop_reason = job.budget.cut_short or searches[0].stop_reason
    return FormulaResult(rows, len(rows) - 1, SCORE_KIND, states[0].history, stop_reason, states)


def _search_each(
    job: FormulaJob,
    targets: Sequence[np.ndarray],
    settings: AutoSettings,
    warm: Sequence[State | None] | None,
    term_size: int,
) -> list[Search]:
    searches, states = [], list(warm or [None] * len(targets))
    for index, share in enumerate(job.budget.shares(states)):
        own = dataclasses.replace(job, target=targets[index], budget=share)
        searches.append(search(own, settings, states[index], term_size))
        states[index] = searches[-1].state
    return searches


def _candidates(found: Search) -> list[Formula]:
    """A formula for each term, for each part of a term, and for the best single column."""
    sample, best = found.rounds.sample, found.state.standing.best
    match = sample.columns[:, : len(sample)] @ (sample.target * sample.weights)
    parts = [part for term in best.draft.expressions for part in list(subtrees(term))[1:]]
    spares = tuple(dict.fromkeys([Var(int(np.abs(match).argmax())), *parts]))
    drafts = (best.draft, Draft(spares, np.ones(len(spares)), 0.0))
    formulas = [finish(draft, found).formula for draft in drafts]
    return [features_only([(term, f.inputs)]) for f in formulas for term in f.terms]


def _join(singles: list[Formula], gains: list[float]) -> Formula:
    shares = np.divide(gains, sum(gains)).tolist()
    pairs = zip(singles, shares, strict=True)
    return features_only([(replace(f.terms[0], importance=share), f.inputs) for f, share in pairs])


def _pick(
    values: np.ndarray,
    aims: np.ndarray,
    given: np.ndarray | None,
    weights: np.ndarray,
    sizes: np.ndarray,
    max_size: int | None,
) -> Iterator[tuple[int, float, float]]:
    """Forward selection. Yields a column of `values`, the R2 that it adds, and the R2 so far."""
    values, aims = _unit_columns(values, weights), _unit_columns(aims, weights)
    if given is not None:
        given = _unit_columns(given, weights)
        values, aims = (a - given @ np.linalg.lstsq(given, a)[0] for a in (values, aims))
    room, least_gain = max_size or math.inf, _LEAST_GAIN if given is not None else -1.0
    while True:
        new = (values**2).sum(axis=0)
        gains = ((aims.T @ values) ** 2).mean(axis=0) / np.maximum(new, _LEAST_NEW)
        is_open = (new > _LEAST_NEW) & (gains > least_gain) & (sizes <= room)
        if not is_open.any():
            return
        index = int(np.where(is_open, gains, -1.0).argmax())
        direction = values[:, index] / math.sqrt(new[index])
        values, aims = (a - np.outer(direction, direction @ a) for a in (values, aims))
        room, least_gain = room - sizes[index], _LEAST_GAIN
        yield index, float(gains[index]), 1.0 - float((aims**2).sum(axis=0).mean())


def _unit_columns(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    center, spread = moments(values, weights)
    roots = np.sqrt(weights / weights.sum())[:, None]
    return (values - center) / np.where(spread > 0, spread, 1.0) * roots
