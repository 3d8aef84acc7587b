"""The record of a fitted law: a verdict, named constants and rival equations. Plain data only."""

import math
from collections.abc import Sequence
from typing import Literal

import msgspec

from evofeatures._model.formula import Program
from evofeatures._tables.encoding import quote_name
from evofeatures._trees.expression import Var, from_postfix, variables
from evofeatures._trees.numbers import format_number, round_to
from evofeatures._trees.printing import to_text

Verdict = Literal["exact", "noise", "approximation", "none"]
PI = Var(-1)  # Before an equation is stored. There it is the constant named "pi".
_SHOWN_DIGITS = 4


def measured(value: float, error: float) -> tuple[str, str]:
    """Format a value to the second significant digit of its standard error, and that error."""
    error = error or 1e-15 * abs(value) or 1.0
    decades = math.floor(math.log10(abs(value) or error)) - math.floor(math.log10(error))
    return f"{value:#.{max(decades + 2, 2)}g}".removesuffix("."), f"{error:#.2g}".removesuffix(".")


class Estimate(msgspec.Struct, frozen=True, array_like=True):
    value: float
    standard_error: float | None  # None if the rows do not determine it.


class Constant(msgspec.Struct, frozen=True):
    """A named constant. If it differs between batches, `value` is that of the first batch."""

    name: str
    value: float
    standard_error: float | None = 0.0
    unit: str = ""
    by_batch: tuple[Estimate, ...] = ()

    @property
    def estimates(self) -> tuple[Estimate, ...]:
        return self.by_batch or (Estimate(self.value, self.standard_error),)


class Equation(msgspec.Struct, frozen=True):
    """A law's equation. In `program`, an int indexes the encoded `features`, then `constants`."""

    program: Program
    features: tuple[int, ...]
    constants: tuple[Constant, ...]
    # R, where R @ R.T is the covariance: a row for each estimate of each of the `fitted`. None if
    # no row was spare, and in a file of version 2.
    covariance_root: tuple[tuple[float, ...], ...] | None = None

    @property
    def fitted(self) -> list[Constant]:
        return [constant for constant in self.constants if constant.name != "pi"]

    def text(self, columns: Sequence[str], has_values: bool = False) -> str:
        """`columns` names the features. With `has_values`, a shared constant is its number."""
        labels = list(map(quote_name, columns))
        for c in self.constants:
            number = format_number(round_to(c.value, _SHOWN_DIGITS), None)
            is_shown = has_values and c.name != "pi" and not c.by_batch
            labels.append((f"({number})" if c.value < 0 else number) if is_shown else c.name)
        return to_text(from_postfix(self.program), labels.__getitem__)


class LawRecord(msgspec.Struct, frozen=True):
    """The outcome of a search for a law, as a model file holds it."""

    verdict: Verdict
    sentences: tuple[str, ...]  # The verdict in words, then any remarks.
    equation: Equation | None = None
    rivals: tuple[Equation, ...] = ()
    is_relative: bool = False  # Whether the scatter grows with the target.
    # If a constant differs between batches: the encoded feature that names them, and their labels.
    batch_feature: int | None = None
    batches: tuple[float | str, ...] = ()
    chi_square: float | None = None  # If the rows had error bars.
    degrees_of_freedom: int | None = None
    rank: int | None = None  # Of a given form: 1, or 2 if the search found a better one.

    def validate(self, n_features: int) -> None:
        """Raise ValueError if a record that was read from a file is inconsistent."""
        for own in filter(None, (self.equation, *self.rivals)):
            leaves = range(len(own.features) + len(own.constants))
            if not all(index in leaves for index in variables(from_postfix(own.program))):
                raise ValueError("a law reads a column or a constant that does not exist")
            if not all(0 <= feature < n_features for feature in own.features):
                raise ValueError("a law's feature has no column")
        if not self.equation:
            return
        own = self.equation
        is_batched = self.batch_feature is not None and 0 <= self.batch_feature < n_features
        if any(len(c.by_batch) not in (0, is_batched * len(self.batches)) for c in own.constants):
            raise ValueError("a law's constants do not match its batches")
        root, n_estimates = own.covariance_root, sum(len(c.estimates) for c in own.fitted)
        if root is not None and (len(root) != n_estimates or len(set(map(len, root))) > 1):
            raise ValueError("a law's covariance does not match its constants")
