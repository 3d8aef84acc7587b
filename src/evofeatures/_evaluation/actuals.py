"""Actual against expected on new rows: in total, and by the levels of each term."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, stats

from evofeatures._effects.record import record_of_points
from evofeatures._effects.table import level_frame, term_effects, without_idle_by

TOTAL = "(total)"
# The chance of a false flag: on the total, and on any of the levels.
_TOTAL_ALPHA, _LEVELS_ALPHA = 0.03, 0.02
_ROUNDING = 1e-4  # A gap below this share of the amounts may come from rounded constants.


class Outcome(NamedTuple):
    """What happened on each row, and what the model expected."""

    name: str
    actual: np.ndarray
    expected: np.ndarray
    slopes: np.ndarray  # How fast the expectation moves with the score.
    power: float = 1.0  # A row's variance is in proportion to its slope to this power.
    output: int = 0


def actual_against_expected(
    outcomes: list[Outcome], weights: np.ndarray, groups: np.ndarray, model: Any, features: Any
) -> pd.DataFrame:
    """Sum actual and expected outcomes in total and by level, and flag the significant gaps.

    `features` is None for a model that has no terms. `weights` are the user's own.
    """
    tables = [_of_outcome(own, weights, groups, model, features) for own in outcomes]
    table = pd.concat(tables, ignore_index=True)
    is_total = (table["term"] == TOTAL).to_numpy()
    alphas = np.where(
        is_total, _TOTAL_ALPHA / len(tables), _LEVELS_ALPHA / max((~is_total).sum(), 1)
    )
    table["is_flagged"] = table.pop("z").abs() > stats.t.isf(alphas / 2, max(groups.max(), 1))
    return without_idle_by(table if len(outcomes) > 1 else table.drop(columns="class"))


def _of_outcome(
    outcome: Outcome, weights: np.ndarray, groups: np.ndarray, model: Any, features: Any
) -> pd.DataFrame:
    """One outcome's table: its total, and then each level of each term that has rows."""
    masses, terms, n_trained = weights, [], 0
    if features is not None:
        formula = model._formula
        record = model._record or record_of_points(formula, features)
        terms = term_effects(formula, model._encoding, record, outcome.output, is_short=True)
        masses = weights if formula.exposure is None else weights * features[:, formula.exposure]
        if not model._record and model._state.training:
            n_trained = model._state.training.n_independent
    comparison = _Comparison(outcome, weights, masses, groups, n_trained)
    trained = terms[0].table["weight"].sum() if terms else 0.0
    total = comparison.by_level(np.zeros(len(groups), int), np.array([trained]), is_total=True)
    parts = [level_frame([("",)]).join(total).assign(term=TOTAL)]
    for own in terms:
        places = own.levels.merged_codes[own.levels.locate(features)]
        found = own.table[["level", "by"]].join(comparison.by_level(places, own.table["weight"]))
        parts.append(found[found["weight"] > 0].assign(term=own.title))
    table = pd.concat(parts, ignore_index=True).assign(**{"class": outcome.name})
    return table[["class", "term", *table.columns[:-2]]]


class _Comparison:
    """Sums an outcome by level, and tests each sum against its expectation.

    `n_trained` is the number of independent training rows of a model that has no weights by level,
    such as a panel's, and otherwise 0. They are taken to be spread over the levels as these are.
    """

    def __init__(
        self,
        outcome: Outcome,
        weights: np.ndarray,
        masses: np.ndarray,
        groups: np.ndarray,
        n_trained: int,
    ) -> None:
        self._masses, self._groups, self._n_trained = masses, groups, n_trained
        size = max(np.abs(outcome.actual).max(), np.abs(outcome.expected).max()) or 1.0
        self._unit, weights = size * weights.max(), weights / weights.max()
        self._actual, self._expected = (weights * (x / size) for x in outcome[1:3])
        slopes, errors = (
            outcome.slopes / (outcome.slopes.max() or 1.0),
            self._actual - self._expected,
        )
        # What is left once every score has moved alike, so that the totals agree.
        self._residuals = errors - weights * slopes * errors.sum() / (weights @ slopes or 1.0)
        variances = weights**2 * slopes**outcome.power
        self._variances = variances * (self._residuals @ self._residuals) / (variances.sum() or 1.0)

    def by_level(self, places: np.ndarray, trained: Any, is_total: bool = False) -> pd.DataFrame:
        """Sum the rows by their level in `places`, with a z statistic for each level's gap.

        `trained` has each level's weight in training, since the expectation has a sampling error
        too. A level's `z` counts only the part of its gap that the total's does not explain.
        """
        shape = len(trained), self._groups.max() + 1
        masses, actual, expected, residuals, variances, sizes = (
            np.bincount(places, own, shape[0])
            for own in (
                *(self._masses, self._actual, self._expected),
                *(self._residuals, self._variances, np.abs(self._expected)),
            )
        )
        by_group = sparse.csr_array((self._residuals, (places, self._groups)), shape=shape)
        variances = np.maximum(variances, by_group.power(2).sum(axis=1))
        trained = np.nan_to_num(np.asarray(trained, float))
        if self._n_trained:
            trained = masses * self._n_trained / shape[1]
        variances *= 1 + masses / np.where(trained > 0, trained, np.inf)
        gaps = actual - expected
        if not is_total:
            gaps = np.where(gaps * residuals > 0, np.minimum(np.abs(gaps), np.abs(residuals)), 0.0)
        with np.errstate(all="ignore"):
            return pd.DataFrame(
                {
                    "weight": masses,
                    "actual": actual * self._unit,
                    "expected": expected * self._unit,
                    "ratio": np.where(expected > 0, actual / expected, np.nan),
                    "z": gaps / np.sqrt(variances + (_ROUNDING * sizes) ** 2),
                }
            )
