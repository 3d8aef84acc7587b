"""A part of the report that only some models have, as plain text and plots."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from evofeatures._estimators.notes import Note


class Plot(NamedTuple):
    id: str
    title: str
    caption: str
    draw: Callable[..., Any]  # Called as `draw(ax=ax)`.


class Section(NamedTuple):
    id: str
    title: str
    notes: Sequence[Note] = ()
    plots: Sequence[Plot] = ()
    small_caption: str = ""
    small_plots: Sequence[Plot] = ()  # In a grid, under that one caption.
