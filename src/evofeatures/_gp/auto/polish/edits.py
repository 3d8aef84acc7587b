"""The changes that polishing tries on a formula, and the places inside a term where it may."""

from collections.abc import Iterator
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from evofeatures._gp.auto.terms.rules import Rules
from evofeatures._gp.auto.terms.shapes import Fixed, factors, is_hinge, product, split_levels
from evofeatures._trees.expression import Expression, Var, replace_at, size

_NUDGE = 1e-9  # A new constant starts this far from neutral, or simplifying would remove it.
_TAKES_A_SCALE = ("sin", "cos", "exp", "tanh", "logistic", "atan", "aq")


class Move(Enum):
    ADD = auto()
    DROP = auto()
    SWAP = auto()
    MERGE = auto()  # Two terms become one.
    REGROUP = auto()
    GROW = auto()  # One more constant inside a term.
    PRUNE = auto()  # A branch less.


class Edit(NamedTuple):
    """Terms give way to others. A new term's slope is only where its fit starts."""

    move: Move
    removed: tuple[int, ...]
    added: tuple[tuple[float, Expression], ...]
    gain: float  # The forecast fall in cost.
    growth: int  # In nodes.


class Change(IntEnum):
    SHIFT = 0  # v -> v + c
    SCALE = 1  # v -> c*v
    POWER = 2  # v -> v**c
    FREEZE = 3  # v -> c
    HOIST = 4  # f(v, w) -> v


_NEEDS = {Change.SHIFT: "add", Change.SCALE: "mul", Change.POWER: "pow"}


class Site(NamedTuple):
    """Positions are in prefix order within the term."""

    change: Change
    position: int
    parent: int
    branch: Expression  # The subtree at `position`.


def sites(term: Expression, rules: Rules) -> list[Site]:
    """Hinges, steps, flags and tables keep their plain form: nothing is put inside or around."""
    if isinstance(term, Fixed) or split_levels(term)[0]:
        return []
    has_room = rules.has_room_in(term, 2)
    return [
        site
        for site in _sites(term, None, 0, 0, True, rules)
        if site.change not in _NEEDS or (has_room and _NEEDS[site.change] in rules.operators)
    ]


def changed(term: Expression, site: Site, typical: float) -> Expression:
    """`typical` is the constant that best stands for the site's subtree."""
    replacements: dict[Change, Expression] = {
        Change.SHIFT: ("add", site.branch, _NUDGE),
        Change.SCALE: ("mul", 1 + _NUDGE, site.branch),
        Change.POWER: ("pow", site.branch, 1 + _NUDGE),
        Change.FREEZE: typical,
        Change.HOIST: site.branch,
    }
    position = site.parent if site.change == Change.HOIST else site.position
    return replace_at(term, position, lambda _: replacements[site.change])


def simpler_products(term: Expression) -> list[Expression]:
    """The term without each of its factors."""
    if isinstance(term, tuple) and term[0] == "div":
        over, under = ([*simpler_products(part), 1.0] for part in term[1:])
        quotients = [*((a, term[2]) for a in over), *((term[1], b) for b in under)]
        return [a if b == 1.0 else ("div", a, b) for a, b in quotients if (a, b) != (1.0, 1.0)]
    parts = [] if isinstance(term, Fixed) else factors(term)
    return [product(parts[:j] + parts[j + 1 :]) for j in range(len(parts)) if len(parts) > 1]


def _sites(
    node: Expression, parent: tuple | None, position: int, above: int, is_factor: bool, rules: Rules
) -> Iterator[Site]:
    if isinstance(node, float):
        return
    name, outer = node[0] if isinstance(node, tuple) else "", parent[0] if parent else ""
    has_partner = bool(parent) and sum(not isinstance(x, float) for x in (parent or ())[1:]) > 1
    is_plain = is_hinge(node) or name == "gt" or rules.is_flag(node)
    # A whole factor goes by a swap for one of `simpler_products`, which is forecast exactly.
    changes = [Change.HOIST] * (not is_factor) + [Change.FREEZE] * (has_partner and not is_factor)
    if not is_plain and not (parent and is_hinge(parent)):
        is_shifted = name in ("add", "sub") and any(isinstance(x, float) for x in node[1:])  # type: ignore[index]
        is_scaled = name in ("mul", "div") and isinstance(node[1], float)  # type: ignore[index]
        takes_scale = outer in _TAKES_A_SCALE or (has_partner and outer not in ("mul", "div"))
        takes_shift = outer not in ("", "add", "sub") and (isinstance(node, Var) or not is_factor)
        is_positive = isinstance(node, Var) and rules.variables.lows[node.index] > 1e-4
        changes += [Change.SHIFT] * (takes_shift and not is_shifted)
        changes += [Change.SCALE] * (takes_scale and not is_scaled)
        changes += [Change.POWER] * bool(is_positive and is_factor)
    yield from (Site(change, position, above, node) for change in changes)
    if isinstance(node, tuple) and name != "gt":
        start, is_product = position + 1, is_factor and name in ("mul", "div")
        for argument in node[1:]:
            yield from _sites(argument, node, start, position, is_product, rules)
            start += size(argument)
