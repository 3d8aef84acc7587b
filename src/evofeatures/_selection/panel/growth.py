"""ForwardGains selection of markers, each of which must pass a marginal or a conditional test."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evofeatures._selection.panel.adjusted import Adjusted
from evofeatures._selection.panel.multiplicity import ALIKE
from evofeatures._selection.panel.resampling import Resampled
from evofeatures._selection.panel.rows import unit_rows
from evofeatures._selection.space import Space

# With few independent rows, conditional gains are noisy. They are shrunk by a ridge penalty, which
# is 1 at this many rows, and weighted by stability selection's strength to twice that power.
_PRIOR_ROWS = 50.0
_LEAST_STRENGTH = 0.003
# A stable feature is among the first ten of this share of resamples, or has this much strength.
_FREQUENT, _STRONG = 0.3, 0.25
_COPY = 0.9  # From this correlation with a marker, a feature is never forced in.
_N_TESTED, _N_TESTED_IF_LONG, _LONG = 30, 4, 2000  # With many rows, gain and test agree.
# Shares of the level for the marginal and the conditional test: see `split_level`.
_EVEN, _IF_INDEPENDENT, _IF_CORRELATED = (0.6, 0.6), (0.25, 0.75), (0.9, 0.1)
_ADDING_UP = 0.78
_MOST_BY_CHANCE, _MOST_AHEAD = 0.3, 5
_MOST_FEATURES_OF_A_UNIT = 10


class ForwardGains:
    """What each feature would add to a ridge fit, updated as features join it.

    It works from the correlations of standardised features and never copies the table, which may
    have tens of thousands of columns.
    """

    def __init__(self, products: np.ndarray, ridge: float = 0.0) -> None:
        self.products = products.copy()  # With what is left of the targets.
        self.lengths = np.full(len(products), 1 + ridge)
        self._factor = np.empty((0, len(products)), np.float32)

    def gains(self) -> np.ndarray:
        return np.square(self.products).sum(axis=1) / np.maximum(self.lengths, 1e-3)

    def add(self, feature: int, correlations: np.ndarray) -> None:
        """Add a feature to the fit, given its `correlations` with all features."""
        if self.lengths[feature] > 1e-4:
            root = self.lengths[feature] ** 0.5
            overlaps = (correlations - self._factor[:, feature] @ self._factor) / root
            self.products -= np.outer(overlaps, self.products[feature] / root)
            self.lengths -= np.square(overlaps)
            self._factor = np.vstack([self._factor, overlaps.astype(np.float32)])


class Pick(NamedTuple):
    """A selected marker, with its q-value."""

    feature: int
    q_value: float
    needs_count: float = 0.0  # The size of panel from which its own p-value is small enough.
    partner: int | None = None  # The feature that it matters only together with; itself if curved.


class EntryRule(NamedTuple):
    """Which features may join a panel."""

    level: float  # The false discovery rate that they must pass.
    n_forced: int = 0  # Until the panel has so many, the best joins even if it does not pass.
    enough: float = 1.0  # But none is forced once this share of the target is explained.
    must_add: bool = False  # Whether it must also add to the markers so far.
    takes_stable: bool = False  # Whether one that is both frequent and strong needs no test.
    shares: tuple[float, float] = (1.0, 1.0)  # Of the level: marginal and conditional test.


def shrinkage(adjusted: Adjusted, strengths: np.ndarray) -> tuple[float, np.ndarray]:
    """The ridge penalty, and the factor by which stability weights each feature's gain."""
    ridge = min((_PRIOR_ROWS / adjusted.design.n_independent) ** 1.5, 2.0)
    return ridge, np.maximum(strengths, _LEAST_STRENGTH) ** (2 * ridge)


