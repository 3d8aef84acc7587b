"""Cox's partial likelihood, with Efron's rule for tied events."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evofeatures._losses.base import Loss, Quadratic

_WIDEST_GAP = 300.0  # A score further below the greatest would empty its risk set by underflow.


class _RiskSets(NamedTuple):
    times: np.ndarray  # Distinct and rising.
    ranks: np.ndarray  # Each row's place in `times`.
    events: np.ndarray  # The rows with an event, by time.
    fractions: np.ndarray  # For each event, the share of its ties that Efron counts as gone.
    shares: np.ndarray  # For each event, the mean weight of its ties.


@dataclass(frozen=True)
class Cox(Loss):
    """Cox's loss. `target` has two columns: the time, and 1 for an event or 0 if censored."""

    name = "cox"
    is_likelihood = True
    has_intercept = False

    def check(self) -> None:
        if n_negative := np.count_nonzero(self.target[:, 0] < 0):
            raise ValueError(f"A survival time cannot be negative, but {n_negative:,} are.")
        if not self.target[:, 1].any():
            raise ValueError("There are no events: every row is censored, so no risk can be told.")

    def quadratic(self, scores: np.ndarray) -> Quadratic:
        """The curvature is each row's expected number of events, as in the Poisson form."""
        sets = self._risk_sets
        scores = np.maximum(scores - scores.max(), -_WIDEST_GAP)
        risks = self.weights * np.exp(scores)
        at_risk, ranks = self._at_risk(risks), sets.ranks[sets.events]
        hazards = sets.shares / at_risk
        exposed = np.bincount(ranks, hazards, len(sets.times)).cumsum()[sets.ranks]
        exposed[sets.events] -= np.bincount(ranks, hazards * sets.fractions)[ranks]
        observed, expected = self.weights * self.target[:, 1], risks * exposed
        deviance = 2 * float(sets.shares @ np.log(at_risk) - observed @ scores) / len(self)
        return Quadratic(deviance, observed - expected, expected)

    def baseline(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The times of events, and at each the log of the cumulative hazard of a score of 0."""
        sets, top = self._risk_sets, scores.max()
        risks = self.weights * np.exp(np.maximum(scores - top, -_WIDEST_GAP))
        steps = np.bincount(sets.ranks[sets.events], sets.shares / self._at_risk(risks))
        ranks = np.flatnonzero(steps)
        return sets.times[ranks], np.log(steps.cumsum()[ranks]) - top

    def strata(self) -> np.ndarray:
        return self.target[:, 1].astype(np.int64)

    def _at_risk(self, risks: np.ndarray) -> np.ndarray:
        """For each event, the summed risk of the rows in its risk set."""
        sets = self._risk_sets
        ranks = sets.ranks[sets.events]
        from_then = np.bincount(sets.ranks, risks)[::-1].cumsum()[::-1]
        tied = np.bincount(ranks, risks[sets.events])
        return from_then[ranks] - sets.fractions * tied[ranks]

    @functools.cached_property
    def _risk_sets(self) -> _RiskSets:
        times, ranks = np.unique(self.target[:, 0], return_inverse=True)
        events = np.flatnonzero((self.target[:, 1] > 0) & (self.weights > 0))
        events = events[ranks[events].argsort(kind="stable")]
        own = ranks[events]
        ties = np.bincount(own)[own]
        fractions = (np.arange(len(own)) - own.searchsorted(own)) / ties
        shares = np.bincount(own, self.weights[events])[own] / ties
        return _RiskSets(times, ranks, events, fractions, shares)
