"""Sets up a search for each class against the rest, and plays them through the one loop."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from evofeatures._core.seeds import derive, generator
from evofeatures._core.stored import stored
from evofeatures._gp.auto import settings as defaults
from evofeatures._gp.auto.classes.rounds import ClassRounds
from evofeatures._gp.auto.classes.sample import Labelled
from evofeatures._gp.auto.classes.teacher import explained_shares
from evofeatures._gp.auto.inputs import auto_inputs
from evofeatures._gp.auto.polish import Fit, Polisher
from evofeatures._gp.auto.rounds import EMPTY, RATES, Standing, mean_rate
from evofeatures._gp.auto.rows import make_rows
from evofeatures._gp.auto.search import SEARCH_ROWS
from evofeatures._gp.auto.settings import SearchSettings
from evofeatures._gp.auto.tariff import Limits, tariff_for
from evofeatures._gp.job import FormulaJob
from evofeatures._measures.moments import moments
from evofeatures._model.formula import n_outputs
from evofeatures._search.loop import Record, StopReason, advance
from evofeatures._search.progress import Progress
from evofeatures._trees.expression import Expression, Var, substitute, variables
from evofeatures._trees.nodes import MAX_NODES

_CLASS_SIZE = 150  # Nodes in one class's formula, without `max_size`.
_ROUNDS, _PRICE_SHARE = 8, 0.7
_FEWEST_COLUMNS, _TEACHER_COLUMNS = 300, 5000
_SCAN_CELLS = 6e8  # In all classes together; about 50 ms.
_PART_STREAM, _CLASS_STREAM = 2**31 + 3, 2**31 + 4


@stored("class-rounds-state")
class State(NamedTuple):
    """All that a warm start needs."""

    standings: tuple[Standing, ...]
    archives: tuple[dict[int, Fit], ...]
    history: list[Record]


class Search(NamedTuple):
    rows: Labelled
    columns: np.ndarray  # The table's column for each of the columns of `rows`.
    searches: list[ClassRounds]
    state: State
    stop_reason: StopReason


def default_rounds(n_outputs: int) -> int:
    """Classes share the work, so that a fit's time grows slowly with their number."""
    return max(_ROUNDS // n_outputs, 1)


def search(job: FormulaJob, settings: SearchSettings, warm: State | None) -> Search:
    rows, columns, own_features = _labelled_rows(job)
    searches = _set_up(job, rows, own_features, settings)
    standings, archives, history = warm or ((), [{}] * len(searches), [])
    history = list(history)
    for rounds, archive in zip(searches, archives, strict=True):
        rounds.polisher.archive = dict(archive)

    def step() -> Record:
        nonlocal standings
        if standings:
            played = [rounds.play(s) for rounds, s in zip(searches, standings, strict=True)]
        else:
            played = [(rounds.begin(EMPTY), dict.fromkeys(RATES, math.nan)) for rounds in searches]
        best = [standing.best for standing, _ in played]
        record = {
            "best_fitness": sum(fit.cost for fit in best),
            "size": sum(fit.draft.size for fit in best),
            **{key: mean_rate([rates[key] for _, rates in played]) for key in RATES},
        }
        standings = tuple(standing for standing, _ in played)
        return record

    def state() -> State:
        return State(standings, tuple(dict(r.polisher.archive) for r in searches), history)

    max_iter = job.max_iter or default_rounds(len(searches))
    with Progress("Evolving", max_iter + 1 - len(history), job.verbose) as progress:
        stop_reason = advance(step, history, max_iter, job.budget, progress, state)
    return Search(rows, columns, searches, state(), stop_reason)


def _set_up(
    job: FormulaJob, rows: Labelled, own_features: tuple[Expression, ...], settings: SearchSettings
) -> list[ClassRounds]:
    n_classes, count = len(rows.counts), n_outputs(len(rows.counts))
    if job.max_size and job.max_size < count:
        raise ValueError(f"max_size must be at least {count}, a node for each class.")
    limits = Limits(
        job.max_size // count if job.max_size else _CLASS_SIZE,
        job.n_components or defaults.TERM_LIMIT,
        MAX_NODES,
        job.operators or defaults.OPERATORS,
    )
    tariff = tariff_for(rows.weights, job.features.shape[1], settings.parsimony * _PRICE_SHARE)
    tariff = tariff._replace(floor=0.0, is_deviance=True)
    population_size, searches = job.population_size or defaults.POPULATION, []
    for code in range(n_classes - count, n_classes):
        sample, seed = rows.of_class(code), derive(job.seed, _CLASS_STREAM, code)
        polisher = Polisher(make_rows(sample), tariff, limits, job.budget)
        common = (settings, population_size, own_features, seed, job.threads, _SCAN_CELLS / count)
        searches.append(ClassRounds(sample, polisher, *common))
    return searches


def _labelled_rows(job: FormulaJob) -> tuple[Labelled, np.ndarray, tuple[Expression, ...]]:
    """The rows and columns to search on, those columns' places, and the user's own features."""
    part, weights = _some_rows(job)
    codes, features = job.target[part], job.features[part]
    chances = np.eye(codes.max() + 1)[codes]
    smaller = dataclasses.replace(job, features=features, target=codes, weights=weights)
    sample, own = smaller.prepare(auto_inputs(features, weights))
    needed = [sample.inputs[index].feature for tree in own for index in variables(tree)]
    ranking = _ranked_columns(features, chances, weights)
    columns = np.union1d(ranking[:_TEACHER_COLUMNS], np.array(needed, int))
    searched = {*ranking[: max(_FEWEST_COLUMNS, len(codes))].tolist(), *needed}
    kept = [i for i, source in enumerate(sample.inputs) if source.feature in searched]
    inputs = tuple(
        replace(source, feature=int(columns.searchsorted(source.feature)))
        for source in map(sample.inputs.__getitem__, kept)
    )
    own = tuple(substitute(tree, lambda var: Var(kept.index(var.index))) for tree in own)
    features = np.ascontiguousarray(features[:, columns])
    return Labelled(inputs, features, chances, sample.weights, np.bincount(codes)), columns, own


def _some_rows(job: FormulaJob) -> tuple[np.ndarray, np.ndarray]:
    """Of a long table, a sample in which a rare class keeps its rows, at a lower weight."""
    if len(job.target) <= SEARCH_ROWS:
        return np.arange(len(job.target)), job.weights
    counts, random = np.bincount(job.target), generator(job.seed, _PART_STREAM)
    fair = np.maximum(
        SEARCH_ROWS * counts // counts.sum(), max(SEARCH_ROWS // (4 * len(counts)), 1)
    )
    quotas = np.minimum(counts, fair)
    rows = np.concatenate(
        [
            random.choice(np.flatnonzero(job.target == code), quota, replace=False)
            for code, quota in enumerate(quotas)
        ]
    )
    return rows, job.weights[rows] * (counts / quotas)[job.target[rows]]


def _ranked_columns(features: np.ndarray, chances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Best first, with the classes taking turns. With fewer rows than columns, a search over all
    of them would find more luck than signal."""
    if features.shape[1] <= max(_FEWEST_COLUMNS, len(features)):
        return np.arange(features.shape[1])
    center, spread = moments(features, weights)
    points = (features - center) / np.where(spread > 0, spread, 1.0)
    ranks = (-explained_shares(points, chances, weights)).argsort(axis=0).argsort(axis=0)
    return ranks.min(axis=1).argsort(kind="stable")
