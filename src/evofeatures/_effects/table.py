"""The effect table: each term's levels against its base level, with intervals and weights."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from evofeatures._additive.term_values import values_of
from evofeatures._effects.design import terms_of
from evofeatures._effects.levels import TermLevels, term_titles
from evofeatures._effects.record import Record, TermRecord, levels_of
from evofeatures._model.formula import Formula, Label, scored_classes
from evofeatures._tables.encoding import Encoding
from evofeatures._trees.numbers import round_to

BASE, BOUND = "(base)", "(bound)"  # The rows that belong to no term.
_DIGITS = 14
CONDITIONAL = (
    "The 95% intervals are conditional on the formula's terms, cut points and merged levels: they "
    "do not allow for the search that chose those."
)
NO_RECORD = (
    "This formula has no record of its training rows, and so no intervals or weights. A refit on "
    "those rows gives them."
)


class TermEffects(NamedTuple):
    """One term's rows of the effect table."""

    title: str
    levels: TermLevels
    base: int
    offset: float  # What the term adds to the score at its base level.
    table: pd.DataFrame  # level, by, effect, low, high and weight.


def term_effects(
    formula: Formula, encoding: Encoding, record: Record, output: int = 0, is_short: bool = False
) -> list[TermEffects]:
    """Each term's effects. With `is_short`, a large category has a row for each of its groups."""
    titles, weights = term_titles(formula, encoding), formula.outputs[output].weights
    pairs = zip(terms_of(formula, output), levels_of(formula, record, output), strict=True)
    return [_term_table(titles[j], *pair, weights[j], encoding, is_short) for j, pair in pairs]


def effect_table(
    formula: Formula,
    encoding: Encoding,
    classes: Sequence[Label],
    record: Record,
    has_multipliers: bool,
    is_short: bool = False,
) -> pd.DataFrame:
    """For each output: its base score, each level's effect and interval, and any bounds."""
    tables = []
    for output, head in enumerate(formula.outputs):
        terms = term_effects(formula, encoding, record, output, is_short)
        score = head.intercept + sum(own.offset for own in terms)
        margin = record[output].margin if record else None
        ends = score + np.array([-1, 1]) * (np.nan if margin is None else margin)
        score, low, high = _tidy(np.append(score, ends), abs(score))
        first = {"term": BASE, "level": "", "by": "", "effect": score, "low": low, "high": high}
        bounds = [
            {"term": BOUND, "level": "at least" if name == "max" else "at most", "effect": bound}
            for name, bound in head.shown_bounds
        ]
        parts = [own.table.assign(term=own.title) for own in terms]
        parts += [pd.DataFrame(bounds).assign(by="")] if bounds else []
        table = pd.concat(
            [pd.DataFrame([first | {"weight": total_weight(terms)}]), *parts], ignore_index=True
        )
        if len(formula.outputs) > 1:
            table.insert(0, "class", scored_classes(classes)[output])
        tables.append(table)
    table = pd.concat(tables, ignore_index=True)
    if has_multipliers:
        with np.errstate(over="ignore"):
            names = ["multiplier", "multiplier_low", "multiplier_high"]
            table[names] = np.exp(table[["effect", "low", "high"]])
    return without_idle_by(table)


def level_frame(names: Sequence[tuple[str, ...]]) -> pd.DataFrame:
    """`level`, and `by` for the second side of a pair."""
    return pd.DataFrame([(*own, "")[:2] for own in names], columns=["level", "by"])


def without_idle_by(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the column `by` if no term is an interaction."""
    return table if (table["by"] != "").any() else table.drop(columns="by")


def _term_table(
    title: str,
    levels: TermLevels,
    known: TermRecord,
    weight: float,
    encoding: Encoding,
    is_short: bool,
) -> TermEffects:
    """One term's effects relative to its base level, with their intervals and weights."""
    effects = levels.loadings @ (weight * values_of(levels.term))
    unknown = [np.nan] * len(levels)
    weights, margins = (np.array(own or unknown, float) for own in (known.weights, known.margins))
    base, offset = known.base, float(effects[known.base])
    if is_short:
        codes, names = levels.merged_codes, levels.merged_side_names(encoding)
        firsts = np.unique(codes, return_index=True)[1]
        margins = np.array(known.group_margins or margins[firsts], float)
        effects, weights, base = effects[firsts], np.bincount(codes, weights), int(codes[base])
    else:
        names = levels.side_names(encoding)
    effects, size = effects - offset, np.abs(effects).max()
    ends = {"effect": effects, "low": effects - margins, "high": effects + margins}
    table = level_frame(list(itertools.product(*names))).assign(
        **{k: _tidy(v, size) for k, v in ends.items()}, weight=weights
    )
    return TermEffects(title, levels, base, offset, table)


def _tidy(values: np.ndarray, size: float) -> list[float]:
    """Round away the floating-point error in sums of round numbers of about this `size`."""
    return [round_to(x, _DIGITS, size) if np.isfinite(x) else x for x in values.tolist()]


def total_weight(terms: Sequence[TermEffects]) -> float:
    total = terms[0].table["weight"].sum(min_count=1) if terms else np.nan
    return round_to(float(total), 9)
