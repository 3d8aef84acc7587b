"""Turns the user's `form` and `bounds` into a curve over the table's columns."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from evofeatures._core.settings import unknown_name
from evofeatures._laws.equations.curve import Curve
from evofeatures._laws.settings import LawSettings
from evofeatures._laws.units import column_spellings, without_unit
from evofeatures._model.law import PI
from evofeatures._model.parse_equation import EquationReader
from evofeatures._tables.encoding import Encoding
from evofeatures._tables.names import listed
from evofeatures._trees.expression import Expression, Var, substitute

_MOST_CONSTANTS = 30


class GivenForm(NamedTuple):
    """The user's equation as parsed, before the table's columns are numbered."""

    expression: Expression  # A variable indexes `leaves`.
    leaves: list[int | str]  # An encoded feature, or a constant's name.
    bounds: dict[str, tuple[float, float]]

    @property
    def features(self) -> list[int]:
        return [leaf for leaf in self.leaves if isinstance(leaf, int)]

    def curve(self, features: Sequence[int]) -> Curve:
        """The equation as a curve whose columns are `features`, which must include all it reads."""
        names = tuple(leaf for leaf in self.leaves if isinstance(leaf, str))
        order = [*features, *names]
        expression = substitute(
            self.expression, lambda v: v if v == PI else Var(order.index(self.leaves[v.index]))
        )
        bounds = {names.index(name): ends for name, ends in self.bounds.items()}
        return Curve(expression, len(features), names, bounds)


def read_form(settings: LawSettings, encoding: Encoding, target_name: str) -> GivenForm | None:
    """Parses and checks the settings `form` and `bounds`. None if no form was given."""
    if settings.form is None:
        if settings.bounds:
            raise ValueError("bounds are for the constants of a form, and no form was given.")
        return None
    columns = column_spellings(encoding.names)
    reader = EquationReader(encoding, columns)
    expression = reader.read(settings.form)
    leaves = [_feature(columns[n], encoding) if n in columns else n for n in reader.names]
    constants = [leaf for leaf in leaves if isinstance(leaf, str)]
    if without_unit(target_name) in constants:
        raise ValueError(f"The form holds the target {target_name!r}. Solve it for the target.")
    if len(constants) == len(leaves):
        raise ValueError(
            f"The form {settings.form!r} names no column. The columns are {listed(encoding.names)}."
        )
    if len(constants) > _MOST_CONSTANTS:
        raise ValueError(f"The form has {len(constants)} constants; the most is {_MOST_CONSTANTS}.")
    bounds = {}
    for name, ends in settings.bounds.items():
        if name not in constants:
            raise unknown_name("constant in bounds", name, constants)
        bounds[name] = _range(name, ends)
    return GivenForm(expression, leaves, bounds)


def _range(name: str, ends: Any) -> tuple[float, float]:
    try:
        pairs = zip(ends, (-math.inf, math.inf), strict=True)
        low, high = (limit if end is None else float(end) for end, limit in pairs)
    except (TypeError, ValueError):
        raise ValueError(
            f"The bounds of {name} must be as (0, 1) or (0, None); got {ends!r}."
        ) from None
    if not low < high:
        raise ValueError(
            f"The lower bound of {name} is not below the upper one. To fix a constant, write its "
            "number in the form."
        )
    return low, high


def _feature(column: int, encoding: Encoding) -> int:
    """The index of the encoded feature that holds a column's numbers."""
    name = encoding.names[column]
    if reason := encoding.ignored.get(name):
        advice = " Write its value in the form." * (reason == "constant")
        raise ValueError(f"The form's column {name!r} was left out: {reason}.{advice}")
    for index, feature in enumerate(encoding.features):
        if feature.column == column and feature.kind == "value":
            return index
    raise ValueError(f"The form's column {name!r} is not a number. If it names batches, pass `by`.")
