"""Each term as it was fitted, with its 95% band and the exposure beneath it."""

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from evofeatures._effects.levels import at_column_values
from evofeatures._effects.table import TermEffects, term_effects
from evofeatures._estimators.notes import Note
from evofeatures._estimators.summary import multiplied_quantity
from evofeatures._evaluation.formatting import amount, effect_text, interval_text
from evofeatures._model.formula import scored_classes
from evofeatures._model.lookups import GroupFinder
from evofeatures._report.figures import COLOURS, MAIN, MUTED, safe_label
from evofeatures._report.response import Response
from evofeatures._report.sections import Plot
from evofeatures._trees.numbers import format_number, round_between

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_TERMS, _MOST_LISTED, _MOST_TICKS = 24, 30, 14
_BARS = 0.22  # The share of a plot's height that the exposure takes.


class Card(NamedTuple):
    """One term's plot and table in the report."""

    plot: Plot
    table: Note | None  # None for a term with too many levels to list.


class _TermData(NamedTuple):
    """What a term's plot needs: its effects, and the rows given with their weights."""

    effects: TermEffects
    names: list[list[str]]  # Of the levels on each side.
    features: np.ndarray
    masses: np.ndarray
    factor: str  # What the effects multiply, if anything.


def cards(response: Response) -> list[Card]:
    """A card for each of the most important terms of a default fit; none for any other model."""
    model = response.search
    if not hasattr(model, "effect_table") or model.method != "auto" or getattr(model, "law_", None):
        return []
    formula, encoding, factor, found = (
        model._formula,
        model._encoding,
        multiplied_quantity(model),
        [],
    )
    features, masses = encoding.transform(model._check_table(response.X)), response.masses()
    for output in range(len(formula.outputs)):
        prefix = f"{scored_classes(model._labels)[output]}: " if len(formula.outputs) > 1 else ""
        for own in term_effects(formula, encoding, model._record, output, is_short=True):
            data = _TermData(own, own.levels.merged_side_names(encoding), features, masses, factor)
            plot = Plot("", prefix + own.title, "", partial(_draw, data))
            found.append((-own.levels.term.importance, Card(plot, _table(data, response))))
    return [card for _, card in sorted(found, key=lambda pair: pair[0])[:_MOST_TERMS]]


def _table(data: _TermData, response: Response) -> Note | None:
    table, factor = data.effects.table, data.factor
    table = table[(table["weight"] != 0) | (table["by"] == "")]
    if len(table) > _MOST_LISTED:
        return None
    rows = [
        (
            " and ".join(filter(None, (row.level, row.by))),
            effect_text(row.effect, factor),
            "base" if row.Index == data.effects.base else interval_text(row.low, row.high, factor),
            amount(row.weight),
        )
        for row in table.itertuples()
    ]
    weight = "rows" if response.weights is None else "weight"
    weight = weight if response.exposure is None else "exposure"
    header = ("level", "multiplier" if factor else "effect", "95% interval", weight)
    return Note("", (), header, rows)


def _draw(data: _TermData, ax: "Axes") -> "Axes":
    """Draw a term as a pair, a curve or steps, above bars of each level's weight."""
    levels, beneath = data.effects.levels, ax.twinx()
    shape = list(map(len, data.names))
    # Effect, low and high, each with a row for each level of the first side.
    values = (
        data.effects.table[["effect", "low", "high"]].to_numpy(float).T.reshape(3, shape[0], -1)
    )
    places = levels.merged_codes[levels.locate(data.features)]
    masses = np.bincount(places, data.masses, values[0].size).reshape(shape[0], -1)
    if len(shape) == 2:
        _draw_pair(data, values, masses, ax, beneath)
    elif levels.sides[0].kind == "points" and not levels.is_stepped:
        _draw_curve(data, values[:, :, 0], masses[:, 0], ax, beneath)
    else:
        _draw_steps(data, values[:, :, 0], masses[:, 0], ax, beneath)
    ax.axhline(_shown(data, 0.0), color=MUTED, linewidth=0.7, zorder=0)
    _scale_axis(data, ax)
    beneath.set_ylim(0, beneath.get_ylim()[1] / _BARS)
    beneath.set_axis_off()
    return ax


