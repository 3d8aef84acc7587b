"""Saves and loads fitted models as versioned JSON. docs/model-format.md describes the file."""

import hashlib
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from sklearn.utils.validation import check_is_fitted

import evofeatures
from evofeatures._core.files import StrPath, write_atomically
from evofeatures._estimators.base import TableEstimator, Unsaved
from evofeatures._search.loop import StopReason
from evofeatures._tables.encoding import Encoding

FORMAT = "evofeatures-model"
VERSION = 1
MAX_FILE_BYTES = 256 * 2**20
_ESTIMATORS = ("EvolutionaryRegressor", "FeatureConstructor", "FeatureSelector")


class _Envelope(msgspec.Struct):
    """The part of the file that is the same in every version."""

    format: str
    version: Annotated[int, msgspec.Meta(ge=1)]
    written_by: str = ""
    checksum: str = ""
    model: Any = None


class _Model(msgspec.Struct, forbid_unknown_fields=True):
    estimator: str
    params: dict[str, Any]
    encoding: Encoding
    history: list[dict[str, Any]]
    n_iter: Annotated[int, msgspec.Meta(ge=0)]
    stop_reason: StopReason
    state: Any


def save(model: TableEstimator, path: StrPath) -> None:
    """Write a fitted estimator to `path` as JSON. A failed write leaves an existing file whole.

    A parameter that is an object, such as your own estimator, scorer or splitter, is saved as a
    description: the loaded model predicts and transforms, and refitting needs it passed again.
    """
    known = [c.__name__ for c in type(model).__mro__ if c.__name__ in _ESTIMATORS]
    if not (known and isinstance(model, TableEstimator)):
        raise TypeError(
            f"save(model, path) takes one of {', '.join(_ESTIMATORS)}; got {type(model).__name__}."
        )
    check_is_fitted(model)
    names = getattr(evofeatures, known[0])().get_params(deep=False)
    content = _Model(
        estimator=known[0],
        params={name: _pack(getattr(model, name)) for name in names},
        encoding=model._encoding,
        history=[{key: _pack(value) for key, value in row.items()} for row in model._history],
        n_iter=int(model.n_iter_),
        stop_reason=model.stop_reason_,
        state=model._dump_state(),
    )
    plain = msgspec.json.decode(msgspec.json.encode(content, enc_hook=lambda item: item.tolist()))
    envelope = _Envelope(FORMAT, VERSION, evofeatures.__version__, checksum(plain), plain)
    text = msgspec.json.encode(envelope) + b"\n"
    if len(text) > MAX_FILE_BYTES:
        raise ValueError(f"This model is over the limit of {MAX_FILE_BYTES >> 20} MB for a file.")
    write_atomically(path, text)


def load(path: StrPath) -> Any:
    """Read an estimator that `save` wrote. No code from the file is run.

    Raises ValueError if the file is not a model, is damaged or edited, or is of a newer version.
    """
    envelope = _read_envelope(Path(path))
    try:
        if checksum(envelope.model) != envelope.checksum:
            raise ValueError("its content does not match its checksum")
        return _restore(msgspec.convert(envelope.model, _Model))
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        cause = str(error).rstrip(".")
        raise ValueError(f"The model file {path} was edited or is damaged: {cause}.") from None


def checksum(content: Any) -> str:
    """A hash that indentation, line endings and the order of keys do not change."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _read_envelope(path: Path) -> _Envelope:
    with path.open("rb") as file:
        text = file.read(MAX_FILE_BYTES + 1) if path.stat().st_size <= MAX_FILE_BYTES else None
    if text is None or len(text) > MAX_FILE_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB for a model file.")
    not_a_model = ValueError(f"{path} is not an evofeatures model file.")
    try:
        envelope = msgspec.json.decode(text.decode("utf-8-sig"), type=_Envelope)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        if FORMAT.encode() not in text[:200]:
            raise not_a_model from None
        raise ValueError(f"The model file {path} is truncated or damaged: {error}.") from None
    if envelope.format != FORMAT:
        raise not_a_model
    if envelope.version > VERSION:
        raise ValueError(
            f"The model file {path} has format version {envelope.version}, newer than the "
            f"version {VERSION} that this release reads. Upgrade evofeatures."
        )
    return envelope


def _restore(content: _Model) -> TableEstimator:
    if content.estimator not in _ESTIMATORS:
        raise ValueError(f"this release has no estimator {content.estimator!r}")
    content.encoding.validate()
    model = getattr(evofeatures, content.estimator)()
    if unknown := content.params.keys() - model.get_params(deep=False).keys():
        raise ValueError(f"{content.estimator} has no parameter {min(unknown)!r}")
    model.set_params(**{name: _unpack(value) for name, value in content.params.items()})
    model._adopt_encoding(content.encoding)
    model._history = [{key: _unpack(v) for key, v in row.items()} for row in content.history]
    model.n_iter_, model.stop_reason_ = content.n_iter, content.stop_reason
    model._restore_state(msgspec.convert(content.state, model._State))
    return model


def _pack(value: Any) -> Any:
    """A parameter as JSON. What JSON cannot say becomes an object with one key, its kind."""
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
