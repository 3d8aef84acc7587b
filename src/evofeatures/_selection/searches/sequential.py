"""Searches with no population: sequential selection, floating or not, and FOCUS."""

import itertools
import math
import warnings

import numpy as np

from evofeatures._core.settings import Count
from evofeatures._selection.dataset import SelectionData
from evofeatures._selection.evaluator import WORST, Subset
from evofeatures._selection.searches.base import SearchSettings, SubsetSearch, Turn

MAX_BACKWARD_UNITS = 1000
_BATCH_CELLS = 2**22


class SequentialSettings(SearchSettings, frozen=True, kw_only=True):
    n_features: Count | None = None
    patience: Count = 1


class FocusSettings(SearchSettings, frozen=True, kw_only=True):
    max_evaluations: Count = 500_000


class Sequential(SubsetSearch):
    """An iteration adds the best unit or removes the worst; a floating one may then backtrack."""

    def __init__(
        self, settings: SequentialSettings, population: int, *, forward: bool, floating: bool
    ) -> None:
        super().__init__(settings, population)
        self.forward, self.floating = forward, floating
        self.records: dict[int, float] = {}  # The lowest loss for each number of units.
        self.best_loss, self.stalled = math.inf, 0

    def check_size(self, data: SelectionData) -> None:
        if not self.forward and data.n_units > MAX_BACKWARD_UNITS:
            raise ValueError(
                f"Backward selection takes at most {MAX_BACKWARD_UNITS:,} columns, since its cost "
                f"grows with their square; got {data.n_units:,}. Use 'sffs' or 'auto'."
            )

    def start(self, turn: Turn) -> None:
        space, wanted = turn.space, self.settings.n_features
        self.limit = space.capacity
        if wanted is not None:
            self.limit = checked_size(wanted, turn)
        self.current = turn.scored(np.full(space.n_units, not self.forward))
        self._record(turn)
        if self.forward:
            self.step(turn)
        else:
            self._check_finished(turn)

    def step(self, turn: Turn) -> None:
        self.stalled += 1
        moved, self.current = self._best_move(self.forward, turn)
        self._record(turn)
        while self.floating:
            unit, back = self._best_move(not self.forward, turn, spared=moved)
            if unit is None or back.loss >= self.records.get(int(back.mask.sum()), -math.inf):
                break
            self.current = back
            self._record(turn)
        self._check_finished(turn)

    def _movable(self, add: bool, turn: Turn) -> np.ndarray:
        mask, size, widths = self.current.mask, self.current.size, turn.space.widths
        if not add:
            return mask & (size - widths + turn.space.n_fixed > 0)
        return ~mask & (size + widths <= (self.limit if self.forward else math.inf))

    def _best_move(
        self, add: bool, turn: Turn, spared: int | None = None
    ) -> tuple[int | None, Subset]:
        """The best unit to add or remove, other than `spared`, and the subset that results."""
        units = np.flatnonzero(self._movable(add, turn))
        units = units[units != spared]
        if len(units) == 0:
            return None, self.current
        mask = self.current.mask.copy()
        losses: list[float] = []
        for batch in np.array_split(units, -(-len(units) * len(mask) // _BATCH_CELLS)):
            masks = np.tile(mask, (len(batch), 1))
            masks[np.arange(len(batch)), batch] = add
            losses.extend(turn.evaluate(masks))
        best = int(np.argmin(losses))
        mask[units[best]] = add
        return int(units[best]), Subset(mask, float(losses[best]), int(turn.space.sizes(mask)))

    def _record(self, turn: Turn) -> None:
        current, count = self.current, int(self.current.mask.sum())
        self.records[count] = min(current.loss, self.records.get(count, math.inf))
        if current.size > self.limit or current.loss == WORST:
            self.stalled = 0
            return
        if current.loss < self.best_loss or (current.loss == self.best_loss and not self.forward):
            self.best_loss, self.stalled = current.loss, 0
        held = self.answer
        if self.settings.n_features and not (
            held and (-held.size, held.loss) <= (-current.size, current.loss)
        ):
            self.answer = current

    def _check_finished(self, turn: Turn) -> None:
        if self.settings.n_features:
            done = not self.forward and self.current.size <= self.limit
        else:
            done = self.stalled >= self.settings.patience
        self.finished = done or not self._movable(self.forward, turn).any()


def checked_size(n_features: int, turn: Turn) -> int:
    """The columns left to choose when the user asks for `n_features` in all."""
    space = turn.space
    low, high = space.n_fixed + int(space.widths.min()), space.n_fixed + space.capacity
    if not low <= n_features <= high:
        raise ValueError(
            f"n_features must be from {low} to {high}, given the table, max_features and "
            f"fixed_features; got {n_features}."
        )
    return n_features - space.n_fixed


class Focus(SubsetSearch):
    """An iteration tries every subset of the next size, until one is as consistent as the table."""

    def check_size(self, data: SelectionData) -> None:
        n_units = data.n_units
        if n_units + math.comb(n_units, 2) > self.settings.max_evaluations:
            raise ValueError(
                f"FOCUS cannot try even the pairs of {n_units:,} columns within max_evaluations="
                f"{self.settings.max_evaluations:,}. Use 'relieff' or 'auto'."
            )

    def start(self, turn: Turn) -> None:
        self.required = turn.scored(np.ones(turn.space.n_units, bool)).loss
        self.count, self.tried = (-1 if turn.space.n_fixed else 0), 0
        self.step(turn)

    def step(self, turn: Turn) -> None:
        space = turn.space
        self.count += 1
        subsets = itertools.combinations(range(space.n_units), self.count)
        while batch := list(itertools.islice(subsets, 1024)):
            masks = np.zeros((len(batch), space.n_units), bool)
            np.put_along_axis(masks, np.array(batch, np.int64), True, axis=1)
            losses = turn.evaluate(masks[space.sizes(masks) <= space.capacity])
            self.tried += len(batch)
            if (losses <= self.required).any():
                self.finished = True
                return
        upcoming = math.comb(space.n_units, self.count + 1)
        self.finished = self.count >= min(space.capacity, space.n_units)
        if not self.finished and self.tried + upcoming > self.settings.max_evaluations:
            self.finished = True
            warnings.warn(
                f"FOCUS found no consistent subset of up to {self.count} columns, and larger ones "
                "would pass max_evaluations. Keeping the most consistent subset seen.",
                stacklevel=2,
            )
