"""Removes training labels that a model does not need, so that its file does not disclose them.

A column that the model does not read keeps none. One that it reads keeps those that a formula
names, and its common ones, by which `predict` tells a new label. The order of an ordered category
is the user's own scale, and stays whole.
"""

from collections.abc import Callable, Collection, Sequence

from msgspec.structs import replace

from evofeatures._model.formula import Effect, Formula, Level, Term
from evofeatures._model.levels import needed_labels
from evofeatures._model.surprises import used_columns
from evofeatures._tables.cells import is_missing_mark
from evofeatures._tables.encoding import Encoding, Feature


def without_needless_labels(
    encoding: Encoding,
    formulas: Sequence[Formula],
    columns: Collection[int] = (),
    keeps_features: bool = False,
) -> tuple[Encoding, list[Formula]]:
    """An equivalent encoding and formulas. `columns` count as read, besides the formulas' own.

    With `keeps_features`, every encoded feature stays as it is, for a model that hands them on.
    """
    read = set(columns).union(*(used_columns(formula, encoding) for formula in formulas))
    needed = needed_labels(formulas, encoding)
    features, facts = list(encoding.features), dict(encoding.label_facts)
    categories, other_levels = dict(encoding.categories), dict(encoding.other_levels)
    new_codes: dict[Level, Level] = {}
    for column, (name, role) in enumerate(zip(encoding.names, encoding.roles, strict=True)):
        if role not in ("category", "code") or name in encoding.orders:
            continue
        own, indices = encoding.facts(column), encoding.indices_of(column)
        if column not in read and not keeps_features:
            for index in indices:
                if features[index].kind == "equals":
                    features[index] = Feature(column, "unused", float(index))
            categories.update({name: ()} if name in categories else {})
            other_levels.pop(name, None)
            facts.pop(name, None)
        elif name in categories:
            labels = categories[name]
            named = set(labels) if keeps_features else needed.get(column, set())
            rare = {code for code in own.rare_codes if not _is_mark(labels[code])}
            kept = [code for code, x in enumerate(labels) if code not in rare or x in named]
            codes = {old: new for new, old in enumerate(kept)}
            new_codes |= {
                Level(indices[0], a): Level(indices[0], b + 0.0) for a, b in codes.items()
            }
            categories[name] = tuple(labels[code] for code in kept)
            facts[name] = replace(
                own,
                rare_codes=tuple(codes[code] for code in own.rare_codes if code in codes),
                is_partial=own.is_partial or len(kept) < len(labels),
            )
        elif own.rare_share or len(other_levels.get(name, ())) > 1:  # Not just a base level.
            other_levels.pop(name, None)
            facts[name] = replace(own, is_partial=own.rare_share > 0)
    encoding = replace(
        encoding,
        features=tuple(features),
        categories=categories,
        other_levels=other_levels,
        label_facts=facts,
    )
    return encoding, [_recoded(f, lambda level: new_codes.get(level, level)) for f in formulas]


def _is_mark(label: float | str) -> bool:
    """Whether a label, such as NA, would be read as missing if it were removed."""
    return isinstance(label, str) and is_missing_mark(label)


def _recoded(formula: Formula, recode: Callable[[Level], Level]) -> Formula:
    """The formula with every level that it names passed through `recode`."""

    def effects(own: tuple[Effect, ...]) -> tuple[Effect, ...]:
        return tuple(Effect(tuple(map(recode, effect.levels)), effect.value) for effect in own)

    def recoded(term: Term) -> Term:
        table = term.table and replace(term.table, effects=effects(term.table.effects))
        offsets = tuple(replace(own, effects=effects(own.effects)) for own in term.offsets)
        if lookup := term.lookup:
            axes = (
                replace(axis, groups=tuple(tuple(map(recode, group)) for group in axis.groups))
                for axis in lookup.axes
            )
            lookup = replace(lookup, axes=tuple(axes))
        exceptions = effects(term.exceptions)
        return replace(term, table=table, lookup=lookup, exceptions=exceptions, offsets=offsets)

    inputs = (
        x if x.level is None else replace(x, level=recode(Level(x.feature, x.level)).value)
        for x in formula.inputs
    )
    return replace(formula, inputs=tuple(inputs), terms=tuple(map(recoded, formula.terms)))
