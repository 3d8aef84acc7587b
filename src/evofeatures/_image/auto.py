"""The default: a set of measurements under a ridge head, improved by exchanging its members.

Each generation breeds candidates, half by moving and resizing members and half at random. Those
that most lower the head's penalised error join the set, and as many of the least useful leave.
"""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evofeatures._core.seeds import generator
from evofeatures._core.stored import stored
from evofeatures._image.head import Targets, calibrated_head, exchange, shrinkage
from evofeatures._image.integrals import Chunk
from evofeatures._image.job import BREEDING, ImageJob
from evofeatures._image.model import ImageModel, make_model
from evofeatures._image.regions import (
    FIRST_REGION,
    HEIGHT,
    KIND,
    MEAN,
    ROW_FIELDS,
    WIDTH,
    X,
    clip_rows,
    distinct_rows,
    from_row,
    random_rows,
    regions_of,
)
from evofeatures._image.stack import ImageStack
from evofeatures._search.loop import OutOfTime, Record
from evofeatures._trees.expression import Var

MOST_SEARCHED_IMAGES = 4000
_REGIONS_PER_CLASS, _MOST_REGIONS = 10, 200
_FOLDS, _ENOUGH_HELD_OUT = 5, 200
_EXCHANGED_SHARE = 0.1
_NEW_KIND_RATE = 0.3
_STEP_PIXELS, _STEP_SHARE = 0.6, 0.15  # A move's deviation: so much, plus a share of the side.
_BOX = slice(FIRST_REGION + X, FIRST_REGION + HEIGHT + 1)
_SIDES = FIRST_REGION + np.array([WIDTH, HEIGHT, WIDTH, HEIGHT])


@stored("image-members")
class Members(NamedTuple):
    rows: np.ndarray
    fitness: float  # The share of the coded labels' variance explained, after the penalty.


class AutoSearch:
    def __init__(self, job: ImageJob) -> None:
        self._whole, self._job = job, job.sample(MOST_SEARCHED_IMAGES)
        self.stack, self._targets = self._job.stack(), _targets(self._job)
        usual = min(_REGIONS_PER_CLASS * (job.n_classes + 1), _MOST_REGIONS)
        self._room = job.settings.max_regions or usual

    def step(self, state: Members | None, generation: int) -> tuple[Members, Record]:
        members = state.rows if state else np.empty((0, ROW_FIELDS), np.int32)
        rows = np.vstack([members, self._newcomers(members, generation)])
        joining = max(self._room - len(members), int(np.ceil(_EXCHANGED_SHARE * self._room)))
        values = _features(self.stack, rows)
        kept, fitness = exchange(values, self._targets, len(members), joining, self._room)
        if state is None or fitness > state.fitness:
            state = Members(rows[kept], fitness)
        regions = regions_of(map(from_row, state.rows))
        return state, {"best_fitness": state.fitness, "regions": len(regions)}

    def _newcomers(self, members: np.ndarray, generation: int) -> np.ndarray:
        """This generation's candidate measurements, none of them a member already."""
        job, size = self._job, self.stack.size
        rng = generator(job.seed, BREEDING, generation)
        rows = random_rows(rng, job.population_size, job.language.kinds, ["rectangle"], size)
        if len(members):
            random = rows[: len(rows) // 2]
            mutants = members[rng.integers(len(members), size=len(random))]
            spread = _STEP_PIXELS + _STEP_SHARE * mutants[:, _SIDES]
            steps = np.rint(rng.normal(scale=spread)).astype(np.int32)
            changes_kind = rng.random(len(mutants)) < _NEW_KIND_RATE
            mutants[changes_kind, :FIRST_REGION] = random[changes_kind, :FIRST_REGION]
            mutants[~changes_kind, _BOX] += steps[~changes_kind]
            random[:] = mutants
            clip_rows(rows, *size)
        distinct, places = distinct_rows(np.vstack([members, rows]))
        return np.delete(distinct, places[: len(members)], axis=0)

    def candidates(self, state: Members) -> Iterator[list[str]]:
        yield [from_row(row).text() for row in state.rows]

    def model(self, state: Members) -> ImageModel:
        """Fit and calibrate the head, on every image if there is time."""
        values, targets = _features(self.stack, state.rows), self._targets
        if self._whole is not self._job and not self._whole.budget.cut_short:
            whole = self._whole.stack(cache_bytes=0)
            whole.budget = self._whole.budget
            with contextlib.suppress(OutOfTime):
                values, targets = _features(whole, state.rows), _targets(self._whole)
        weights, intercepts, order = calibrated_head(values, targets)
        prior = np.log(targets.shares)
        prior = np.diff(prior) if targets.n_classes == 2 else prior
        with contextlib.suppress(OutOfTime):
            factor = self._held_out_shrinkage(prior)
            weights, intercepts = factor * weights, prior + factor * (intercepts - prior)
        features = [
            (Var(0) if row[KIND] == MEAN else ("sqrt", Var(0)), [from_row(row)])
            for row in state.rows[order]
        ]
        return make_model(self.stack, features, weights[:, order], intercepts, "probability")

    def _held_out_shrinkage(self, prior: np.ndarray) -> float:
        """The factor that shrinks the log odds, found by repeating the search in folds.

        Regions look better on the images that chose them than on new ones.
        """
        job, scores, held_out = self._job, list[np.ndarray](), list[int]()
        has_others = np.bincount(job.labels)[job.labels] > 1
        folds = np.where(has_others, job.class_ranks() % _FOLDS, -1)
        for fold in np.unique(folds[has_others]):
            if len(held_out) >= _ENOUGH_HELD_OUT or job.budget.cut_short:
                break
            search, state = AutoSearch(job.subset(folds != fold)), None
            search.stack.budget = job.budget
            for generation in range(job.max_iter + 1):
                state = search.step(state, generation)[0]
            assert state is not None
            weights, intercepts, _ = calibrated_head(
                _features(search.stack, state.rows), search._targets
            )
            scores.append(
                _features(self.stack, state.rows).T[folds == fold] @ weights.T + intercepts
            )
            held_out += np.flatnonzero(folds == fold).tolist()
        if not held_out:
            return 1.0
        return shrinkage(np.vstack(scores), _targets(job.subset(np.array(held_out))), prior)


def _targets(job: ImageJob) -> Targets:
    return Targets(job.labels, job.weights / job.weights.sum(), job.n_classes)


def _features(stack: ImageStack, rows: np.ndarray) -> np.ndarray:
    """The measurements of each image, as (rows, images). All but means are square-rooted.

    That evens out shares and deviations, which crowd near zero.
    """
    values, is_rooted = np.empty((len(rows), len(stack))), (rows[:, KIND] != MEAN)[:, None]

    def fill(_: int, part: slice, chunk: Chunk) -> None:
        own = stack.measured(chunk, rows)[:, : part.stop - part.start]
        values[:, part] = np.sqrt(own, out=own, where=is_rooted)

    stack.sweep(fill)
    return values
