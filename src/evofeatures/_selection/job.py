"""Everything that one fit hands to a search."""

from dataclasses import dataclass

from evofeatures._core.threads import Threads
from evofeatures._search.loop import Budget
from evofeatures._selection.dataset import Dataset
from evofeatures._selection.objectives.choose import Scoring
from evofeatures._selection.space import Space

FOLD_STREAM, LEARNER_STREAM, SCREEN_STREAM, SEARCH_STREAM = range(4)


@dataclass(frozen=True)
class Job:
    data: Dataset
    space: Space
    asked: Scoring
    seed: int
    threads: Threads
    budget: Budget
    population_size: int | None = None
    max_iter: int | None = None
    verbose: int | None = 0
