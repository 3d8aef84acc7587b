"""Checks a user's array of images."""

import warnings
from typing import Any

import numpy as np

from evofeatures._image.integrals import MAX_PIXELS, REACH

_EXPECTED = "X must hold grey images, with the shape (images, height, width)"
_ADVICE = {
    2: " Use X.reshape(-1, height, width) for flattened images, or X[None] for one image.",
    4: " For colour images, use X.mean(axis=-1).",
}
_FAINT = 0.01  # Of the training images' range.


def as_images(X: Any) -> np.ndarray:
    """`X` as an array of real numbers, in its own type: chunks of it are converted when used."""
    if getattr(X, "dtype", None) == "O" and X.ndim == 1:  # Such as a Series of arrays.
        X = list(X)
    if isinstance(X, list | tuple):
        shapes = list(map(np.shape, X))
        for index, shape in enumerate(shapes):
            if shape != shapes[0]:
                raise ValueError(
                    f"Image {index} has the shape {shape}, but image 0 has {shapes[0]}."
                )
    images = np.asarray(X)
    if images.ndim == 4 and images.shape[3] == 1:
        images = images[..., 0]
    if images.ndim != 3 or images.size == 0:
        advice = _ADVICE.get(images.ndim, "")
        raise ValueError(f"{_EXPECTED}; got {type(X).__name__} of shape {images.shape}.{advice}")
    if images.dtype == object:
        images = images.astype(np.float64)
    if images.dtype.kind not in "biuf":
        raise ValueError(f"{_EXPECTED}; got values of type {images.dtype}.")
    check_size(*images.shape[1:])
    if not np.isfinite(pixel_range(images)).all():
        index = next(i for i, image in enumerate(images) if not np.isfinite(image).all())
        raise ValueError(f"Image {index} contains NaN or infinity.")
    return images


def check_size(height: int, width: int, subject: str = "An image") -> None:
    if height * width > MAX_PIXELS:
        raise ValueError(
            f"{subject} is {width}x{height}, over the limit of {MAX_PIXELS:,} pixels. Resize it."
        )


def pixel_range(images: np.ndarray) -> tuple[float, float]:
    return float(images.min()), float(images.max())


def check_like_training(
    images: np.ndarray, shape: tuple[int, int], trained: tuple[float, float]
) -> None:
    """Refuse another size, and warn of another unit, such as 0-255 for 0-1."""
    if images.shape[1:] != shape:
        raise ValueError(
            f"X has images of the shape {images.shape[1:]}, but the model was fitted on {shape}."
        )
    (low, high), (least, most) = trained, pixel_range(images)
    span = high - low
    if least < low - REACH * span or most > high + REACH * span or 0 < most - least < _FAINT * span:
        warnings.warn(
            f"These images' pixels run from {least:g} to {most:g}, but the training images' ran "
            f"from {low:g} to {high:g}. Are they in the same unit?",
            stacklevel=4,
        )
