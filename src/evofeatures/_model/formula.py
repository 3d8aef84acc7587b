"""The fitted formula: scaled inputs, then trees, then a linear head. Plain data only."""

from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from evofeatures._trees.primitives import LIMIT, WIDE_LIMIT

# A postfix program. An int is an index into `Formula.inputs`, a float is a constant, and a
# string is the name of a primitive.
Program = tuple[int | float | str, ...]
Label = bool | int | float | str  # The name of a class.


class Input(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """What a tree's variable stands for: `(clip(x, low, high) - center) / scale`.

    `x` is column `feature` of the encoded table; or with a `level`, 1 where that column equals
    it and else 0.
    """

    feature: int
    center: float
    scale: float
    low: float
    high: float
    level: float | None = None


class Level(msgspec.Struct, frozen=True, array_like=True, order=True):
    """The rows whose encoded `feature` equals `value`.

    That is a category's level by its code, a month, a special code such as -999, or a flag's 1.
    """

    feature: int
    value: float = 1.0


class Effect(msgspec.Struct, frozen=True):
    levels: tuple[Level, ...]
    value: float


class Table(msgspec.Struct, frozen=True):
    """The effects of one column's levels. No row has two of the levels.

    Any other level, seen in training or not, has the effect `otherwise`. A constructed feature's
    table may hold each level's count of training rows instead, or its mean of some number.
    """

    effects: tuple[Effect, ...]
    otherwise: float = 0.0
    kind: Literal["effect", "count", "mean"] = "effect"

    @property
    def operator(self) -> Literal["add", "sub"]:
        """How it joins a term as one of its `offsets`."""
        return "sub" if self.kind == "mean" else "add"


class Axis(msgspec.Struct, frozen=True):
    """One direction of a lookup: a number, or with no `program` a category.

    Its entries are its points or bands, or a category's "any other", and then its `groups`.
    """

    program: Program = ()
    # Rising. The points of a curve; or the cuts between bands, where x > cut is the upper band.
    knots: tuple[float, ...] = ()
    is_stepped: bool = False
    # Rows with entries of their own, whatever their number: some levels of a category, a gap or
    # a special code. A row belongs to the first group that it matches.
    groups: tuple[tuple[Level, ...], ...] = ()

    @property
    def is_curve(self) -> bool:
        return bool(self.program) and not self.is_stepped

    @property
    def first_group(self) -> int:
        """The number of entries before those of the groups."""
        return len(self.knots) + (not self.is_curve)

    @property
    def n_entries(self) -> int:
        return self.first_group + len(self.groups)


class Lookup(msgspec.Struct, frozen=True, omit_defaults=True):
    """A value for each entry of one axis, or row by row for each pair of entries of two.

    A curve is straight between its points, and goes on along its first and last segment.
    """

    axes: tuple[Axis, ...]
    values: tuple[float, ...]
    # A guard: the result may pass its least and greatest value by so many times their difference.
    reach: float | None = None

    @property
    def bounds(self) -> tuple[float, float] | None:
        if self.reach is None or not any(axis.is_curve for axis in self.axes):
            return None
        low, high = min(self.values), max(self.values)
        return low - self.reach * (high - low), high + self.reach * (high - low)


UNIT: Program = (1.0,)  # The program of a term that is only a table or a lookup.


class Term(msgspec.Struct, frozen=True, omit_defaults=True):
    """One line of a formula: `clip(program(inputs), low, high)`, times its `table` if any.

    Each table of its `offsets` is then added, or if it holds means, subtracted. Only a
    constructor's terms have any.
    On the levels of its `exceptions`, the first that matches, the term has that value instead.
    A term with a `lookup` is that alone: its program is UNIT, and `low` and `high` do not act.
    """

    program: Program
    low: float
    high: float
    importance: float  # This term's share of the model; the shares sum to 1.
    table: Table | None = None
    mean: float | None = None  # Over the training rows. A file of version 1 has none.
    lookup: Lookup | None = None
    exceptions: tuple[Effect, ...] = ()
    span: tuple[float, float] | None = None  # Its least and greatest value in training.
    digits: int = 0  # Significant digits that its constants and weights need when printed.
    offsets: tuple[Table, ...] = ()

    @property
    def tables(self) -> tuple[Table, ...]:
        return (self.table, *self.offsets) if self.table else self.offsets

    @property
    def programs(self) -> list[Program]:
        """Every program that the term runs."""
        if self.lookup:
            return [axis.program for axis in self.lookup.axes if axis.program]
        return [self.program]

    @property
    def inputs(self) -> set[int]:
        """The indices of the inputs that its programs read."""
        return {token for program in self.programs for token in program if type(token) is int}

    def levels(self) -> Iterator[Level]:
        """Every level that its tables, lookup or exceptions name."""
        for effect in (*(own for table in self.tables for own in table.effects), *self.exceptions):
            yield from effect.levels
        for axis in self.lookup.axes if self.lookup else ():
            for group in axis.groups:
                yield from group

    @property
    def has_curve(self) -> bool:
        """False if the term is only a table. Under `==`, input 1 would pass for the constant."""
        is_unit = self.program == UNIT and isinstance(self.program[0], float)
        return not (is_unit and self.low <= 1 <= self.high)


class Output(msgspec.Struct, frozen=True):
    """One score: `clip(intercept + sum(weights * terms), low, high)`.

    A bound that cuts into the training rows is more than a guard, so readable forms show it.
    """

    intercept: float
    weights: tuple[float, ...]
    low: float
    high: float
    shows_low: bool = False
    shows_high: bool = False
    digits: int = 0  # Significant digits that the intercept needs when printed.

    @property
    def unit(self) -> float:
        """The power of two in which the sum is added up, so that huge weights do not overflow."""
        return 2.0**100 if any(abs(weight) > 1e280 for weight in self.weights) else 1.0

    @property
    def shown_bounds(self) -> list[tuple[str, float]]:
        """The operators to wrap around the sum, each with its second argument."""
        return [("max", self.low)] * self.shows_low + [("min", self.high)] * self.shows_high


class Formula(msgspec.Struct, frozen=True):
    """Every number is finite. A regressor has one output and a constructor has none.

    A classifier has one for each class, or of two classes for the second. A weight of zero leaves
    a term out of an output. A regressor predicts its score, or under the log link exp(score),
    times the encoded feature `exposure` if it has one.
    """

    inputs: tuple[Input, ...]
    terms: tuple[Term, ...]
    outputs: tuple[Output, ...]
    link: Literal["identity", "log"] = "identity"
    exposure: int | None = None
    # Whether `model_size` counts every printed node. If not, it leaves out the scaling of inputs,
    # as the published methods' papers do.
    is_sized_as_printed: bool = False
    # Whether the range guards lie near the training range. They then clip ordinary new rows a
    # little, so `predict` warns only of large or frequent clipping, and not of every case.
    has_near_guards: bool = False
    # Whether operators use the wider limits of `_model/wide.py`, as in a law.
    is_wide: bool = False
    batch: int | None = None  # A feature whose level must be one that the formula names.

    @property
    def limit(self) -> float:
        """The largest size of an input, a constant or an operator's result."""
        return WIDE_LIMIT if self.is_wide else LIMIT

    def levels(self) -> Iterator[Level]:
        """Every level that its terms and its flags name."""
        yield from (Level(x.feature, x.level) for x in self.inputs if x.level is not None)
        for term in self.terms:
            yield from term.levels()


def n_outputs(n_classes: int) -> int:
    return n_classes if n_classes > 2 else 1


def scored_classes(classes: Sequence[Label]) -> Sequence[Label]:
    """The class that each output scores."""
    return classes[-n_outputs(len(classes)) :]


def split_outputs(formula: Formula) -> list[Formula]:
    """A formula for each output, with only the terms that it gives a weight."""
    formulas = []
    for output in formula.outputs:
        used = [j for j, weight in enumerate(output.weights) if weight]
        own = replace(output, weights=tuple(output.weights[j] for j in used))
        terms = tuple(formula.terms[j] for j in used)
        formulas.append(replace(formula, terms=terms, outputs=(own,)))
    return formulas
