"""Each image measurement as its definition reads, from the pixels of one image in [0, 1]."""

import numpy as np

from evofeatures._trees.expression import from_nodes
from tests.trees.oracles import naive_value


def pixels_in(region, plane):
    box = plane[region.y : region.y + region.height, region.x : region.x + region.width]
    if region.shape != "circle":
        return box.ravel()
    down, across = np.indices(box.shape) + 0.5 - region.width / 2
    return box[np.hypot(down, across) <= region.width / 2]


def gradients(image):
    """Each pixel's strength, and its direction in eighths of a turn."""
    edged = np.pad(image, 1, mode="edge")
    dx, dy = edged[1:-1, 2:] - edged[1:-1, :-2], edged[2:, 1:-1] - edged[:-2, 1:-1]
    return np.hypot(dx, dy), np.arctan2(dy, dx) / (np.pi / 4) % 8


def histogram(region, slopes):
    strength, direction = (pixels_in(region, plane) for plane in slopes)
    lower, upper_share = direction.astype(int), direction % 1
    votes = np.bincount(lower % 8, strength * (1 - upper_share), 8)
    votes += np.bincount((lower + 1) % 8, strength * upper_share, 8)
    return votes / (votes.sum() or 1)


def measured(measurement, image, slopes):
    kind, which, (region, *other) = measurement
    if kind == "contrast":
        return pixels_in(region, slopes[0]).mean() / 2
    if kind == "distance":
        return np.linalg.norm(histogram(region, slopes) - histogram(other[0], slopes))
    if kind in ("hog", "edges"):
        return histogram(region, slopes)[which :: 8 if kind == "hog" else 4].sum()
    return getattr(np, kind.replace("sd", "std"))(pixels_in(region, image))


def tree_outputs(trees, measurements, images):
    """Each measurement is taken once on each image, and each image's gradients once."""
    slopes = map(gradients, images)
    values = np.array(
        [
            [measured(m, image, own) for m in measurements]
            for image, own in zip(images, slopes, strict=True)
        ]
    )
    return np.array([naive_value(from_nodes(tree), values.T) for tree in trees])


def surf(region, image):
    """Haar responses on a 20 x 20 grid, summed in 4 x 4 cells."""
    cells = np.zeros((4, 4, 4))
    ry, rx = (max(int(side / 20 + 0.5), 1) for side in (region.height, region.width))
    for down, across in np.ndindex(20, 20):
        y = np.clip(region.y + int((down + 0.5) * region.height / 20 + 0.5), ry, len(image) - ry)
        x = np.clip(region.x + int((across + 0.5) * region.width / 20 + 0.5), rx, len(image.T) - rx)
        patch = image[y - ry : y + ry, x - rx : x + rx]
        dx, dy = patch[:, rx:].sum() - patch[:, :rx].sum(), patch[ry:].sum() - patch[:ry].sum()
        cells[down // 5, across // 5] += dx, abs(dx), dy, abs(dy)
    return cells.ravel() / np.linalg.norm(cells)
