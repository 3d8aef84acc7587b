"""The statistics of one fit: the joint panel, and the evidence for any column."""

import functools
from dataclasses import replace

import numpy as np

from evofeatures._core.seeds import generator
from evofeatures._selection.dataset import SelectionData, sample_rows
from evofeatures._selection.panel import curves, pairs
from evofeatures._selection.panel.adjusted import Adjusted
from evofeatures._selection.panel.growth import EntryRule, MarkerSelection, Pick
from evofeatures._selection.panel.multiplicity import distinct_share
from evofeatures._selection.panel.resampling import Resampled, resample
from evofeatures._selection.panel.robust import winsorised
from evofeatures._selection.panel.rows import unit_rows
from evofeatures._selection.space import Space

USUAL_LEVEL = 0.05
USUAL_PANEL, LARGEST_PANEL, _MOST_DISCOVERIES = 10, 30, 200
_MOST_ROWS, _MOST_PAIRED_ROWS, _PAIRED_OUTPUTS, _TESTED_PAIRS = 20_000, 3000, 3, 10
# Shares of the level. Together they bound the chance of any panel from noise, with some to spare.
FIRST_SHARE, _PAIR_SHARE, _CURVE_SHARE = 0.7, 0.1, 0.1
_TESTED_CURVES = 30
_WELL_EXPLAINED = 0.7
ROW_STREAM, HALF_STREAM, FOLD_STREAM, NOISE_STREAM = range(10, 14)


