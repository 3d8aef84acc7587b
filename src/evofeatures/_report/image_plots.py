"""Plots of a fitted image classifier."""

from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from evofeatures._report.figures import COLOURS, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED = 30


def regions(model: Any, image: Any, ax: "Axes | None" = None) -> "Axes":
    """Draw one grey `image`, with the outline and name of each row of `model.regions_`."""
    table, image = model.regions_, np.asarray(image)
    if image.shape != model.image_shape_:
        raise ValueError(f"image must have the shape {model.image_shape_}; got {image.shape}.")
    ax = axes(ax)
    from matplotlib.patches import Ellipse, Rectangle

    height, width = image.shape
    ax.imshow(image, cmap="gray", extent=(0, width, height, 0), interpolation="nearest")
    for (name, shape, x, y, across, down), colour in zip(table.itertuples(), cycle(COLOURS[:-1])):
        style: dict[str, Any] = {"fill": False, "color": colour, "linewidth": 1.5}
        if shape == "circle":
            ax.add_patch(Ellipse((x + across / 2, y + down / 2), across, down, **style))
        else:
            ax.add_patch(Rectangle((x, y), across, down, **style))
        if len(table) <= _MOST_NAMED:
            label = {"facecolor": colour, "linewidth": 0, "pad": 1}
            ax.text(x, y, name, color="white", fontsize="small", va="top", bbox=label)
    ax.set_axis_off()
    return ax
