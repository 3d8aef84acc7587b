"""What a user's `callback` is shown after each iteration."""

import functools
from collections.abc import Callable, Iterable

import numpy as np

# Gives a search's candidates, best first. Each is a list of formulas, or of columns' names.
Candidates = Callable[[], Iterable[list[str]]]


class Step:
    """A search as it stands after one iteration. A `callback` is given one.

    A candidate is a list of texts: the features of a formula, or the names of a subset's columns.

    Attributes
    ----------
    iteration : its number. 0 is the starting population.
    record : the iteration's row of `history_`, as a dict.
    """

    def __init__(self, record: dict[str, float]) -> None:
        self.iteration, self.record = int(record["iteration"]), dict(record)
        self._candidates: Candidates | None = None

    @functools.cached_property
    def best(self) -> list[str]:
        """The best candidate so far. Read it before the callback returns."""
        return next(iter(self._listed()), [])

    def population(self) -> list[list[str]]:
        """The candidates that the search now holds, best first."""
        return list(self._listed())

    def _listed(self) -> Iterable[list[str]]:
        if self._candidates is None:
            raise RuntimeError(
                "The search has moved on: read step.best and step.population() within the callback."
            )
        return self._candidates()

    def __repr__(self) -> str:
        return f"Step({self.record})"


Callback = Callable[[Step], object]


def asks_to_stop(callback: Callback, record: dict[str, float], candidates: Candidates) -> bool:
    """Call the callback. Only True stops the search, so it may end on a call like `file.write`."""
    step = Step(record)
    step._candidates = candidates
    try:
        answer = callback(step)
    finally:
        step._candidates = None
    return isinstance(answer, bool | np.bool_) and bool(answer)