class PanelStudy:
    """The tests, resamples and marker panel of one table.

    Each part is computed when it is first asked for, and depends on the seed alone.
    """

    def __init__(self, data: SelectionData, space: Space, seed: int, fdr: float | None) -> None:
        self.rows = sample_rows(data, _MOST_ROWS, generator(seed, ROW_STREAM))
        data = data.with_rows(self.rows)
        self.is_numbers = data.classes is None and data.survival is None
        self.data = (
            replace(data, target=winsorised(data.target[None])[0]) if self.is_numbers else data
        )
        self.space, self.seed, self.fdr = space, seed, fdr

    @functools.cached_property
    def adjusted(self) -> Adjusted:
        return Adjusted(self.data)

    @functools.cached_property
    def resampled(self) -> Resampled:
        return resample(self.adjusted, generator(self.seed, HALF_STREAM))

    @property
    def is_wide(self) -> bool:
        """Whether units outnumber independent rows, so that some subset scores well by chance."""
        design = self.adjusted.design
        return self.space.n_units > (design.n_rows if design.varies_within else design.n_groups)

    @functools.cached_property
    def panel(self) -> list[Pick]:
        """The markers, best first. There are none only with `fdr`, or if fixed columns tell all."""
        if (self.data.unit_of == self.data.n_units).any() and not self.adjusted.targets.any():
            return []
        if self.fdr is not None:
            found = self.discoveries
            return found and self._selection.complete(found, self._rule, self._capacity)
        # Where no column stands out, ten doubtful ones predict better than the best one alone.
        is_filled = self.space.is_capped or (
            self.is_wide and not (self._linear_markers or self._curves)
        )
        n_forced = 0 if self._pairs else USUAL_PANEL if is_filled else 1
        enough = _WELL_EXPLAINED if self.is_numbers else 1.0
        rule = EntryRule(USUAL_LEVEL, n_forced, enough, must_add=True, takes_stable=not self._pairs)
        return self._selection.grow(rule, self._capacity, self._nonlinear)

    @functools.cached_property
    def discoveries(self) -> list[Pick]:
        """The markers that pass `fdr`, or the usual level."""
        if not self._nonlinear:
            return self._linear_markers
        return self._selection.grow(self._rule, self._capacity, self._nonlinear)

    @property
    def is_cut_short(self) -> bool:
        """Whether our own limit, and not the user's or a test, ended the discoveries."""
        if self.fdr is None or self._capacity >= self.space.capacity:
            return False
        return bool(self.space.widths[self.units(self.panel)].sum() >= self._capacity)

    def evidence_for(self, units: np.ndarray) -> list[Pick]:
        """The q-values of a subset that a search found."""
        unit_of = self.data.unit_of
        kept = {pick.feature for pick in self._nonlinear if unit_of[pick.feature] in units}
        first = [pick for pick in self._nonlinear if {pick.feature, pick.partner} <= kept]
        return self._selection.evidence_for(units, first)

    def units(self, picks: list[Pick]) -> np.ndarray:
        return self.data.unit_of[[pick.feature for pick in picks]]

    @property
    def _level(self) -> float:
        return self.fdr or USUAL_LEVEL

    @functools.cached_property
    def _rule(self) -> EntryRule:
        if self.fdr is None:
            return EntryRule(USUAL_LEVEL, must_add=True)
        columns = self.adjusted.columns[self.adjusted.is_candidate]
        distinct = distinct_share(columns, generator(self.seed, NOISE_STREAM))
        return self._selection.split_level(EntryRule(self.fdr), self._capacity, distinct)

    @property
    def _capacity(self) -> int:
        most = _MOST_DISCOVERIES if self.fdr or self.space.is_capped else LARGEST_PANEL
        return min(self.space.capacity, max(most, int(self.space.widths.max(initial=0))))

    def _fits(self, features: list[int]) -> bool:
        """Whether their units are within the panel's limit and the budget."""
        mask = np.isin(np.arange(self.space.n_units), self.data.unit_of[features])
        return bool(self.space.allows(mask) and self.space.sizes(mask) <= self._capacity)

    @functools.cached_property
    def _selection(self) -> MarkerSelection:
        return MarkerSelection(self.adjusted, self.resampled, self.data.unit_of, self.space)

    @functools.cached_property
    def _linear_markers(self) -> list[Pick]:
        """The markers that pass by their slope alone."""
        if self.adjusted.q_values.min() > FIRST_SHARE * self._level:
            return []
        return self._selection.grow(self._rule, self._capacity)

    @functools.cached_property
    def _nonlinear(self) -> list[Pick]:
        """The markers with no slope: pairs, and then the curves that there is room for."""
        picks = list(self._pairs)
        for pick in self._curves:
            features = [other.feature for other in picks]
            is_new = self.data.unit_of[pick.feature] not in self.data.unit_of[features]
            surer = [
                single.feature for single in self._linear_markers if single.q_value < pick.q_value
            ]
            if is_new and self._fits([*surer, *features, pick.feature]):
                picks.append(pick)
        return picks

    @functools.cached_property
    def _curve_scan(self) -> tuple[np.ndarray, np.ndarray]:
        adjusted, singles = self.adjusted, [pick.feature for pick in self._linear_markers]
        left = self._selection.residuals(singles, adjusted.targets)
        return curves.scan(adjusted.columns, adjusted.roots, left)

    @functools.cached_property
    def _curves(self) -> list[Pick]:
        """Features whose curve explains some of what single markers and earlier curves leave."""
        adjusted, design = self.adjusted, self.adjusted.design
        singles = [pick.feature for pick in self._linear_markers]
        if not adjusted.is_candidate.any() or len(singles) > design.n_rows / 3:
            return []
        evidence, spread = self._curve_scan
        ranked = np.argsort(-evidence, kind="stable")
        tested = ranked[adjusted.is_candidate[ranked]][:_TESTED_CURVES]
        shapes = curves.waves(adjusted.columns[tested] / adjusted.roots)
        n_tests = len(shapes) * int(adjusted.is_candidate.sum()) / _CURVE_SHARE
        fitted, picks = design.basis(adjusted.columns[singles]), list[Pick]()
        for place, feature in enumerate(tested.tolist()):
            # A class that is noisier in every column would give each of them a V.
            others = adjusted.adjust((spread - shapes[0, place])[None]) * (len(tested) > 1)
            known = np.vstack([adjusted.columns[feature], others])
            left = np.vstack([known, adjusted.adjust(shapes[:, place]), adjusted.targets])
            left -= (left @ fitted.T) @ fitted
            left = unit_rows(design.residuals(left[2:], left[:2]), 1e-2)
            own, targets = np.split(left, [len(shapes)])
            n_fitted = adjusted.n_fitted + len(singles) + len(picks) + 2
            p_values = design.p_values(own, targets, n_fitted)
            if (q_value := float(p_values.min()) * n_tests / (len(picks) + 1)) > self._level:
                continue
            fitted = np.vstack([fitted, design.basis(own[[p_values.argmin()]])])
            if feature not in singles:
                picks.append(Pick(feature, q_value, partner=feature))
        return picks

    @functools.cached_property
    def _pairs(self) -> list[Pick]:
        """Features that explain, only together, some of what the single markers leave."""
        adjusted, singles = self.adjusted, [pick.feature for pick in self._linear_markers]
        if adjusted.is_candidate.sum() < 2 or len(singles) > adjusted.design.n_rows / 3:
            return []
        left = self._selection.residuals(singles, adjusted.targets)[:_PAIRED_OUTPUTS]
        rows = generator(self.seed, ROW_STREAM).permutation(left.shape[1])[:_MOST_PAIRED_ROWS]
        ranked = np.argsort(adjusted.p_values, kind="stable")
        features = ranked[adjusted.is_candidate[ranked]][: pairs.most_paired(left[:, rows])]
        columns = self.data.columns[features]
        evidence = pairs.pair_evidence(columns[:, rows], (left * adjusted.roots)[:, rows])
        n_tests = 2 * len(features) * (len(features) - 1) / _PAIR_SHARE
        spread = self._selection.residuals(singles, adjusted.adjust(self._curve_scan[1][None]))
        picks: dict[int, Pick] = {}
        for first in np.argsort(-evidence.max(axis=1), kind="stable")[:_TESTED_PAIRS]:
            both = [first, evidence[first].argmax()]
            a, b = features[both].tolist()
            shapes = np.array(pairs.tertile_contrasts(columns[both]), np.float64)
            products = (shapes[:, None, 0] * shapes[None, :, 1]).reshape(4, -1)
            products = self._selection.residuals(singles, adjusted.adjust(products))
            products = adjusted.design.residuals(products, spread)
            n_fitted = adjusted.n_fitted + len(singles)
            q_value = float(adjusted.design.p_values(products, left, n_fitted).min()) * n_tests
            used = [pick.feature for pick in picks.values()]
            # A stand-in for one of a pair makes the same pair again.
            is_new = (
                np.abs(adjusted.columns[used] @ adjusted.columns[[a, b]].T).max(initial=0) < 0.5
            )
            units = self.data.unit_of[[a, b]].tolist()
            is_new &= units[0] != units[1] and picks.keys().isdisjoint(units)
            fits = self._fits([*used, a, b])
            if q_value <= self._level and is_new and fits and not {a, b} <= set(singles):
                picks[units[0]] = Pick(a, min(q_value, adjusted.q_values[a]), partner=b)
                picks[units[1]] = Pick(b, min(q_value, adjusted.q_values[b]), partner=a)
        return list(picks.values())
