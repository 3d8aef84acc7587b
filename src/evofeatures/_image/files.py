"""Reads image files, and folders of them, as grey levels from 0 to 255."""

import os
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from evofeatures._core.extras import import_extra
from evofeatures._image.arrays import check_size

Size = tuple[int, int]  # Width and height.

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "PPM", "WEBP")
# A file with such a name is meant as an image, so it is an error if it cannot be read.
_IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".pbm", ".pgm", ".ppm", ".webp"),
    *(".heic", ".heif", ".avif", ".jp2", ".dcm", ".dng", ".svg"),
)
_LITTER = ("thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "@eadir", "icon\r")
_LEVELS_IN_8_BITS = 257  # 65,535 / 255


def read_training_folder(folder: Path, size: Size | None) -> tuple[np.ndarray, np.ndarray]:
    """The images in each subfolder, at any depth, and for each the name of its subfolder."""
    entries = _entries(folder)
    if loose := _images_among(entry for entry in entries if not entry.is_dir()):
        raise ValueError(f"{loose[0]} has no class: {folder} must hold a folder for each class.")
    classes = [entry for entry in entries if entry.is_dir()]
    if len(classes) < 2:
        raise ValueError(
            f"{folder} must hold a folder for each class, at least 2; it has {len(classes)}."
        )
    for split in classes:
        if split.name.lower() in ("train", "training") and any(map(Path.is_dir, _entries(split))):
            raise ValueError(f"{folder} holds splits, not classes. Pass {split} instead.")
    files = [(path, printable(each.name)) for each in classes for path in image_files([each])]
    images = [read_image(path, size) for path, _ in files]
    usual = Counter(image.shape for image in images).most_common(1)[0][0]
    for (path, _), image in zip(files, images, strict=True):
        require_shape(path, image, usual, "the usual size here is")
    return np.stack(images), np.array([label for _, label in files], dtype=object)


def image_files(paths: Iterable[Path]) -> list[Path]:
    """Each file as it is, and for each folder the images at any depth, in order of name."""
    files = []
    for path in paths:
        if not (found := _images_among(_walk(path, set())) if path.is_dir() else [path]):
            raise ValueError(f"The folder {path} holds no image.")
        files += found
    return files


def read_image(path: Path, size: Size | None) -> np.ndarray:
    """The image upright and in grey, with white behind anything transparent."""
    pillow = _pillow()
    with path.open("rb") as file:
        try:
            image = pillow.Image.open(file, formats=_FORMATS)
            frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)  # A photo.
            grey = _grey(pillow.ImageOps.exif_transpose(image))
        except pillow.UnidentifiedImageError:
            raise ValueError(
                f"Cannot read {path}: it is damaged, or is none of {', '.join(_FORMATS)}."
            ) from None
        except Exception as error:  # Pillow's decoders raise many types.
            raise ValueError(f"Cannot read {path}: {str(error).rstrip('.')}.") from None
    if frames > 1:
        raise ValueError(f"{path} holds {frames} frames. Save each as a file of its own.")
    if not np.isfinite(grey).all():
        raise ValueError(f"{path} contains NaN or infinity.")
    if size:
        resized = pillow.Image.fromarray(grey).resize(size, pillow.Image.Resampling.BILINEAR)
        grey = np.asarray(resized)
    check_size(grey.shape[0], grey.shape[1], str(path))
    return grey


def require_shape(path: Path, image: np.ndarray, shape: tuple[int, ...], whose: str) -> None:
    if image.shape != shape:
        found, wanted = (f"{width}x{height}" for height, width in (image.shape, shape))
        raise ValueError(
            f"{path} is {found}, but {whose} {wanted}. To scale every image to that, pass "
            f"--resize {wanted}."
        )


def printable(name: str | Path) -> str:
    """A file's name may hold bytes that are no text."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _grey(image: Any) -> np.ndarray:
    if image.mode == "F":
        return np.asarray(image)
    if image.mode.startswith("I"):  # `convert` would clip 16 bits to 8, not scale them.
        return np.asarray(image).astype(np.float32) / _LEVELS_IN_8_BITS
    if image.has_transparency_data:
        white = _pillow().Image.new("RGBA", image.size, "white")
        white.alpha_composite(image.convert("RGBA"))
        image = white
    return np.asarray(image.convert("L"))


def _entries(folder: Path) -> list[Path]:
    return sorted(
        entry
        for entry in folder.iterdir()
        if not entry.name.startswith(".") and entry.name.lower() not in _LITTER
    )


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    visited.add(folder.resolve())
    for entry in _entries(folder):
        if not entry.is_dir():
            yield entry
        elif entry.resolve() not in visited:  # A link may lead back up.
            yield from _walk(entry, visited)


def _images_among(paths: Iterable[Path]) -> list[Path]:
    images: list[Path] = []
    others: list[Path] = []
    for path in paths:
        (images if _is_image(path) else others).append(path)
    if others:
        more = f" and {len(others) - 1:,} more" if len(others) > 1 else ""
        warnings.warn(f"Left out what is not an image: {others[0]}{more}.", stacklevel=2)
    return images


def _is_image(path: Path) -> bool:
    if path.suffix.lower() in _IMAGE_SUFFIXES:
        return True
    if not path.is_file():
        return False
    pillow = _pillow()
    try:
        pillow.Image.open(path, formats=_FORMATS).close()
    except (pillow.UnidentifiedImageError, ValueError):  # Any text that starts "P1" tempts PPM.
        return False
    return True


def _pillow() -> Any:
    import_extra("PIL.ImageOps", "images", "Reading image files")  # It imports PIL.Image too.
    return sys.modules["PIL"]
