"""The commands' work on image files. Import it inside the command: it is heavy."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evofeatures._cli.output import print_columns, print_json
from evofeatures._image import files
from evofeatures._image.arrays import check_size

_PIXELS_AT_ONCE = 2**24
_DIGITS = 4
_MOST_PRINTED = 20


def load_training(folder: str, resize: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Read the images and labels of a folder that has a subfolder for each class."""
    return files.read_training_folder(Path(folder), _size(resize))


def load_like_training(model: Any, path: Path, resize: str | None) -> np.ndarray:
    """Read one image, and check that it has the shape that the model was fitted on."""
    image = files.read_image(path, _size(resize))
    files.require_shape(path, image, model.image_shape_, "the model was fitted on")
    return image


def results(
    model: Any, compute: Callable[[np.ndarray], pd.DataFrame], source: str, resize: str | None
) -> Iterator[pd.DataFrame]:
    """Yield `compute` of an image, or of a folder's images in blocks, with each file's name."""
    paths, count = files.image_files([Path(source)]), _PIXELS_AT_ONCE // model.n_features_in_ + 1
    for start in range(0, len(paths), count):
        block = paths[start : start + count]
        result = compute(np.stack([load_like_training(model, path, resize) for path in block]))
        result.insert(0, "file", list(map(files.printable, block)))
        yield result


def print_model(model: Any, as_json: bool) -> None:
    regions = model.regions_.rename_axis("region").reset_index()
    if as_json:
        print_json(
            {
                "classes": model.classes_,
                "regions": regions.to_dict("records"),
                "expressions": model.expressions_,
                "coef": model.coef_,
                "intercept": model.intercept_,
                "n_iter": model.n_iter_,
                "stop_reason": model.stop_reason_,
            }
        )
        return
    print("\n".join(model._model.expressions(_DIGITS)[:_MOST_PRINTED]))
    if (more := len(model.expressions_) - _MOST_PRINTED) > 0:
        print(f"... and {more} more features.")
    print()
    print_columns(regions.columns, regions.head(_MOST_PRINTED).itertuples(index=False))
    print(f"\n{len(regions)} regions, after {model.n_iter_} iterations ({model.stop_reason_}).")
    print("To see them on an image, run `evofeatures regions`.")


def _size(resize: str | None) -> files.Size | None:
    if resize is None:
        return None
    if not (match := re.fullmatch(r"([1-9]\d{0,4})[xX]([1-9]\d{0,4})", resize)):
        raise ValueError(f"--resize takes WIDTHxHEIGHT, such as 100x40; got {resize!r}.")
    width, height = map(int, match.groups())
    check_size(height, width, subject="--resize")
    return width, height
