"""Runs any image method to its end, on as many images as `max_time` allows."""

import math
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

from evofeatures._core.clock import search_clock
from evofeatures._image.auto import AutoSearch
from evofeatures._image.job import ImageJob, RegionSearch
from evofeatures._image.model import ImageModel
from evofeatures._image.surf_search import SurfSearch
from evofeatures._image.tree_search import RegionTreeSearch
from evofeatures._search.loop import Budget, Record, StopReason, advance
from evofeatures._search.progress import Progress

_SEARCHES: dict[str, type[RegionSearch]] = {"auto": AutoSearch, "gp-surf": SurfSearch}
_ALWAYS_AFFORDABLE_PIXELS, _ALWAYS_AFFORDABLE_IMAGES = 2**22, 1024
_FIRST_GENERATION_SHARE = 0.25  # Of `max_time`.
_GROWTH = 4

Warm = tuple[int, Any, list[Record]]  # How many images are searched, the state, and the history.


class ImageResult(NamedTuple):
    model: ImageModel
    history: list[Record]
    stop_reason: StopReason
    warm_state: Warm


def run_method(method: str, job: ImageJob, warm: Warm | None) -> ImageResult:
    kind, budget = _SEARCHES.get(method, RegionTreeSearch), job.budget
    count, reserve = (warm[0], 0.0) if warm else _affordable_images(kind, job)
    if count < len(job.images):
        message = f"To keep within max_time, the fit uses {count:,} of {len(job.images):,} images."
        warnings.warn(message, stacklevel=3)
    search, history = kind(job.sample(count)), list(warm[2]) if warm else []
    # By generation, since an interruption can fall between a step and its record.
    states = {len(history) - 1: warm[1] if warm else None}

    def step() -> Record:
        generation = len(history)
        search.stack.budget = budget if generation else Budget()
        states.pop(generation - 2, None)
        states[generation], record = search.step(states[generation - 1], generation)
        return record

    def warm_state() -> Warm:
        return count, states[len(history) - 1], history

    def candidates() -> Iterator[list[str]]:
        return search.candidates(warm_state()[1])

    limit = budget.max_time
    budget.max_time = limit and limit - reserve  # The final model takes one more pass.
    with Progress("Evolving", job.max_iter + 1 - len(history), job.verbose) as progress:
        stop_reason = advance(step, history, job.max_iter, budget, progress, warm_state, candidates)
    budget.max_time, search.stack.budget = limit, Budget()
    model = budget.finish(lambda: search.model(warm_state()[1]))
    return ImageResult(model, history, stop_reason, warm_state())


def _affordable_images(kind: type[RegionSearch], job: ImageJob) -> tuple[int, float]:
    """How many images `max_time` allows, and the seconds that a first generation on them takes.

    The first generation cannot be cut short, so it is tried on larger and larger samples.
    """
    total = len(job.images)
    is_small = job.images.size <= _ALWAYS_AFFORDABLE_PIXELS and total <= _ALWAYS_AFFORDABLE_IMAGES
    if is_small or job.budget.remaining() == math.inf:
        return total, 0.0
    count = min(max(job.n_classes, min(_ALWAYS_AFFORDABLE_PIXELS // job.images[0].size, 32)), total)
    # Loading the kernels says nothing about the cost of an image.
    kind(job.sample(2)).step(None, 0)
    while True:
        started = search_clock()
        kind(job.sample(count)).step(None, 0)
        each = (search_clock() - started) / count
        affordable = max(int(_FIRST_GENERATION_SHARE * job.budget.remaining() / each), count)
        if affordable >= total or affordable < _GROWTH * count:
            return min(affordable, total), each * min(affordable, total)
        count *= _GROWTH
