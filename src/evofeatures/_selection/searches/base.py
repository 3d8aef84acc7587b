"""What every search is given and must offer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from evofeatures._core.extension import Extension
from evofeatures._core.settings import Probability, Settings
from evofeatures._core.threads import Threads
from evofeatures._search.loop import Budget
from evofeatures._selection.dataset import SelectionData
from evofeatures._selection.evaluator import Subset
from evofeatures._selection.objectives.base import Objective
from evofeatures._selection.space import Space
from evofeatures._selection.statistics import Statistics

NonNegative = Annotated[float, Meta(ge=0, le=1e6)]
Threshold = Annotated[float, Meta(gt=0, lt=1)]


class SearchSettings(Settings, frozen=True, kw_only=True):
    """The settings of the filters, which every method takes."""

    bins: Annotated[int, Meta(ge=2, le=255)] | None = None
    relevance_weight: Probability = 0.9
    purity: Annotated[float, Meta(gt=0.5, le=1)] = 0.8


@dataclass(frozen=True)
class Turn:
    """One iteration's view of the problem. A search must keep no reference to it.

    A subset is a mask: a boolean for each unit, which is a column or a group of columns that are
    kept or dropped together. Fixed columns are no units: they are in every subset.

    Attributes
    ----------
    evaluate : takes an array with a mask in each row, and gives their losses. Lower is better. The
        best subsets that it is given become the result and the front.
    space : `n_units` is a mask's length. `sizes(masks)` counts their columns, and
        `repair_at_random(masks, rng)` brings them within the limits, such as `max_features`.
    stats : `usefulness` has each unit's relevance to the target, taken alone.
    rng : this iteration's NumPy generator, which follows from `random_state`.
    iteration, max_iter : this iteration's number, and the last one's.
    threads, budget, objective, evaluate_with : what our own searches need besides.
    """

    evaluate: Callable[..., np.ndarray]
    space: Space
    stats: Statistics
    threads: Threads
    rng: np.random.Generator
    iteration: int
    max_iter: int
    budget: Budget = field(default_factory=Budget)
    objective: Objective | None = None  # The one that `evaluate` scores by.
    evaluate_with: Any = None  # Takes another objective and masks. These cannot become the result.

    @property
    def progress(self) -> float:
        """0 at the start, and 1 in the last iteration."""
        return self.iteration / self.max_iter

    def scored(self, mask: np.ndarray) -> Subset:
        """One `mask`, evaluated, with its `loss` and `size`."""
        return Subset(mask, float(self.evaluate(mask[None])[0]), int(self.space.sizes(mask)))

    def coin_flips(self, count: int) -> np.ndarray:
        """`count` valid masks in which each unit had an even chance."""
        masks = self.rng.integers(2, size=(count, self.space.n_units), dtype=bool)
        return self.space.repair_at_random(masks, self.rng)


class SubsetSearch(Extension):
    """A search over subsets. Subclass it, and pass an instance as `FeatureSelector(method=...)`.

    Keep the search's state in attributes. Each fit works on its own copy. `max_iter` is 100 by
    default. Our searches' attributes go into checkpoints, and so keep their names.

    Attributes
    ----------
    population : the selector's `population_size`, 30 by default.
    finished : set it to True to end the search.
    answer : set it to `turn.scored(mask)` to choose the result. Otherwise the least loss wins.
    weights : set it to a number for each entry of a mask, and it becomes the selector's `scores_`.
    settings : the selector's `method_params`.
    front, is_panel, current : reserved for our own searches.
    """

    answer: Subset | None = None
    """The method's own result. While it is None, the result is taken from the archive's front."""

    front: Sequence[Subset] = ()
    """The subsets to offer beside the answer. If there are none, the archive's front is."""

    is_panel = False
    """Whether the answer is a marker panel, and the front its first marker, first two and so on."""

    weights: np.ndarray | None = None
    """A score per unit, for methods that rank."""

    current: Any = None
    """Where a search that passes through subsets over the cap has got to."""

    finished = False

    settings: Any
    population: int

    def __init__(self, settings: Any = None, population: int | None = None) -> None:
        if population is not None:  # A user's search is given both when a fit copies it.
            self.settings, self.population = settings, population

    def check_size(self, data: SelectionData) -> None:
        """Raise ValueError, naming a method that does scale, if this one cannot take `data`."""

    def start(self, turn: Turn) -> None:
        """Run iteration 0, whose `turn` must evaluate a subset."""
        raise NotImplementedError

    def step(self, turn: Turn) -> None:
        """Run one later iteration, with its own `turn`."""
        raise NotImplementedError


def distinct_others(rng: np.random.Generator, population: int, count: int) -> np.ndarray:
    """For each member, `count` different other members, as (count, population)."""
    keys = rng.random((population, population))
    np.fill_diagonal(keys, np.inf)
    return np.argsort(keys, axis=1)[:, :count].T


def tournament(rng: np.random.Generator, order: np.ndarray, count: int, size: int) -> np.ndarray:
    """`count` winners of tournaments among the members listed, best first, in `order`."""
    return order[rng.integers(len(order), size=(count, size)).min(axis=1)]
