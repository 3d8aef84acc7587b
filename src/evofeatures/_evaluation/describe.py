"""Describes an estimator's settings and version as text that is stable between processes."""

import inspect
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone

from evofeatures._core.extension import Extension


def describe(value: Any) -> str:
    """Like `repr`, but never abbreviated and free of memory addresses. Omits default settings."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return repr(value)
    if isinstance(value, list | tuple | range):
        return f"[{', '.join(map(describe, value))}]"
    if isinstance(value, Mapping):
        items = sorted(f"{describe(key)}: {describe(item)}" for key, item in value.items())
        return f"{{{', '.join(items)}}}"
    if _is_estimator(value):
        return f"{_class_name(type(value))}({', '.join(_changed_settings(value))})"
    if isinstance(value, Extension):
        return f"{_class_name(type(value))}({describe(vars(value))})"
    if isinstance(value, type):
        return _class_name(value)
    return f"<{getattr(value, '__name__', type(value).__name__)} {_digest(value)}>"


def versions(*estimators: Any) -> str:
    """The version of evofeatures and of every package that the estimators come from.

    For a class from a module that has no version, such as a user's own, a digest of its code.
    """
    classes = {
        type(part)
        for estimator in estimators
        if estimator is not None
        for part in (estimator, *estimator.get_params().values())
        if _is_estimator(part) or isinstance(part, Extension)
    }
    known = {"evofeatures": _version("evofeatures")}
    for cls in classes:
        package = cls.__module__.partition(".")[0]
        if version := _version(package):
            known[package] = version
        else:
            known[_class_name(cls)] = _code_digest(cls)
    return ", ".join(f"{name} {version}" for name, version in sorted(known.items()) if version)


def seeded(estimator: Any, seed: int | None) -> Any:
    """An unfitted copy with `seed` as its `random_state`, and as that of every step inside it."""
    names = [name for name in estimator.get_params() if name.split("__")[-1] == "random_state"]
    return clone(estimator).set_params(**dict.fromkeys(names, seed))


def _version(package: str) -> str | None:
    return getattr(sys.modules.get(package), "__version__", None)


def _code_digest(cls: type) -> str | None:
    """A hash of the source of the class's methods, except those from versioned packages."""
    own = [base for base in cls.__mro__ if not _version(base.__module__.partition(".")[0])]
    methods = [item for base in own for item in vars(base).values() if inspect.isfunction(item)]
    try:
        return joblib.hash([inspect.getsource(method) for method in methods])[:8]
    except OSError:  # Code that was typed at a prompt has no source.
        return None


def _digest(value: Any) -> str:
    if callable(value):  # It may be a lambda, which only its code identifies.
        value = joblib.wrap_non_picklable_objects(value, keep_wrapper=False)
    return joblib.hash(value)


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def _class_name(cls: type) -> str:
    public = [part for part in cls.__module__.split(".") if not part.startswith("_")]
    package = public[:1] if public[:1] == ["evofeatures"] else public
    return ".".join([*package, cls.__qualname__])


def _changed_settings(estimator: Any) -> Iterator[str]:
    declared = inspect.signature(type(estimator)).parameters
    for name, value in sorted(estimator.get_params(deep=False).items()):
        text = describe(value)
        if name not in declared or text != describe(declared[name].default):
            yield f"{name}={text}"