def _scale_axis(data: _TermData, ax: "Axes") -> None:
    """Set the vertical axis, with room for the bars.

    The wide interval of a rare level is cut off, or it would flatten the rest of the plot.
    """
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

    table = data.effects.table
    lines = [line.get_ydata() for line in ax.lines]
    drawn = np.concatenate([np.log(own) if data.factor else own for own in lines])
    drawn = np.append(drawn, table["effect"][table["weight"] != 0])
    reach = np.ptp(drawn) / 2 or 1.0
    low = min(drawn.min(), max(drawn.min() - reach, table["low"].min()))
    high = max(drawn.max(), min(drawn.max() + reach, table["high"].max()))
    width = high - low or 1.0
    if data.factor:
        ax.set_yscale("log")
        steps = LogLocator(subs=(1, 2, 5) if width < 4 else (1,))
        ax.yaxis.set_major_locator(steps if width > 1.2 else MaxNLocator(5))
        ax.yaxis.set_minor_locator(NullLocator())
        ax.yaxis.set_major_formatter("{x:g}")
    ax.set_ylim(*_shown(data, np.array([low - 1.5 * _BARS * width, high + 0.12 * width])))
    ax.set_ylabel("multiplier" if data.factor else "effect")


def _draw_steps(
    data: _TermData, values: np.ndarray, masses: np.ndarray, ax: "Axes", beneath: Any
) -> None:
    side, kept = data.effects.levels.sides[0], np.flatnonzero(masses > 0)
    n_bands = side.n_numeric if side.kind == "bands" else 0
    kept = np.union1d(kept, np.arange(n_bands))
    if n_bands:
        effect, low, high = _shown(data, values[:, :n_bands])
        edges = np.arange(n_bands + 1) - 0.5
        ax.stairs(effect, edges, baseline=None, color=MAIN, linewidth=1.6)
        low, high = (np.append(end, end[-1]) for end in (low, high))
        ax.fill_between(edges, low, high, step="post", color=MAIN, alpha=0.18, linewidth=0)
    _draw_dots(data, np.arange(n_bands, len(kept)), values[:, kept[n_bands:]], ax)
    beneath.bar(range(len(kept)), masses[kept], color=MUTED, alpha=0.5)
    _name_ticks(ax, [data.names[0][at] for at in kept])


def _draw_curve(
    data: _TermData, values: np.ndarray, masses: np.ndarray, ax: "Axes", beneath: Any
) -> None:
    levels = data.effects.levels
    side, names = levels.sides[0], data.names[0]
    at, curve = np.array(side.knots), values[:, : side.n_numeric]
    numbers = levels.numbers(data.features)[0]
    is_usual = GroupFinder([side.named]).find(data.features) > 0
    if levels.points.is_of_column:
        at, curve = _between_points(data.effects, curve, numbers[is_usual])
    effect, low, high = _shown(data, curve)
    ax.plot(
        at,
        effect,
        color=MAIN,
        linewidth=1.6,
        marker="o" if levels.term.lookup else "",
        markersize=3,
    )
    ax.fill_between(at, low, high, color=MAIN, alpha=0.18, linewidth=0)
    counts, edges = np.histogram(
        numbers[is_usual], _edges(numbers[is_usual], at), weights=data.masses[is_usual]
    )
    beneath.stairs(counts, edges, fill=True, color=MUTED, alpha=0.5)
    width, special = np.ptp(at) or 1.0, np.arange(side.n_numeric, len(names))
    beside = at[-1] + width * 0.17 * (1 + np.arange(len(special)))
    _draw_dots(data, beside, values[:, special], ax)
    beneath.bar(beside, masses[special], width / 30, color=MUTED, alpha=0.5)
    labels = [name.rpartition(" = ")[2] for name in names]
    ticks: dict[float, str] = {}
    marks = list(zip(side.knots, labels, strict=False))
    if at[-1] > side.knots[-1] and labels[0] == format_number(side.knots[0], None):  # No date.
        marks.append((end := round_between(at[-1] - width / 8, at[-1]), format_number(end, None)))
    for knot, label in marks:
        if not ticks or knot - max(ticks) > width * 0.024 * (len(label) + 1):
            ticks[knot] = label
    ticks |= dict(zip(beside.tolist(), labels[side.n_numeric :], strict=True))
    ax.set_xticks(
        list(ticks), [safe_label(label, 12) for label in ticks.values()], fontsize="small"
    )
    if levels.points.is_of_column:
        ax.set_xlabel(safe_label(names[0].rpartition(" = ")[0].removeprefix("at "), 40))


