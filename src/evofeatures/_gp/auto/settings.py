"""The default method's settings."""

from typing import Annotated

import msgspec

from evofeatures._core.settings import Probability, Settings

OPERATORS = (
    *("add", "sub", "mul", "div", "max", "min", "gt", "square", "root", "ln", "pow"),
    *("abs", "exp", "sin", "cos"),
)
POPULATION = 150
SIZE_LIMIT, CLASS_SIZE_LIMIT = 500, 200  # Of one output's formula, without `max_size`.
TERM_LIMIT = 100
SEARCH_ROWS = 20_000


def default_rounds(n_rows: int, n_outputs: int) -> int:
    """Small tables gain from fresh starts, and classes share the work."""
    return max((6 if n_rows <= 2000 else 3) // n_outputs, 1)


class SearchSettings(Settings, frozen=True):
    parsimony: Annotated[float, msgspec.Meta(ge=0.01, le=1000)] = 1.0
    generations: Annotated[int, msgspec.Meta(ge=0)] = 15
    macro_rate: Probability = 0.3
    polish: bool = True
    distil: bool = True


class AutoSettings(SearchSettings, frozen=True):
    clip_piled_ends: bool = True
