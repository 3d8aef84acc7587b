"""Where candidate features come from: hand-made kinds, the default fit's terms, and GSMX."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from evofeatures._additive import settings as limits
from evofeatures._additive.settings import AutoSettings
from evofeatures._construction.auto import run_auto
from evofeatures._construction.features.arithmetic import (
    LONGEST,
    Measure,
    gains_of,
    ranked_arithmetic,
)
from evofeatures._construction.features.combination import combinations
from evofeatures._construction.features.feature import Feature, of_expression, of_table, of_term
from evofeatures._construction.features.steps import step_gains
from evofeatures._construction.features.training import Training
from evofeatures._gp.features import NEED_CONSTANTS, Run, evolve_features, mean_rates, unit_leaves
from evofeatures._model.formula import Term
from evofeatures._model.parse import FormulaReader
from evofeatures._search.loop import Budget, Record
from evofeatures._trees.expression import Expression, Var, size, variables
from evofeatures._trees.primitives import LIMIT, UNPROTECTED
from evofeatures._trees.simplify import simplify, strip_affine

# The most columns in play: for arithmetic, with so many more if they are dates; for a linear
# combination; as categories; and as numbers to set against a category's means.
_OPERANDS, _DATES, _COMBINED, _CATEGORIES, _COMPARED = 16, 6, 60, 24, 8
_MANY_LEVELS = 5  # From so many, a category gets features of its own.
_SHORTLIST, _VARIANTS = 80, 3  # From one source; and among those, of the same columns.
_DEFAULT_FIT_SHARE = 0.25  # Of `max_time`.
_EVOLVED_ROWS, _TREES = 2000, 8


class Proposals:
    """Lists candidates from the columns that best predict the target, or a residual."""

    def __init__(self, training: Training, settings: AutoSettings) -> None:
        self._training, self._settings, self._sample = training, settings, training.sample
        given = training.job.operators or limits.OPERATORS
        self.operators = frozenset(UNPROTECTED.get(name, name) for name in given)
        responses = np.array([own[training.rows] for own in training.responses])
        self._relevance = self._column_gains(responses)

    def initial_features(self) -> list[Feature]:
        job, columns = self._training.job, self._training.columns
        if not job.initial_features:
            return []
        inputs = [columns.input(j) for j in range(len(job.encoding.features))]
        reader = FormulaReader(job.encoding, inputs, takes_offsets=True)
        requests = [reader.read_request(text) for text in job.initial_features]
        # A line without values, such as curve(age), asks for what is offered in any case.
        return [of_term(own.term, reader.inputs) for own in requests if own.has_values]

    @functools.cached_property
    def of_levels(self) -> list[Feature]:
        """Numbers less their means in a category; and if it has many levels, counts and effects."""
        training, found = self._training, []
        operands = self.operands()[:_COMPARED] * ("sub" in self.operators)
        numbers = training.columns.values(operands) if operands else ()
        for category in map(training.category, self._categories):
            if len(category.levels) >= _MANY_LEVELS:
                found += [of_table(counts)] if (counts := category.count_table()) else []
                effects = enumerate(map(category.effect_table, training.responses))
                found += [of_table(table, response) for response, table in effects if table]
            for operand, values in zip(operands, numbers, strict=True):
                own, other = training.columns.sources[[operand.index, category.feature]]
                if own != other and (table := category.mean_table(values)):
                    found.append(of_expression(operand, training.columns, (table,)))
        return found

    @functools.cached_property
    def combinations(self) -> list[Feature]:
        numbers = self.leading_numbers()
        return list(combinations(self._training, numbers, self._categories, self.operators))

    def default_terms(self) -> tuple[Feature, ...]:
        """The curves and formulas that the default fit finds in the sample, without evolution.

        Its tables are left out: they hold so much of each row's target that no trial is fair.
        """
        job, rows = self._training.job, self._training.rows
        budget = Budget(job.budget.max_time and _DEFAULT_FIT_SHARE * job.budget.remaining())
        own = dataclasses.replace(
            job,
            features=self._sample.features,
            target=job.target[rows],
            weights=job.weights[rows],
            groups=self._training.groups,
            n_observations=None,
            n_components=None,
            max_size=None,
            initial_features=(),
            max_iter=1,
            budget=budget,
            verbose=0,
        )
        result = run_auto(own, replace(self._settings, generations=0), None)
        if budget.cut_short == "interrupted":
            job.budget.cut_short = budget.cut_short
        formula = result.front[result.chosen].formula
        found = []
        for term in formula.terms:
            kinds = {job.encoding.features[formula.inputs[j].feature].kind for j in term.inputs}
            if "days" in kinds and any("div" in program for program in term.programs):
                continue  # A ratio of dates is their gap in disguise.
            if term.lookup and len(term.lookup.axes) == 1:
                found.append(term)
            if not term.table:  # A tree needs only the ratio, and not the curve along it.
                programs = (program for program in term.programs if len(program) > 1)
                found += [Term(p, -LIMIT, LIMIT, 0.0) if term.lookup else term for p in programs]
        return tuple(of_term(term, formula.inputs) for term in found)

    def leading_numbers(self) -> list[int]:
        """The numeric features that best predict the target on their own, best first."""
        return sorted(self._relevance, key=self._relevance.__getitem__, reverse=True)[:_COMBINED]

    def operands(self, residuals: np.ndarray | None = None) -> list[Var]:
        """Numbers with more than two values, the most promising first; and dates."""
        rankings = [self._relevance]
        if residuals is not None:
            rankings.append(self._column_gains(residuals))
        orders = [sorted(own, key=own.__getitem__, reverse=True) for own in rankings]
        features, described = self._sample.features, self._sample.encoding.features
        chosen: list[int] = []
        for j in dict.fromkeys(j for ranked in zip(*orders, strict=True) for j in ranked):
            is_date = described[j].kind == "days"
            if len(chosen) < _OPERANDS + _DATES * is_date and len(np.unique(features[:, j])) > 2:
                chosen.append(j)
        return list(map(Var, chosen))

    def arithmetic(self, operands: Sequence[Expression], measure: Measure) -> list[Feature]:
        return self._shortlist(ranked_arithmetic(operands, self._sample, self.operators, measure))

    def evolved(
        self, operands: Sequence[Expression], residual: np.ndarray, measure: Measure, seed: int
    ) -> tuple[list[Feature], Record]:
        """A short run of GSMX with the residual as its target semantics, and its success rates."""
        training, settings, job = self._training, self._settings, self._training.job
        rows = np.random.default_rng(seed).permutation(len(residual))[:_EVOLVED_ROWS]
        columns, weights = self._sample.take(rows), training.weights[rows]
        if not (settings.generations and operands and np.ptp(residual[rows]) > 0):
            return [], mean_rates([])
        if not (leaves := unit_leaves(list(operands), columns.values(operands).T, weights)):
            return [], mean_rates([])
        operators = tuple(sorted(self.operators - NEED_CONSTANTS or self.operators))
        population = job.population_size or limits.POPULATION
        rates = settings.generations, settings.macro_rate
        run = Run(operators, population, _TREES, *rates, seed, job.threads, job.budget)
        trees, record = evolve_features(
            leaves, columns.values(leaves).T, residual[rows], weights, run
        )
        cores = dict.fromkeys(strip_affine(simplify(tree, self.operators))[1] for tree in trees)
        short = [core for core in cores if variables(core) and 1 < size(core) <= LONGEST]
        gains = gains_of(short, self._sample, measure)
        return self._shortlist(dict(sorted(gains.items(), key=lambda pair: -pair[1]))), record

    def _shortlist(self, ranked: dict[Expression, float]) -> list[Feature]:
        """The first of the ranked expressions, with only a few of any one set of columns."""
        by_columns: dict[frozenset[int], int] = {}
        found: list[Feature] = []
        for expression in ranked:
            key = frozenset(variables(expression))
            if by_columns.get(key, 0) < _VARIANTS and self._sample.is_sound(expression):
                by_columns[key] = by_columns.get(key, 0) + 1
                found.append(of_expression(expression, self._training.columns))
            if len(found) == _SHORTLIST:
                break
        return found

    @functools.cached_property
    def _categories(self) -> list[int]:
        """The categorical features whose effects on the first response vary most."""
        training = self._training

        def spread(feature: int) -> float:
            category = training.category(feature)
            return float(category.effects(training.responses[0])[category.codes].std())

        return sorted(training.columns.categories, key=spread, reverse=True)[:_CATEGORIES]

    def _column_gains(self, residuals: np.ndarray) -> dict[int, float]:
        numbers = self._sample.numbers
        gains = step_gains(self._sample.features.T[numbers], residuals)
        return dict(zip(numbers, gains.tolist(), strict=True))