def _between_points(
    term: TermEffects, at_points: np.ndarray, numbers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Interpolate a plain term's effect and interval on a fine grid, linearly in the term."""
    levels = term.levels
    points = np.array(levels.points.values)
    ends = np.quantile(np.append(numbers, points), [0.001, 0.999])
    grid = np.union1d(np.linspace(ends[0], ends[1], 200), points)
    values = at_column_values(levels.formula, levels.term, grid)
    known = values[grid.searchsorted(points)]
    near = term.base if term.base < len(points) else 0
    far = np.abs(known - known[near]).argmax()
    shares = (values - known[near]) / (known[far] - known[near])
    return grid, at_points[:, [near]] + shares * (at_points[:, [far]] - at_points[:, [near]])


def _draw_pair(
    data: _TermData, values: np.ndarray, masses: np.ndarray, ax: "Axes", beneath: Any
) -> None:
    """Draw a line for each common level of the second column, over the levels of the first."""
    along = np.flatnonzero(masses.sum(axis=1) > 0)
    across = np.sort(np.argsort(-masses.sum(axis=0), kind="stable")[: len(COLOURS)])
    lines, at = {}, np.arange(len(along))
    for level, colour in zip(across[masses.sum(axis=0)[across] > 0], COLOURS, strict=False):
        effect, low, high = _shown(data, values[:, along, level])
        (line,) = ax.plot(at, effect, "o-", color=colour, markersize=3)
        ax.fill_between(at, low, high, color=colour, alpha=0.08, linewidth=0)
        lines[line] = safe_label(data.names[1][level], 16)
    ax.legend(
        lines,
        lines.values(),
        frameon=False,
        fontsize="x-small",
        ncols=2,
        handlelength=1,
        columnspacing=1,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        borderaxespad=0,
    )
    beneath.bar(at, masses.sum(axis=1)[along], color=MUTED, alpha=0.5)
    _name_ticks(ax, [data.names[0][level] for level in along])


def _draw_dots(data: _TermData, at: np.ndarray, values: np.ndarray, ax: "Axes") -> None:
    effect, low, high = _shown(data, values)
    ax.vlines(at, low, high, color=MAIN, alpha=0.35, linewidth=4)
    ax.plot(at, effect, "o", color=MAIN, markersize=4)


def _edges(numbers: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The bin edges of a histogram. Whole numbers get bins of a whole width."""
    width = (np.ptp(at) or 1.0) / 30
    if (numbers % 1 == 0).all() and width < 1e6:
        return np.arange(at[0] - 0.5, at[-1] + np.ceil(width) + 0.5, np.ceil(width))
    return np.linspace(at[0], at[0] + 30 * width, 31)


def _name_ticks(ax: "Axes", names: list[str]) -> None:
    step = -(-len(names) // _MOST_TICKS)
    ax.set_xticks(
        range(0, len(names), step),
        [safe_label(name, 16) for name in names[::step]],
        fontsize="small",
    )
    if sum(map(len, names)) > 26:
        for tick in ax.get_xticklabels():
            tick.set(rotation=35, ha="right", rotation_mode="anchor")


def _shown(data: _TermData, effects: Any) -> Any:
    """The effects on the scale of the plot: as multipliers, if the term multiplies anything."""
    return np.exp(np.clip(effects, -30, 30)) if data.factor else effects
