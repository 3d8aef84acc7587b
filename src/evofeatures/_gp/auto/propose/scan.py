"""Proposes the terms that people write: logs, ratios, products, hinges and steps.

A candidate is a factor that the formula already has, or none, times one function of one more
column. Sums over binned rows rank every such pair, with its best knots, against what the formula
still gets wrong. The forecast then judges the best of them exactly.
"""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evofeatures._gp.auto.propose.bins import (
    COUNT,
    CURVATURE,
    PULL,
    bin_sums,
    category_bins,
    number_bins,
)
from evofeatures._gp.auto.terms.rows import Rows
from evofeatures._gp.auto.terms.shapes import (
    Fixed,
    Levels,
    as_factor,
    factors,
    falling_hinge,
    leaves,
    product,
    rising_hinge,
    shifted,
    split_levels,
)
from evofeatures._losses.base import Quadratic
from evofeatures._trees.expression import Expression, Var
from evofeatures._trees.numbers import round_to

_CURVED_COLUMNS, _PLAIN_COLUMNS, _PARTNER_COLUMNS = 12, 150, 40
_PAIRS, _PAIRED_TABLES = 22, 4
_CELLS = 4e6  # Rows times columns times parents, in one scan; about 15 ms.
_MOST_PARENTS = 60
_RISING, _FALLING, _KINK, _STEP, _LINE = range(5)


class LevelSums(NamedTuple):
    """The evidence for a table of effects that multiplies `curve`. An entry for each code."""

    category: int
    curve: Expression
    pull: np.ndarray
    curvature: np.ndarray


class Scan(NamedTuple):
    terms: list[Expression]
    tables: list[LevelSums]


