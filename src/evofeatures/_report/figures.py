"""Matplotlib set-up that every plot shares."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evofeatures._core.extras import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
MAIN, ACCENT, MUTED = COLOURS[0], COLOURS[1], "#9aa3ad"


def require_plots() -> None:
    """Raise ImportError, with advice, unless the `plots` extra is installed."""
    for module in ("matplotlib", "jinja2"):
        import_extra(module, "plots", "A plot or report")


def axes(ax: "Axes | None", size: tuple[float, float] = (5.5, 3.6)) -> "Axes":
    """`ax` in our style, or else the axes of a new pyplot figure, which a notebook shows."""
    if ax is None:
        require_plots()
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def off_screen(size: tuple[float, float], rows: int = 1, columns: int = 1) -> Any:
    """Axes of a figure that pyplot does not know, so that no window or global state is touched."""
    require_plots()
    from matplotlib.figure import Figure

    return Figure(figsize=size, layout="constrained").subplots(rows, columns)


def safe_label(text: object, width: int = 40) -> str:
    """A user's text as a label: shortened, and with no `$` for Matplotlib to read as maths."""
    label = str(text)
    return (label if len(label) <= width else label[: width - 1] + "…").replace("$", r"\$")


def bars(ax: "Axes", shares: pd.Series, label: str) -> "Axes":
    """Draw a horizontal bar for each named share, the first on top."""
    ax.barh(range(len(shares)), shares, color=MAIN, height=0.7)
    ax.set_yticks(range(len(shares)), [safe_label(name, 28) for name in shares.index])
    ax.set(xlabel=label, ylim=(max(len(shares), 4) - 0.4, -0.6))
    ax.xaxis.set_major_formatter("{x:.0%}")
    return ax


def sample_indices(count: int, most: int) -> np.ndarray:
    """The indices of a fixed random sample of `most` out of `count` points, to keep pages small."""
    return np.random.default_rng(0).permutation(count)[:most]
