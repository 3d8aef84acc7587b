"""Builds an estimator from text such as `mapmx-p(max_iter=50)` or `ridge=RidgeCV`."""

import ast
import pkgutil
import re
from typing import Any

from sklearn.utils import all_estimators

import evofeatures
from evofeatures._core.settings import unknown_name

_SPEC = re.compile(
    r"(?:(?P<label>[^=(]+)=)?\s*(?P<body>(?P<name>[\w.-]+)\s*(?P<call>\(.*\))?)", re.S
)


def parse_method(text: str) -> tuple[str, Any]:
    """The label and the estimator of `[LABEL=]NAME[(key=value, ...)]`."""
    match = _SPEC.fullmatch(text.strip())
    if match is None:
        raise ValueError(f"Cannot read the method {text!r}: write [LABEL=]NAME[(key=value, ...)].")
    try:
        call = ast.parse("f" + (match["call"] or "()"), mode="eval").body
        if not isinstance(call, ast.Call):
            raise SyntaxError("expected one list of settings")
        estimator = _build(match["name"], call)
    except (SyntaxError, TypeError) as error:
        raise ValueError(f"Cannot read the method {text!r}: {error}.") from None
    return (match["label"] or match["body"]).strip(), estimator


def _build(name: str, call: ast.Call) -> Any:
    settings = {str(keyword.arg): _value(keyword.value) for keyword in call.keywords}
    cls, preset = _resolve(name)
    return cls(*map(_value, call.args), **preset, **settings)


def _value(node: ast.expr) -> Any:
    """A Python literal, in which calls such as `SVC(C=10)` build further estimators."""
    if isinstance(node, ast.Call):
        return _build(ast.unparse(node.func), node)
    if isinstance(node, ast.List):
        return [_value(item) for item in node.elts]
    if isinstance(node, ast.Tuple):
        return tuple(_value(item) for item in node.elts)
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise SyntaxError(f"{ast.unparse(node)} is not a literal; put text in quotes") from None


def _resolve(name: str) -> tuple[Any, dict[str, str]]:
    """The estimator class for a name, and the arguments that the name implies."""
    if "." in name:
        try:
            return pkgutil.resolve_name(name), {}
        except (ImportError, AttributeError, ValueError) as error:
            raise ValueError(f"Cannot import {name!r}: {error}.") from None
    if name[0].isupper():
        if name in evofeatures.__all__:
            return getattr(evofeatures, name), {}
        classes = dict(all_estimators())
        if name not in classes:
            raise ValueError(
                f"Neither evofeatures nor scikit-learn has an estimator {name!r}. "
                "Give any other by its full name, such as xgboost.XGBRegressor."
            )
        return classes[name], {}
    methods = evofeatures.list_methods()
    owners = [method.estimator for method in methods if method.name == name]
    if not owners:
        raise unknown_name("method", name, dict.fromkeys(method.name for method in methods))
    if name == "auto":
        raise ValueError(f"Every estimator has an 'auto' method: name one of {', '.join(owners)}.")
    return getattr(evofeatures, owners[0]), {"method": name}
