"""Gives the subsets of a result their locked models, their markers' evidence, and the cautions."""

import dataclasses
import itertools
import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from evofeatures._model.check import MAX_TERMS
from evofeatures._model.formula import Formula, Label
from evofeatures._model.training import TrainingSummary, watched_features
from evofeatures._selection.dataset import SelectionData
from evofeatures._selection.panel import cautions
from evofeatures._selection.panel.growth import Pick
from evofeatures._selection.panel.lock import Locked, LockedModelFitter
from evofeatures._selection.panel.robust import winsorised
from evofeatures._selection.panel.study import PanelStudy
from evofeatures._selection.panel.validation import Validated, validate
from evofeatures._selection.prepare import Prepared
from evofeatures._selection.result import Marker, Panel, Result
from evofeatures._tables.encoding import Encoding

_STAND_IN, _MOST_STAND_INS = 0.6, 5
_CELLS_ON_ALL_ROWS = 5e7
# In cells of the design times outputs. A front can hold a hundred subsets of a thousand columns.
_CELLS_OF_CHOSEN, _CELLS_OF_OTHERS, _MOST_TESTED_CELLS = 5e7, 1e7, 3e7


class Conclusion:
    """Completes a search's `result`. `study` is of the `prepared` table."""

    def __init__(
        self,
        study: PanelStudy,
        encoding: Encoding,
        prepared: Prepared,
        covariates: Sequence[int],
        result: Result,
    ) -> None:
        self._study, self._encoding, self._prepared = study, encoding, prepared
        self._covariates, self._encoded = tuple(covariates), prepared.encoded
        self._sources = encoding.sources[prepared.encoded]
        self._references = np.empty(0, np.int64)
        if prepared.depth is not None:
            self._references = prepared.depth.references(
                self._features(result.front[result.chosen])
            )
        self._fitter = self._fitter_on(study.data, study.rows)
        self._picks: dict[int, Pick] = {}
        self._frequencies: np.ndarray | None = None
        self._correlated_cache: dict[int, list[int]] = {}

    def of(self, result: Result, is_default: bool, is_hurried: bool) -> Result:
        """The result with its models, markers and cautions.

        Only the default method, with time left, gets inner folds and resamples.
        """
        study, fitter, chosen = self._study, self._fitter, result.front[result.chosen]
        features, validated, messages = self._features(chosen), Validated(fitter.usual), []
        if is_default and not is_hurried and self._cells(chosen) <= _CELLS_OF_CHOSEN:
            units = np.setdiff1d(study.data.unit_of[features], [study.data.n_units])
            picks = study.panel if result.is_joint else study.evidence_for(units)
            self._picks = {pick.feature: pick for pick in picks}
            self._frequencies = study.resampled.frequencies(max(len(features), 1))
            validated = validate(
                study, fitter, features, fitter.choose_shapes(features), result.is_joint
            )
            if study.fdr is None:
                messages.append(cautions.no_better_than_chance(study, features, validated.z_score))
        if result.is_joint and not study.panel:
            messages.append(cautions.nothing_found(study))
        if result.is_joint and study.is_cut_short:
            messages.append(cautions.cut_short(study))
        for column in self._covariates:
            own = np.flatnonzero(self._sources == column)
            messages.append(cautions.confounded(study, self._encoding.names[column], own))

        front, baselines = list(result.front), {}
        spent = np.cumsum([self._cells(panel) for panel in front])
        rows = [] if is_hurried else np.flatnonzero(spent <= _CELLS_OF_OTHERS).tolist()
        on_sample, on_all_rows = self._final_fitters()
        for row in {*rows, *[result.chosen] * (self._cells(chosen) <= _CELLS_OF_CHOSEN)}:
            is_affordable = len(features) * self._prepared.data.n_rows <= _CELLS_ON_ALL_ROWS
            fitter = on_all_rows if row == result.chosen and is_affordable else on_sample
            locked = fitter.fit(self._features(front[row]), validated.options)
            is_tested = is_default or study.data.columns.size <= _MOST_TESTED_CELLS
            markers = self._markers(front[row], locked) if is_tested else None
            front[row] = replace(front[row], formula=locked.formula, markers=markers)
            baselines[row] = locked.baseline
        classes = () if study.data.classes is None else study.data.classes.tolist()
        is_survival = study.data.survival is not None
        return replace(
            result,
            front=tuple(front),
            classes=tuple(x if isinstance(x, Label) else str(x) for x in classes),
            baselines=tuple(map(baselines.get, range(len(front)))) if is_survival else (),
            covariates=self._covariates,
            references=tuple(sorted(self._sources[self._references].tolist())),
            cautions=tuple(filter(None, messages)),
            training=self._training([panel.formula for panel in front if panel.formula]),
        )

    def _fitter_on(self, data: SelectionData, rows: np.ndarray | slice) -> LockedModelFitter:
        return LockedModelFitter(
            self._study, self._encoding, self._prepared, self._references, data, rows
        )

    def _final_fitters(self) -> tuple[LockedModelFitter, LockedModelFitter]:
        """A fitter for the study's sample, weighted to stand for all rows; and one for all rows."""
        study, whole = self._study, self._prepared.data
        weights = self._prepared.model_weights
        if len(study.rows) == whole.n_rows and weights is whole.weights:
            return self._fitter, self._fitter
        weights = np.ones(whole.n_rows) if weights is None else weights
        strata = whole.strata[study.rows]
        n_sampled = np.bincount(strata, minlength=whole.strata.max() + 1)
        stands_for = np.bincount(whole.strata, weights > 0) / np.maximum(n_sampled, 1)
        sample = dataclasses.replace(study.data, weights=weights[study.rows] * stands_for[strata])
        on_sample = self._fitter_on(sample, study.rows)
        if len(study.rows) == np.count_nonzero(weights):
            return on_sample, on_sample
        rows = np.flatnonzero(weights)
        whole = dataclasses.replace(whole, weights=weights).with_rows(rows)
        if study.is_numbers:
            whole = dataclasses.replace(whole, target=winsorised(whole.target[None])[0])
        return on_sample, self._fitter_on(whole, rows)

    def _training(self, formulas: list[Formula]) -> TrainingSummary:
        """A summary of the columns that the formulas read, except categories of many levels."""
        data, depth = self._study.data, self._prepared.depth
        place_of = {encoded: place for place, encoded in enumerate(self._encoded.tolist())}
        watched = watched_features(formulas, self._encoding).items()
        labels = {place_of[key]: label for key, label in watched if key in place_of}
        values = winsorised(data.columns[list(labels)])
        counted, references = list[str](), list[str]()
        for row, (feature, label) in enumerate(labels.items()):
            if depth is not None and feature in depth.features:
                values[row] = depth.of(feature)[self._study.rows]
                (references if feature in self._references else counted).append(label)
        names = dict(enumerate(labels.values()))
        return TrainingSummary.of(values.T, names, data.groups, tuple(counted), tuple(references))

    def _features(self, panel: Panel) -> list[int]:
        return np.flatnonzero(np.isin(self._sources, panel.columns)).tolist()

    def _cells(self, panel: Panel) -> float:
        """The cost of fitting a subset's model, in cells of the design times outputs."""
        count, loss = len(self._features(panel)), self._fitter.loss
        return math.inf if count > MAX_TERMS else count * max(len(loss), count) * loss.n_outputs

    def _markers(self, panel: Panel, locked: Locked) -> tuple[Marker, ...]:
        """A marker for each column, by its feature of most effect. The strongest comes first."""
        adjusted, data = self._study.adjusted, self._study.data
        markers: dict[int, Marker] = {}
        members, features = set(panel.columns), np.array(list(locked.effects), int)
        for feature in sorted(locked.effects, key=lambda f: -np.abs(locked.effects[f]).max()):
            column, effects = int(self._sources[feature]), locked.effects[feature]
            if column in markers or column in self._covariates:
                continue
            own = features[self._sources[features] == column].tolist()
            picks = [self._picks[f] for f in own if f in self._picks]
            partner = next((p.partner for p in picks if p.partner is not None), None)
            is_tested = data.unit_of[feature] < data.n_units
            q_value = min([adjusted.q_values[own].min(), *(pick.q_value for pick in picks)])
            frequency = None
            if self._frequencies is not None and is_tested and partner is None:
                frequency = float(self._frequencies[own].max())
            alike = (other for other in self._correlated(feature) if other not in members)
            markers[column] = Marker(
                feature=int(self._encoded[feature]),
                effect=float(effects[output := int(np.abs(effects).argmax())]),
                output=output,
                q_value=float(q_value) if is_tested else None,
                frequency=frequency,
                stand_ins=tuple(itertools.islice(alike, _MOST_STAND_INS)),
                partner=None if partner is None else int(self._sources[partner]),
            )
        return tuple(markers.values())

    def _correlated(self, feature: int) -> list[int]:
        """The columns most correlated with a feature, and more so than any of noise would be."""
        if feature not in self._correlated_cache:
            adjusted = self._study.adjusted
            sizes = np.abs(adjusted.columns @ adjusted.columns[feature])
            by_chance = 2 * math.log(20 * len(sizes)) / adjusted.design.n_independent
            near = np.flatnonzero(sizes >= max(_STAND_IN, math.sqrt(-math.expm1(-by_chance))))
            near = near[np.argsort(-sizes[near], kind="stable")]
            self._correlated_cache[feature] = list(dict.fromkeys(self._sources[near].tolist()))
        return self._correlated_cache[feature]
