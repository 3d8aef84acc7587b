"""Short linear combinations that predict the target, which no tree can form by itself."""

from collections.abc import Container, Iterator, Sequence

import numpy as np

from evofeatures._construction.features.feature import Feature, of_expression
from evofeatures._construction.features.training import Training
from evofeatures._linear.forward import ForwardSelection
from evofeatures._linear.glm import fit_linear
from evofeatures._losses.additive import SquaredError
from evofeatures._measures.moments import standardised
from evofeatures._model.formula import Table
from evofeatures._trees.expression import Expression, Var
from evofeatures._trees.numbers import round_to
from evofeatures._trees.primitives import LIMIT, TINY

_MOST_NUMBERS, _MOST_CATEGORIES = 6, 3
_LEAST_CHI_SQUARE = 8.0  # That a number or a category must add.
_LEAST_SHARE = 0.005  # And the least share of what is unexplained.
_SWEEPS, _DIGITS = 6, 3


def combinations(
    training: Training, numbers: Sequence[int], categories: Sequence[int], operators: Container[str]
) -> Iterator[Feature]:
    """For each response, a linear combination of numbers or logs; and one plus category effects."""
    if not (numbers and "add" in operators and "mul" in operators):
        return
    operands: list[Expression] = list(map(Var, numbers))
    if "ln" in operators:
        operands += [("ln", Var(j)) for j in numbers if _spans_magnitudes(j, training)]
    values = training.sample.values(operands).T
    for index, response in enumerate(training.responses):
        picked = [operands[j] for j in _forward(values, response[training.rows], training.weights)]
        if not picked:
            continue
        fit = _Backfit(training, picked, response)
        if len(picked) > 1:
            yield of_expression(fit.expression("sub" in operators), training.columns)
        if fit.add_effects(categories) and (tables := fit.tables()):
            expression = fit.expression("sub" in operators)
            yield of_expression(expression, training.columns, tables, index)


def _spans_magnitudes(feature: int, training: Training) -> bool:
    (values,) = training.columns.values([Var(feature)])
    return bool(10 * TINY < values.min() < values.max() / 5)


def _forward(values: np.ndarray, response: np.ndarray, weights: np.ndarray) -> list[int]:
    """The columns that forward selection takes, until none adds enough."""
    forward, picked = ForwardSelection(values, response[:, None], weights), list[int]()
    least = max(_LEAST_CHI_SQUARE / len(response), _LEAST_SHARE)
    while len(picked) < _MOST_NUMBERS and forward.unexplained > 1e-12:
        if (gains := forward.gains()).max() <= least * forward.unexplained:
            break
        picked.append(int(gains.argmax()))
        forward.add(picked[-1])
    return picked


class _Backfit:
    """Backfitting on all rows: the slopes together, then each category's effects in turn."""

    def __init__(
        self, training: Training, operands: list[Expression], response: np.ndarray
    ) -> None:
        self._training, self._operands, self._weights = training, operands, training.all_weights
        values = training.columns.values(operands).T
        self._scores, _, self._spreads = standardised(values, self._weights)
        self._slopes, self._effects = np.zeros(len(operands)), dict[int, np.ndarray]()
        self._residual = response - np.average(response, weights=self._weights)
        self._fit_slopes()

    def add_effects(self, categories: Sequence[int]) -> bool:
        """Add the categories that explain enough of the residual. True if there are any."""
        least = max(_LEAST_CHI_SQUARE / len(self._residual), _LEAST_SHARE)
        for _ in range(_MOST_CATEGORIES):
            gains = {j: self._share_explained(j) for j in categories if j not in self._effects}
            if not gains or gains[best := max(gains, key=gains.__getitem__)] <= least:
                break
            self._effects[best] = np.zeros(len(self._residual))
            for _ in range(_SWEEPS):
                self._fit_effects()
                self._fit_slopes()
        return bool(self._effects)

    def expression(self, may_subtract: bool) -> Expression:
        slopes = np.clip(self._slopes / self._spreads, -LIMIT, LIMIT).tolist()
        first, *others = zip((round_to(x, _DIGITS) for x in slopes), self._operands, strict=True)
        total: Expression = ("mul", *first)
        for slope, operand in others:
            sign, slope = ("sub", -slope) if slope < 0 and may_subtract else ("add", slope)
            total = (sign, total, operand if slope == 1 else ("mul", slope, operand))
        return total

    def tables(self) -> tuple[Table, ...]:
        category, effects = self._training.category, self._effects.items()
        return tuple(
            filter(None, (category(j).effect_table(self._residual + own) for j, own in effects))
        )

    def _fit_slopes(self) -> None:
        step = fit_linear(self._scores, SquaredError(self._residual, self._weights), 1e-6)
        self._slopes += step.slopes[:, 0]
        self._residual = self._residual - step.scores(self._scores)[:, 0]

    def _fit_effects(self) -> None:
        for j, own in self._effects.items():
            category, partial = self._training.category(j), self._residual + own
            self._effects[j] = category.effects(partial)[category.codes]
            self._residual = partial - self._effects[j]

    def _share_explained(self, feature: int) -> float:
        """The share of the residual's variance that a category would explain in new rows.

        That is about the variance of its shrunken effects.
        """
        category = self._training.category(feature)
        effects = category.effects(self._residual)[category.codes]
        return float(self._weights @ effects**2 / (self._weights @ self._residual**2 + 1e-300))