class MarkerSelection:
    """Builds panels one marker at a time. `unit_of` gives each feature's unit in `space`."""

    def __init__(
        self, adjusted: Adjusted, resampled: Resampled, unit_of: np.ndarray, space: Space
    ) -> None:
        self._adjusted, self._unit_of, self._budget = adjusted, unit_of, space.budget
        self._widths = np.append(space.widths, 0)[unit_of]
        self._costs = np.append(space.unit_costs, 0)[unit_of]
        self._last_basis: tuple[list[int], np.ndarray] = [], np.empty((0, len(adjusted.roots)))
        self._strengths = resampled.strengths
        self._is_frequent = resampled.frequencies(10) >= _FREQUENT
        self._is_strong = resampled.strengths >= _STRONG
        # Resamples pool the rows, and so overlook a change within groups that differ much more.
        self._is_strong |= adjusted.p_values < adjusted.p_values[self._is_strong].min(initial=1)
        self._is_used = self._is_frequent | self._is_strong
        if adjusted.is_classes:  # A few markers part the classes, and resamples then need no more.
            self._is_used |= resampled.strengths > _LEAST_STRENGTH
        self._n_tests = max(int(adjusted.is_candidate.sum()), 1)

    def grow(self, rule: EntryRule, capacity: int, first: Sequence[Pick] = ()) -> list[Pick]:
        """The largest panel of k in which every marker passes at the level times k / tests.

        That is Benjamini and Hochberg's rule, but only markers that differ count towards k.
        """
        count = min(int((self._adjusted.q_values <= rule.level).sum()), capacity)
        while True:
            picks = self._grow(rule, capacity, count, first, self._adjusted.is_candidate)
            if all(pick.needs_count <= len(picks) for pick in picks):
                return picks
            count = len(picks)

    def split_level(self, rule: EntryRule, capacity: int, distinct: float) -> EntryRule:
        """Split the significance level between the marginal and the conditional test.

        Independent causes of a target show best in the conditional test, and correlated effects of
        it in the marginal one. So the split depends on whether the surest markers' contributions
        add up. Correlated columns are one hypothesis in the conditional test, so it counts only
        the `distinct` share of columns.
        """
        sure = [pick.feature for pick in self.grow(rule._replace(shares=_EVEN), capacity)]
        sure = sure[: min(_N_TESTED, self._adjusted.design.n_rows // 10)]
        alone, added = _EVEN
        if len(sure) > 1:
            targets, products = self._adjusted.targets, self._adjusted.products[sure]
            together = np.square(targets).sum() - np.square(self.residuals(sure, targets)).sum()
            adds_up = together >= _ADDING_UP * np.square(products).sum()
            alone, added = _IF_INDEPENDENT if adds_up else _IF_CORRELATED
        return rule._replace(shares=(alone, added / distinct))

    def complete(self, picks: list[Pick], rule: EntryRule, capacity: int) -> list[Pick]:
        """Add markers that fail one at a time, each hidden by the others, but pass together.

        The best column of noise explains about 2 log(tests) rows' worth, which makes the rest look
        better. So only as many are tried as could explain `_MOST_BY_CHANCE` of the target by
        chance.
        """
        adjusted = self._adjusted
        n_ahead = int(
            _MOST_BY_CHANCE * adjusted.design.n_independent / (2 * np.log(self._n_tests + 1))
        )
        forced = EntryRule(0.0, len(picks) + min(n_ahead, _MOST_AHEAD))
        if n_ahead < 2 or not 0 < len(picks) <= adjusted.design.n_independent / 4:
            return picks
        features = [
            p.feature for p in self._grow(forced, capacity, 0, picks, adjusted.is_candidate)
        ]
        while tried := features[len(picks) :]:
            p_values = [
                self._conditional_p_values([o for o in features if o != f], np.array([f]))[0][0]
                for f in tried
            ]
            q_value = max(p_values) * self._n_tests / len(features) / rule.shares[1]
            if q_value <= rule.level:
                return [*picks, *(Pick(f, min(q_value, adjusted.q_values[f])) for f in tried)]
            features.remove(tried[int(np.argmax(p_values))])
        return picks

    def evidence_for(self, units: np.ndarray, first: Sequence[Pick]) -> list[Pick]:
        """The q-values of units that were chosen by other means, in order of entry."""
        is_open = self._adjusted.is_candidate & np.isin(self._unit_of, units)
        return self._grow(EntryRule(0.0, len(units)), int(self._widths.sum()), 0, first, is_open)

    def residuals(self, features: Sequence[int], values: np.ndarray) -> np.ndarray:
        """The residuals of each row of `values` after a regression on these features."""
        design, (known, basis) = self._adjusted.design, self._last_basis
        if list(features[: len(known)]) != known:  # Most calls only add to the last one's features.
            known, basis = [], basis[:0]
        if added := list(features[len(known) :]):
            columns = self._adjusted.columns[added]
            basis = np.vstack([basis, design.basis(columns, beside=basis)])
        self._last_basis = list(features), basis
        return values - (values @ basis.T) @ basis

    def _grow(
        self, rule: EntryRule, capacity: int, count: int, first: Sequence[Pick], is_open: np.ndarray
    ) -> list[Pick]:
        """One pass of forward selection among the open features, after the picks in `first`.

        The marginal test is that of a panel of `count` markers.
        """
        adjusted, is_open = self._adjusted, is_open.copy()
        ridge, gain_weights = shrinkage(adjusted, self._strengths)
        penalised, unpenalised = (
            ForwardGains(adjusted.products, ridge),
            ForwardGains(adjusted.products),
        )
        needed = adjusted.p_values * self._n_tests / max(rule.level * rule.shares[0], 1e-300)
        redundancy = np.zeros(len(is_open))
        picks: list[Pick] = []
        fitted: list[int] = []
        budget = self._budget
        while True:
            is_open &= (self._widths <= capacity) & (self._costs <= budget)
            if len(picks) >= len(first) and not is_open.any():
                break
            if len(picks) < len(first):
                pick = first[len(picks)]
            else:
                added, explained = self._conditional_q_values(
                    unpenalised, is_open, fitted, len(picks)
                )
                added = np.minimum(added / rule.shares[1], 1)
                passes = (needed <= count) & (redundancy < ALIKE)
                is_stable = self._is_frequent & self._is_strong & rule.takes_stable
                passes |= is_stable & (redundancy < ALIKE)
                if rule.must_add:
                    passes &= self._adds_something(unpenalised)
                is_forced = len(picks) < rule.n_forced and explained < rule.enough
                may_join = is_open & (passes | (added <= rule.level))
                if is_forced and not (adjusted.design.varies_within and may_join.any()):
                    may_join |= is_open & (redundancy < _COPY)
                if not may_join.any():
                    break
                best = int(np.where(may_join, penalised.gains() * gain_weights, -1).argmax())
                # The test of what it adds is a step-down one, so it rests on the earlier markers.
                q_value = max([added[best], *(pick.q_value for pick in picks)])
                is_own = not (is_forced or is_stable[best]) and added[best] > rule.level
                pick = Pick(best, min(q_value, adjusted.q_values[best]), needed[best] * is_own)
            picks.append(pick)
            in_unit = self._unit_of == self._unit_of[pick.feature]
            is_open &= ~in_unit
            capacity -= self._widths[pick.feature]
            budget -= self._costs[pick.feature]
            others = np.flatnonzero(in_unit & adjusted.is_candidate)[:_MOST_FEATURES_OF_A_UNIT]
            for feature in dict.fromkeys([pick.feature, *others.tolist()]):
                correlations = adjusted.columns @ adjusted.columns[feature]
                penalised.add(feature, correlations)
                unpenalised.add(feature, correlations)
                redundancy = np.maximum(redundancy, self._redundancy(feature, correlations))
                fitted.append(feature)
        return picks

    def _conditional_q_values(
        self, unpenalised: ForwardGains, is_open: np.ndarray, fitted: list[int], n_picks: int
    ) -> tuple[np.ndarray, float]:
        """Each feature's q-value given the `fitted` ones, and the R2 of those."""
        adjusted, q_values = self._adjusted, np.ones(len(is_open))
        if not 0 < len(fitted) <= adjusted.design.n_rows / 3:
            return q_values, 0.0
        gains = np.where(is_open & (unpenalised.lengths > 1e-3), unpenalised.gains(), 0.0)
        count = _N_TESTED if adjusted.design.n_independent < _LONG else _N_TESTED_IF_LONG
        tested = np.argpartition(-gains, min(count, len(gains) - 1))[:count]
        tested = tested[gains[tested] > 0]
        p_values, explained = self._conditional_p_values(fitted, tested)
        q_values[tested] = np.minimum(p_values * self._n_tests / (n_picks + 1), 1)
        return q_values, explained

    def _conditional_p_values(
        self, fitted: list[int], tested: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """The p-values of the `tested` features given the `fitted` ones, and the R2 of those."""
        adjusted = self._adjusted
        left = self.residuals(fitted, np.vstack([adjusted.targets, adjusted.columns[tested]]))
        targets, columns = np.split(left, [len(adjusted.targets)])
        n_fitted = adjusted.n_fitted + len(fitted)
        p_values = adjusted.design.p_values(columns, unit_rows(targets, 1e-4), n_fitted)
        return p_values, 1 - float(np.square(targets).sum()) / len(targets)

    def _adds_something(self, unpenalised: ForwardGains) -> np.ndarray:
        """Whether resamples use a feature, and the markers so far leave some of its effect."""
        own = self._adjusted.products
        kept = (unpenalised.products * own).sum(axis=1) / (np.square(own).sum(axis=1) + 1e-300)
        return self._is_used & (kept > 0.02)

    def _redundancy(self, feature: int, correlations: np.ndarray) -> np.ndarray:
        """Each feature's absolute correlation with this one, or its partial one if that is less.

        The partial correlation is given the target: two markers of one disease are correlated for
        that reason alone, and are still two.
        """
        products, targets = self._adjusted.products, self._adjusted.targets
        through = products @ np.linalg.pinv(targets @ targets.T, rcond=1e-3, hermitian=True)
        own = np.maximum(1 - (through * products).sum(axis=1), 1e-6)
        partial = (correlations - through @ products[feature]) / np.sqrt(own * own[feature])
        plain = np.abs(correlations)
        return np.where(plain > 0.99, plain, np.minimum(plain, np.abs(partial)))
