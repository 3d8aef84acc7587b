"""What is known of a formula as a law: a verdict, named constants and rivals. Plain data only."""

import math
from typing import Literal

import msgspec

from evofeatures._model.formula import Program
from evofeatures._trees.expression import from_postfix, variables

Verdict = Literal["exact", "noise", "approximation", "none"]


def measured(value: float, error: float) -> tuple[str, str]:
    """The value to the second digit of its error, and that error."""
    error = error or 1e-15 * value
    digits = max(math.floor(math.log10(value or error)) - math.floor(math.log10(error)) + 2, 2)
    return f"{value:#.{digits}g}".removesuffix("."), f"{error:#.2g}".removesuffix(".")


class Constant(msgspec.Struct, frozen=True):
    name: str
    value: float
    standard_error: float | None = 0.0  # None if the rows do not determine it.
    unit: str = ""


class Equation(msgspec.Struct, frozen=True):
    """In `program`, an int indexes `features`, which are encoded ones, and then `constants`."""

    program: Program
    features: tuple[int, ...]
    constants: tuple[Constant, ...]


class LawRecord(msgspec.Struct, frozen=True):
    verdict: Verdict
    sentences: tuple[str, ...]  # The verdict in words, then any remarks.
    equation: Equation | None = None
    rivals: tuple[Equation, ...] = ()
    is_relative: bool = False  # Whether the scatter grows with the target.

    def validate(self, n_features: int) -> None:
        for own in filter(None, (self.equation, *self.rivals)):
            leaves = range(len(own.features) + len(own.constants))
            if not all(index in leaves for index in variables(from_postfix(own.program))):
                raise ValueError("a law reads a column or a constant that does not exist")
            if not all(0 <= feature < n_features for feature in own.features):
                raise ValueError("a law's feature has no column")