class Scanner:
    def __init__(self, rows: Rows) -> None:
        self._rows, self._variables = rows, rows.variables
        self._support = min(max(rows.n_rows // 40, 4), 20)  # Rows on each side of a knot.

    @functools.cached_property
    def _bins(self) -> tuple:
        return number_bins(self._rows), category_bins(self._rows)

    def scan(
        self,
        terms: tuple[Expression, ...],
        quadratic: Quadratic,
        random: np.random.Generator,
        is_additive: bool = False,
    ) -> Scan:
        numbers, categories = self._bins
        everywhere, ones = np.arange(len(numbers.variables)), np.ones(self._rows.n_rows)
        sums = bin_sums(numbers, everywhere, self._rows, ones, *quadratic[1:])
        gains, knots = self._best_knots(sums, everywhere)
        by_line, by_any = (-gains[:, _LINE]).argsort(), (-gains.max(axis=1)).argsort()
        found: list[Expression] = list(
            map(Var, numbers.variables[by_line[:_PLAIN_COLUMNS]].tolist())
        )
        used = {leaf.index for term in terms for leaf in leaves(term) if type(leaf) is Var}
        is_used = np.isin(numbers.variables, list(used))
        swappable = random.permutation(np.flatnonzero(is_used))[: _CURVED_COLUMNS // 2]
        for place in np.union1d(by_any[:_CURVED_COLUMNS], swappable).tolist():
            found += self._factors(int(numbers.variables[place]), knots[place], is_alone=True)
        partners = by_any[(~is_used[by_any]).argsort(kind="stable")][:_PARTNER_COLUMNS]
        parents, values = (
            ([], []) if is_additive else self._parents(terms, numbers.variables[partners], random)
        )
        found += self._products(parents, values, partners, quadratic)
        tables = (
            self._tables([1.0, *parents], [ones, *values], terms, quadratic)
            if len(categories.codes)
            else []
        )
        found += [step for table in tables for step in self._ordered_steps(table)]
        return Scan(
            found, [t for t in tables if not self._variables.categories[t.category].is_ordered]
        )

    def _parents(
        self, terms: tuple[Expression, ...], columns: np.ndarray, random: np.random.Generator
    ) -> tuple[list[Expression], list[np.ndarray]]:
        """The factors to multiply, as many as there is time for, and their values."""
        own = [as_factor(term) for term in terms if not isinstance(term, Fixed)]
        own += [part for term in own for part in factors(term)]
        own += [split_levels(term)[1] for term in own]
        own += [leaf for term in own for leaf in leaves(term) if type(leaf) is Var]
        own += [step for leaf in own if type(leaf) is Var for step in self._some_step(leaf, random)]
        own = [p for p in dict.fromkeys(own) if 0 < len(leaves(p)) <= 2]
        others = [Var(j) for j in random.permutation(columns).tolist() if Var(j) not in own]
        parents = [*(own[j] for j in random.permutation(len(own))), *others][:_MOST_PARENTS]
        values = self._rows.values(parents)[:, : self._rows.n_rows]
        counts = np.count_nonzero(values, axis=1)
        cells = counts.cumsum() * (len(columns) + len(self._variables.categories))
        kept = np.flatnonzero((cells <= max(_CELLS, cells[:3].max(initial=0))) & (counts > 0))
        # A factor that is never zero would mostly show the other column's own effect.
        is_dense = counts > 0.95 * self._rows.n_rows
        centred = [values[j] - values[j].mean() * is_dense[j] for j in kept]
        return [parents[j] for j in kept], centred

    def _some_step(self, x: Var, random: np.random.Generator) -> list[Expression]:
        """A step can matter in a product though it does not alone, so its knot is drawn."""
        numbers = self._bins[0]
        knots = numbers.knots[numbers.variables == x.index].ravel()
        if self._variables.is_flag[x.index] or not len(knots := knots[knots < np.inf]):
            return []
        knot = float(random.choice(knots))
        return [("gt", x, knot) if random.random() < 0.5 else ("gt", self._above(x.index, knot), x)]

    def _products(
        self,
        parents: list[Expression],
        values: list[np.ndarray],
        partners: np.ndarray,
        quadratic: Quadratic,
    ) -> Iterator[Expression]:
        if not (parents and len(partners)):
            return
        numbers, sources = self._bins[0], self._variables.sources
        sums = np.array(
            [bin_sums(numbers, partners, self._rows, v, *quadratic[1:]) for v in values]
        )
        gains, knots = self._best_knots(sums, partners)
        merits = np.maximum(gains.max(axis=2), 1.5 * gains[..., _LINE])
        for row, parent in zip(merits, parents, strict=True):
            taken = sources[[leaf.index for leaf in leaves(parent)]]
            row *= (sources[numbers.variables[partners], None] != taken).all(axis=1)
            row *= 0.7 ** (len(taken) - 1)
        for index in (-merits).argsort(axis=None)[: min(_PAIRS, np.count_nonzero(merits))].tolist():
            row, place = divmod(index, len(partners))
            variable = int(numbers.variables[partners[place]])
            made = self._factors(variable, knots[row, place], is_alone=False)
            for parent in self._spellings(parents[row]):
                yield from (_times(parent, factor) for factor in made)

    def _spellings(self, factor: Expression) -> list[Expression]:
        """A plain number as it is, and less its centre."""
        variables = self._variables
        if type(factor) is not Var or variables.is_flag[factor.index]:
            return [factor]
        mean, spread = float(variables.means[factor.index]), float(variables.spreads[factor.index])
        centred = shifted(factor, round_to(mean, 2, spread))
        return [centred] if variables.is_far_from_zero(factor.index) else [factor, centred]

    def _factors(self, variable: int, knots: np.ndarray, is_alone: bool) -> list[Expression]:
        variables, x = self._variables, Var(variable)
        if variables.is_flag[variable]:
            return [x]
        made = self._spellings(x)
        rising, falling, kink, step = knots.tolist()
        made += [rising_hinge(x, knot) for knot in {rising, kink} if knot < np.inf]
        made += [falling_hinge(x, knot) for knot in {falling, kink} if knot < np.inf]
        if step < np.inf:
            made += [("gt", x, step)] + [("gt", self._above(variable, step), x)] * (not is_alone)
        low, high = variables.lows[variable], variables.highs[variable]
        if low > 1e-5 and high > 1.5 * low:
            made += [("ln", x), ("div", 1.0, x)]
        elif low == 0 and high > 2:
            made.append(("ln", ("add", x, 1.0)))
        if is_alone:
            made += [("square", form) for form in self._spellings(x)]
            made += [("abs", shifted(x, kink))] * (kink < np.inf)
            made += [("root", x)] * bool(low >= 0)
        return made

    def _above(self, variable: int, knot: float) -> float:
        """A round number c for which x < c is about the opposite of x > knot."""
        column = self._rows.columns[variable, : self._rows.n_rows]
        following = float(column[column > np.float32(knot)].min())
        return following if following == round(following) else knot

    def _best_knots(self, sums: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each kind of factor its greatest gain, and for the first four the knot of that gain.

        A hinge is judged beside a constant. A kink and a step are judged beside a line.
        """
        numbers = self._bins[0]
        tails = np.moveaxis(sums[..., ::-1, :].cumsum(axis=-2)[..., ::-1, :], -1, 0)
        all_g, all_gx, all_h, all_hx, all_hxx, all_n = tails[..., :1]
        g, gx, h, hx, hxx, n = tails[..., 1:]
        is_open = (n >= self._support) & (all_n - n >= self._support)
        with np.errstate(all="ignore"):
            c, mean = numbers.knots[places] - numbers.centers[places, None], all_hx / all_h
            line_g, line_h = all_gx - mean * all_g, all_hxx - mean * all_hx

            def centred(
                pull: np.ndarray, norm: np.ndarray, with_one: np.ndarray, with_x: np.ndarray
            ) -> tuple:
                share = with_one / all_h
                return pull - share * all_g, norm - share * with_one, with_x - share * all_hx

            def beside_line(pull: np.ndarray, norm: np.ndarray, overlap: np.ndarray) -> np.ndarray:
                share = overlap / line_h
                return (pull - share * line_g) ** 2 / (1.001 * norm - share * overlap)

            up_g, up_h, up_x = hinge = centred(
                gx - c * g, hxx - 2 * c * hx + c * c * h, hx - c * h, hxx - c * hx
            )
            down = (up_g - line_g) ** 2 / (up_h - 2 * up_x + line_h * (1 + 1e-9))
            kinds = [up_g**2 / up_h, down, beside_line(*hinge), beside_line(*centred(g, h, h, hx))]
            gains = np.nan_to_num(np.stack(kinds, axis=-2), posinf=0) * is_open[..., None, :]
            line = np.nan_to_num(line_g**2 / (line_h + 1e-9 * all_hxx), posinf=0)
        best, top = gains.argmax(axis=-1), gains.max(axis=-1)
        knots = np.where(top > 0, numbers.knots[places[:, None], best], np.inf)
        return np.concatenate([top, line], axis=-1), knots

    def _tables(
        self,
        curves: list[Expression],
        values: list[np.ndarray],
        terms: tuple[Expression, ...],
        quadratic: Quadratic,
    ) -> list[LevelSums]:
        """Every category alone, the formula's own tables, and the best that multiply a curve."""
        bins, variables = self._bins[1], self._variables
        everywhere = np.arange(len(bins.variables))
        noise = quadratic.pull @ quadratic.pull / (quadratic.curvature.sum() + 1e-300)
        wanted: dict[tuple[int, Expression], None] = dict.fromkeys(
            (int(first), 1.0) for first in bins.variables
        )
        wanted |= {(s[0].index, s[1]): None for s in map(split_levels, terms) if s[0]}
        merits = {}
        for curve, factor in zip(map(self._without_levels, curves[1:]), values[1:], strict=True):
            if curve is None:
                continue
            sums = bin_sums(bins, everywhere, self._rows, factor, *quadratic[1:])
            is_seen = sums[..., COUNT] >= self._support
            scores = (sums[..., PULL] ** 2 / (sums[..., CURVATURE] + 1e-300) - 2 * noise) * is_seen
            taken = variables.sources[[leaf.index for leaf in leaves(curve)]]
            for first, merit in zip(bins.variables.tolist(), scores.sum(axis=1), strict=True):
                if variables.sources[first] not in taken:
                    merits[first, curve] = merit
        for first, curve in sorted(merits, key=lambda key: -merits[key])[:_PAIRED_TABLES]:
            wanted |= {(first, form): None for form in self._spellings(curve)}
        tables = []
        for (first, curve), factor in zip(
            wanted, self._rows.values([c for _, c in wanted]), strict=True
        ):
            place = np.flatnonzero(bins.variables == first)
            sums = bin_sums(bins, place, self._rows, factor[: self._rows.n_rows], *quadratic[1:])
            own = sums[0, : len(variables.categories[first].levels) + 1]
            tables.append(LevelSums(first, curve, own[:, PULL], own[:, CURVATURE]))
        return tables

    def _without_levels(self, curve: Expression) -> Expression | None:
        """A term has one table at most, but a single level can stand beside it as a flag."""
        levels, rest = split_levels(curve)
        if not levels:
            return curve
        known = self._variables.categories[levels.index].levels
        is_single = len(levels.codes) == 1 and levels.codes[0] < len(known)
        flag = known[levels.codes[0]].feature if is_single else None
        return (
            product([Var(flag), rest])
            if flag in self._variables.indicators and flag is not None
            else None
        )

    def _ordered_steps(self, table: LevelSums) -> list[Expression]:
        """An ordered category's effects are built of steps up its order."""
        category = self._variables.categories[table.category]
        count = len(category.levels)
        uppers = (Levels(table.category, tuple(range(k, count))) for k in range(1, count))
        return [product([upper, table.curve]) for upper in uppers] if category.is_ordered else []


def _times(parent: Expression, factor: Expression) -> Expression:
    match factor:
        case ("div", 1.0, divisor) if not split_levels(parent)[0]:
            return ("div", parent, divisor)
    return product([*factors(parent), factor])
