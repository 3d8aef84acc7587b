"""The fitted forms that a search keeps, and the choice of those to extend."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from evofeatures._laws.forms.algebra import Form, shape
from evofeatures._laws.forms.length import ROUNDING, Candidate

_KEPT, _FRONT = 400, 12
_LONGEST = 170.0  # In nats.
# Parents minimise log(error) + penalty*length, or the description length where the penalty is 0.
# Without high penalties, nothing would lead back from a long approximation to a short exact form.
_LENGTH_PENALTIES = (0.0, 0.12, 0.05, 0.25)


class Archive:
    """The best fit of each shape of form, up to `_KEPT` of those nearest the Pareto front."""

    def __init__(self) -> None:
        self.by_shape: dict[Form, Candidate] = {}
        self.extended: dict[Form, None] = {}  # The shapes that have been parents, in order.

    def __iter__(self) -> Iterator[Candidate]:
        return iter(self.by_shape.values())

    def __len__(self) -> int:
        return len(self.by_shape)

    @property
    def best(self) -> Candidate:
        return min(self, key=lambda found: found.cost)

    def by_cost(self) -> list[Candidate]:
        return sorted(self, key=lambda found: found.cost)

    def front(self, count: int = _FRONT) -> list[Candidate]:
        """The `count` forms that are dominated by the fewest others, in length and error."""
        listed = list(self)
        lengths, errors = np.array([(c.length, c.error) for c in listed]).reshape(-1, 2).T
        n_better = ((lengths <= lengths[:, None]) & (errors <= errors[:, None])).sum(axis=1)
        order = sorted(range(len(listed)), key=lambda j: (n_better[j], listed[j].cost))
        return [listed[j] for j in order[:count]]

    def admit(self, found: Iterable[Candidate]) -> None:
        """Keeps the best fit of each shape. A shape that fits far better may be a parent again."""
        for new in found:
            old = self.by_shape.get(key := shape(new.form))
            if new.length < _LONGEST and (not old or new.cost < old.cost):
                self.by_shape[key] = new
                if old and new.error < old.error / 2:
                    self.extended.pop(key, None)
        self._keep(distinct(self))
        if len(self) > _KEPT:
            self._keep(self.front(_KEPT))

    def parents(self, count: int, first_turn: int, noise: float) -> list[Candidate]:
        """Chooses forms that have not been extended: the best under `count` penalties in rotation.

        `noise` is the share of the variance that no form is expected to explain.
        """
        fresh = [c for key, c in self.by_shape.items() if key not in self.extended]
        if not fresh:
            return []
        misfits = np.log([max(c.error - noise, 0.05 * noise) + ROUNDING for c in fresh])
        lengths, costs = np.array([(c.length, c.cost) for c in fresh]).T
        costs[lengths > 0.8 * _LONGEST] = np.inf  # There is no room for their offspring.
        chosen: list[int] = []
        for turn in range(first_turn, first_turn + min(count, len(fresh))):
            penalty = _LENGTH_PENALTIES[turn % len(_LENGTH_PENALTIES)]
            scores = misfits + penalty * lengths if penalty else costs.copy()
            scores[chosen] = np.inf
            chosen.append(int(scores.argmin()))
        # A short form that fits badly may lack only one factor, so some are taken too.
        short = [c for c in self.front() if c.length < self.best.length and c in fresh]
        shortest = sorted(short, key=lambda c: c.length)[: count // len(_LENGTH_PENALTIES)]
        return list(dict.fromkeys([*(fresh[j] for j in chosen), *shortest]))

    def _keep(self, kept: Iterable[Candidate]) -> None:
        is_kept = set(map(id, kept))
        self.by_shape = {key: c for key, c in self.by_shape.items() if id(c) in is_kept}


def fit_key(error: float) -> float:
    """A key that is equal for errors that agree to five digits: one function, written two ways."""
    return round(math.log(error + ROUNDING), 5)


def distinct(candidates: Iterable[Candidate]) -> list[Candidate]:
    """The shortest way of writing each function."""
    found: dict[float, Candidate] = {}
    for own in sorted(candidates, key=lambda c: c.length):
        found.setdefault(fit_key(own.error), own)
    return list(found.values())
