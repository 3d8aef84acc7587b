"""The model file: versioned JSON that docs/model-format.md describes.

This module does not import scikit-learn, which would double the time of `evofeatures predict`.
"""

import contextlib
import hashlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec

import evofeatures
from evofeatures._core.files import StrPath, write_atomically
from evofeatures._migrations.model_files import upgraded
from evofeatures._model.check import check_formula, check_levels
from evofeatures._model.classes import check_classes
from evofeatures._model.formula import Formula, Label, n_outputs
from evofeatures._model.survival import Baseline
from evofeatures._search.loop import StopReason
from evofeatures._tables.encoding import Encoding

FORMAT = "evofeatures-model"
VERSION = 3
MAX_FILE_BYTES = 256 * 2**20
ESTIMATORS = (
    "EvolutionaryClassifier",
    "EvolutionaryRegressor",
    "EvolutionarySurvival",
    "FeatureConstructor",
    "FeatureSelector",
    "ImageClassifier",
)


class _Envelope(msgspec.Struct):
    """The part of the file that is the same in every version."""

    format: str
    version: Annotated[int, msgspec.Meta(ge=1)]
    written_by: str = ""
    checksum: str = ""
    model: Any = None


class Content(msgspec.Struct, forbid_unknown_fields=True):
    """A saved estimator. `state` is plain data, which the estimator itself validates."""

    estimator: str
    params: dict[str, Any]
    encoding: Encoding | None  # None for images.
    history: list[dict[str, Any]]
    n_iter: Annotated[int, msgspec.Meta(ge=0)]
    stop_reason: StopReason
    state: Any


class _FrontRow(msgspec.Struct):
    formula: Formula | None = None  # A selector may have no locked model.


class _Front(msgspec.Struct):
    """As much of a formula estimator's state as it takes to run the model."""

    front: list[_FrontRow]
    chosen: int
    classes: tuple[Label, ...] = ()
    baselines: tuple[Baseline | None, ...] = ()


def write_content(content: Content, path: StrPath, check: Callable[[Content], object]) -> None:
    """Write a model file atomically, after checking that it would load.

    `check` is given the content as a reader would get it, and raises if it is of no use.
    """
    plain = msgspec.json.decode(msgspec.json.encode(content, enc_hook=lambda item: item.tolist()))
    try:
        check(msgspec.convert(plain, Content))
    except (ValueError, msgspec.ValidationError) as error:
        raise ValueError(
            f"This model cannot be saved, since it would not load: {str(error).rstrip('.')}. "
            "If its numbers are near 1e308, fit them in a larger unit."
        ) from None
    envelope = _Envelope(FORMAT, VERSION, evofeatures.__version__, checksum(plain), plain)
    text = msgspec.json.encode(envelope) + b"\n"
    if len(text) > MAX_FILE_BYTES:
        raise ValueError(f"This model is over the limit of {MAX_FILE_BYTES >> 20} MB for a file.")
    write_atomically(path, text)


def read_content(path: StrPath) -> Content:
    """Read a model file, and upgrade it to the current version.

    Everything but the estimator's own `state` is validated.
    """
    envelope = _read_envelope(Path(path))
    with reported_as_damage(path):
        if checksum(envelope.model) != envelope.checksum:
            raise ValueError("its content does not match its checksum")
        content = msgspec.convert(upgraded(envelope.model, envelope.version), Content)
        if content.estimator not in ESTIMATORS:
            raise ValueError(f"this release has no estimator {content.estimator!r}")
        if (content.encoding is None) != (content.estimator == "ImageClassifier"):
            raise ValueError("the encoding does not suit the estimator")
        if not isinstance(content.params.get("method_params"), dict | None):
            raise ValueError("its method_params are no mapping")
        if content.encoding is not None:
            content.encoding.validate()
    return content


def chosen_formula(content: Content, path: StrPath) -> tuple[Formula, tuple[Label, ...]]:
    """A saved predictor's formula, and the classes if it has any, validated."""
    assert content.encoding is not None
    with reported_as_damage(path):
        state = msgspec.convert(content.state, _Front)
        if not 0 <= state.chosen < len(state.front):
            raise ValueError("the chosen formula is not in the front")
        if state.classes or content.estimator == "EvolutionaryClassifier":
            check_classes(state.classes)
        formula = state.front[state.chosen].formula
        if formula is not None:
            check_formula(formula, len(content.encoding.features), n_outputs(len(state.classes)))
            check_levels(formula, content.encoding)
        elif content.estimator != "FeatureSelector":
            raise ValueError("the chosen row has no formula")
    if formula is None:
        raise ValueError(f"{path} holds columns, but no locked model; use `evofeatures transform`.")
    return formula, state.classes


def chosen_baseline(content: Content, path: StrPath) -> Baseline:
    """A saved survival model's baseline hazard, validated."""
    with reported_as_damage(path):
        state = msgspec.convert(content.state, _Front)
        baseline = dict(enumerate(state.baselines)).get(state.chosen)
        if baseline is None:
            raise ValueError("the chosen formula has no baseline")
        baseline.validate()
    return baseline


@contextlib.contextmanager
def reported_as_damage(path: StrPath) -> Iterator[None]:
    """Report whatever is found wrong within this block as damage to the file."""
    try:
        yield
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        cause = str(error).rstrip(".")
        raise ValueError(f"The model file {path} was edited or is damaged: {cause}.") from None


def checksum(content: Any) -> str:
    """A hash that indentation, line endings and the order of keys do not change."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _read_envelope(path: Path) -> _Envelope:
    with path.open("rb") as file:
        size = path.stat().st_size  # Zero for a pipe, which only reading can measure.
        text = b"" if size > MAX_FILE_BYTES else file.read(MAX_FILE_BYTES + 1)
    if max(size, len(text)) > MAX_FILE_BYTES:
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
