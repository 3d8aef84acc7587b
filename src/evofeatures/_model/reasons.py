"""Reasons: the columns that push a row furthest from the average training row."""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from evofeatures._losses.classes import every_score
from evofeatures._model.check import MAX_TERMS
from evofeatures._model.classes import class_number, label_array
from evofeatures._model.describe import term_features
from evofeatures._model.formula import Formula, Label
from evofeatures._model.predict import term_values
from evofeatures._tables.encoding import Encoding

SIDES = ("lower", "higher")  # The outcomes of a number or a risk.


class Reasons(NamedTuple):
    """Ranks the columns by how far they move a row's score from that of the average row.

    A term contributes its deviation from its training mean, times its slope for the outcome.
    """

    formula: Formula
    classes: Sequence[Label]
    count: int  # type: ignore[assignment]
    outcome: int | None  # Among the classes or SIDES. None is the one that each row leans to.
    columns: dict[str, list[int]]  # The terms that read the same columns, by their names.

    @classmethod
    def of(
        cls,
        formula: Formula,
        encoding: Encoding,
        classes: Sequence[Label],
        count: Any,
        towards: Any,
    ) -> Self | None:
        """Checks a user's arguments. None if they ask for no reasons."""
        is_integer = isinstance(count, numbers.Integral) and not isinstance(count, bool)
        if not (is_integer and 0 <= count <= MAX_TERMS):
            raise ValueError(f"reasons must be an integer from 0 to {MAX_TERMS}; got {count!r}.")
        if not count:
            if towards is not None:
                raise ValueError("towards says what the reasons explain, so ask for reasons too.")
            return None
        if not formula.outputs:
            raise ValueError("Constructed features predict nothing, so they have no reasons.")
        if any(term.mean is None for term in formula.terms):
            raise ValueError("This model's file has no training means for reasons. Fit it again.")
        columns: dict[str, list[int]] = {}
        for place, term in enumerate(formula.terms):
            read = np.unique(encoding.sources[term_features(formula, term)]).tolist()
            columns.setdefault(" and ".join(encoding.names[c] for c in read), []).append(place)
        return cls(formula, classes, int(count), _outcome(towards, classes), columns)

    @property
    def means(self) -> np.ndarray:
        return np.array([term.mean for term in self.formula.terms], float)

    def slopes(self) -> np.ndarray:
        """For each outcome, its weights less the others', weighted by their average probability."""
        weights = np.array([output.weights for output in self.formula.outputs], float)
        if len(weights) == 1:
            return np.vstack([-weights, weights])
        average = np.array([output.intercept for output in self.formula.outputs])
        average += weights @ self.means
        others = softmax(np.where(np.eye(len(weights)), -np.inf, average), axis=1)
        return weights - others @ weights

    def table(self, features: np.ndarray) -> pd.DataFrame:
        """For classes `towards`, then `reason_1`, `reason_1_effect` and so on."""
        deviations, slopes = term_values(self.formula, features) - self.means, self.slopes()
        outcomes = np.full(len(deviations), self.outcome or 0)
        if self.outcome is None:
            # The outcome whose odds rise the most; of two, a tie is the second.
            rises = deviations @ np.array([output.weights for output in self.formula.outputs]).T
            outcomes = len(slopes) - 1 - every_score(rises)[:, ::-1].argmax(axis=1)
        by_term = deviations * slopes[outcomes]
        by_column = np.zeros((len(deviations), max(len(self.columns), self.count)))
        for place, terms in enumerate(self.columns.values()):
            by_column[:, place] = by_term[:, terms].sum(axis=1)
        order = np.argsort(-by_column, axis=1, kind="stable")
        names = np.array([*self.columns, None], object)
        signs = 1 if self.classes else 2 * outcomes - 1
        result = {"towards": label_array(self.classes)[outcomes]} if self.classes else {}
        for rank in range(self.count):
            contribution = by_column[np.arange(len(deviations)), order[:, rank]]
            result[f"reason_{rank + 1}"] = names[np.where(contribution > 0, order[:, rank], -1)]
            result[f"reason_{rank + 1}_effect"] = np.where(
                contribution > 0, contribution * signs, np.nan
            )
        return pd.DataFrame(result)


def _outcome(towards: Any, classes: Sequence[Label]) -> int | None:
    if towards is None:
        return None
    if classes:
        return class_number("towards", towards, classes)
    if not (isinstance(towards, str) and towards in SIDES):
        raise ValueError(
            f"For a number or a risk, towards is 'higher' or 'lower'; got {towards!r}."
        )
    return SIDES.index(towards)
