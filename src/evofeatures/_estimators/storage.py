"""Saves and loads fitted estimators."""

import math
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace
from sklearn.utils.validation import check_is_fitted

import evofeatures
from evofeatures._core.files import StrPath
from evofeatures._estimators.model_file import (
    ESTIMATORS,
    Content,
    read_content,
    reported_as_damage,
    write_content,
)
from evofeatures._estimators.searching import SearchingEstimator, Unsaved
from evofeatures._model.check import check_levels
from evofeatures._model.privacy import without_needless_labels
from evofeatures._tables.encoding import Encoding


def save(model: SearchingEstimator, path: StrPath) -> None:
    """Write a fitted estimator to `path` as JSON. A failed write leaves an existing file whole.

    A parameter that is an object, such as your own estimator, scorer or splitter, is saved as a
    description: the loaded model predicts and transforms, and refitting needs it passed again.
    A `callback` is left out.
    """
    known = [c.__name__ for c in type(model).__mro__ if c.__name__ in ESTIMATORS]
    if not (known and isinstance(model, SearchingEstimator)):
        raise TypeError(
            f"save(model, path) takes one of {', '.join(ESTIMATORS)}; got {type(model).__name__}."
        )
    check_is_fitted(model)
    names = getattr(evofeatures, known[0])().get_params(deep=False)
    encoding, state = getattr(model, "_encoding", None), model._dump_state()
    if encoding is not None:
        keeps_features = bool(getattr(model, "_keeps_columns", False))
        encoding, state = _without_needless_labels(encoding, state, keeps_features)
    content = Content(
        estimator=known[0],
        params={name: _pack(getattr(model, name)) for name in names if name != "callback"},
        encoding=encoding,
        history=[{key: _pack(value) for key, value in row.items()} for row in model._history],
        n_iter=int(model.n_iter_),
        stop_reason=model.stop_reason_,
        state=state,
    )
    write_content(content, path, _restore)


def load(path: StrPath) -> Any:
    """Read an estimator that `save` wrote to `path`. No code from the file is run.

    Raises ValueError if the file is not a model, is damaged or edited, or is of a newer version.
    """
    content = read_content(path)
    with reported_as_damage(path):
        return _restore(content)


def _without_needless_labels(
    encoding: Encoding, state: Any, keeps_features: bool
) -> tuple[Encoding, Any]:
    """Remove the category labels that no row of the front needs, so that the file omits them.

    Each row of a front has a formula, or a selector's columns, or both.
    """
    formulas = [row.formula for row in state.front if row.formula]
    columns = {column for row in state.front for column in getattr(row, "columns", ())}
    encoding, formulas = without_needless_labels(encoding, formulas, columns, keeps_features)
    front = (replace(row, formula=formulas.pop(0)) if row.formula else row for row in state.front)
    return encoding, replace(state, front=tuple(front))


def _restore(content: Content) -> SearchingEstimator:
    """Build a fitted estimator from a file's content, validating its state."""
    model = getattr(evofeatures, content.estimator)()
    if unknown := content.params.keys() - model.get_params(deep=False).keys():
        raise ValueError(f"{content.estimator} has no parameter {min(unknown)!r}")
    model.set_params(**{name: _unpack(value) for name, value in content.params.items()})
    if content.encoding is not None:
        model._adopt_encoding(content.encoding)
    model._history = [{key: _unpack(v) for key, v in row.items()} for row in content.history]
    model.n_iter_, model.stop_reason_ = content.n_iter, content.stop_reason
    model._restore_state(state := msgspec.convert(content.state, model._State))
    if content.encoding is not None:
        for formula in filter(None, (row.formula for row in state.front)):
            check_levels(formula, content.encoding)
    return model


def _pack(value: Any) -> Any:
    """Convert a parameter to JSON. A type that JSON lacks becomes `{kind: value}`."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | range):
        return [_pack(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": [_pack(item) for item in value]}
    if isinstance(value, Mapping):
        return {"dict": [[_pack(key), _pack(item)] for key, item in value.items()]}
    if isinstance(value, Unsaved):
        return {"description": value.description}
    # A function's repr holds its address, which would make two saves of one model differ.
    return {"description": getattr(value, "__qualname__", None) or repr(value).split(" at 0x")[0]}


def _unpack(value: Any) -> Any:
    """The inverse of `_pack`."""
    match value:
        case list():
            return [_unpack(item) for item in value]
        case {"float": "nan" | "inf" | "-inf" as text}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(_unpack(items))
        case {"dict": list(pairs)}:
            try:
                return dict(_unpack(pairs))
            except TypeError:
                raise ValueError("a parameter is malformed") from None
        case {"description": str(text)}:
            return Unsaved(text)
        case dict():
            raise ValueError("a parameter is malformed")
    return value
