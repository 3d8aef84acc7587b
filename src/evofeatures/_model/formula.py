"""The fitted formula: scaled inputs, then trees, then a linear head. Plain data only."""

import msgspec

# A postfix program. An int is an index into `Formula.inputs`, a float is a constant, and a
# string is the name of a primitive.
Program = tuple[int | float | str, ...]


class Input(msgspec.Struct, frozen=True, gc=False):
    """What a tree's variable stands for: `(clip(x, low, high) - center) / scale`.

    `x` is column `feature` of the encoded table.
    """

    feature: int
    center: float
    scale: float
    low: float
    high: float


class Term(msgspec.Struct, frozen=True):
    """One constructed feature: `clip(program(inputs), low, high)`."""

    program: Program
    low: float
    high: float
    importance: float  # This term's share of the model; the shares sum to 1.


class Output(msgspec.Struct, frozen=True):
    """One linear head: `clip(intercept + sum(weights * terms), low, high)`.

    A bound that cuts into the training rows is more than a guard, so readable forms show it.
    """

    intercept: float
    weights: tuple[float, ...]
    low: float
    high: float
    shows_low: bool = False
    shows_high: bool = False

    @property
    def shown_bounds(self) -> list[tuple[str, float]]:
        """The operators to wrap around the sum, each with its second argument."""
        return [("max", self.low)] * self.shows_low + [("min", self.high)] * self.shows_high


class Formula(msgspec.Struct, frozen=True):
    """Every number is finite. A regressor has one output and a constructor has none."""

    inputs: tuple[Input, ...]
    terms: tuple[Term, ...]
    outputs: tuple[Output, ...]
