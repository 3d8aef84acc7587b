"""The training rows as the constructor sees them: a sample, folds, and cross-fitted values."""

import functools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from evofeatures._additive.columns import Columns
from evofeatures._construction.features.feature import Feature
from evofeatures._construction.features.level_tables import Category
from evofeatures._construction.features.passthrough import indicated_levels, passed_columns
from evofeatures._core.seeds import generator
from evofeatures._linear.folds import assign_folds
from evofeatures._measures.moments import standardised
from evofeatures._model.levels import table_feature
from evofeatures._model.predict import look_up
from evofeatures._search.job import FormulaJob
from evofeatures._tables.order import canonical_order, systematic_sample

_SEARCH_ROWS = 15_000
_N_FOLDS = 5
_FOLD_STREAM = 2**31 + 2  # Apart from the iterations' streams.
_MOST_RESPONSES = 6  # Of more classes, the commonest get effects and combinations of their own.
_LEAST_INDICATED = 0.005  # The share of the rows that a level needs for the search to indicate it.
_MODERATE_SPREADS = (
    1e-3,
    1e9,
)  # The spreads of a target whose effects can be given in its own units.


class Training:
    """The job's rows, with their folds and the sample that is searched.

    Tables of levels are fitted on all rows. The search runs on `rows`, a sample of a long table.
    `responses` are what effects are fitted to: the target, or the indicators of classes.
    """

    def __init__(self, job: FormulaJob) -> None:
        self.job, self.columns = job, Columns(job)
        self.is_classes = job.loss.name == "log_loss"
        self.all_weights = job.weights / job.weights.mean()
        order = canonical_order(job.features, job.target, job.weights)
        strata = job.target[order] if self.is_classes else np.zeros(len(order), np.int64)
        self.rows = order[_balanced_sample(strata)]
        self.sample, self.target = self.columns.take(self.rows), job.target[self.rows]
        self.weights = job.weights[self.rows] / job.weights[self.rows].mean()
        self.groups = None if job.groups is None else pd.factorize(job.groups[self.rows])[0]
        groups = None if job.groups is None else pd.factorize(job.groups[order])[0]
        folds = assign_folds(strata, _N_FOLDS, generator(job.seed, _FOLD_STREAM), groups)
        self._all_folds = folds[order.argsort()]
        self.folds = self._all_folds[self.rows]
        self.responses = _responses(job.target, self.is_classes)
        self.category = functools.cache(lambda j: Category(j, job.features, self.all_weights))
        self._in_sample = functools.cache(self._sample_values)

    @functools.cached_property
    def passed(self) -> np.ndarray:
        """The sample as `passthrough` gives it, but without the indicators of rare levels."""
        job, features = self.job, self.sample.features
        levels = indicated_levels(job.encoding, job.features)
        least = _LEAST_INDICATED * len(features)
        common = [x for x in levels if np.count_nonzero(features[:, x.feature] == x.value) >= least]
        return passed_columns(job.encoding, features, common)

    def values(self, feature: Feature, test_fold: int | None = None) -> np.ndarray:
        """A feature's values on the sample, with no effect from a row's fold or `test_fold`."""
        rest, effects = self._in_sample(feature)
        other = self.folds if test_fold is None else test_fold
        return rest + sum(own[self.folds, other, codes[self.rows]] for codes, own in effects)

    def cross_fitted(self, features: Sequence[Feature]) -> dict[int, np.ndarray]:
        """The out-of-fold values on all rows of each feature that has effects, by its position."""
        folds, values = self._all_folds, {}
        for place, feature in enumerate(features):
            if feature.response is not None:
                rest, effects = self._split_off_effects(feature)
                values[place] = rest + sum(own[folds, folds, codes] for codes, own in effects)
        return values

    def _sample_values(self, feature: Feature) -> tuple[np.ndarray, list[tuple[np.ndarray, ...]]]:
        if feature.response is None:
            return feature.values(self.sample.features), []
        rest, effects = self._split_off_effects(feature)
        return rest[self.rows], effects

    def _split_off_effects(
        self, feature: Feature
    ) -> tuple[np.ndarray, list[tuple[np.ndarray, ...]]]:
        """The feature without its effects; and for each table, the codes and held-out effects."""
        features, parts = self.job.features, list[tuple[np.ndarray, ...]]()
        rest = feature.values(features)
        if feature.response is not None:
            residual = self.responses[feature.response] - rest
            for table in feature.term.tables:
                category, own = self.category(table_feature(table)), look_up(table, features)
                effects = category.held_out_effects(own + residual, self._all_folds)
                parts.append((category.codes, effects))
                rest = rest - own + np.average(own, weights=self.all_weights)
        return rest, parts


def _balanced_sample(strata: np.ndarray) -> np.ndarray:
    if len(strata) <= _SEARCH_ROWS:
        return np.arange(len(strata))
    counts = np.bincount(strata)
    # A class keeps its share, but a rare one has at least a fifth of an equal share.
    sizes = np.maximum(1.0, len(strata) / (5 * len(counts) * counts))[strata]
    return systematic_sample(sizes, _SEARCH_ROWS)[0]


def _responses(target: np.ndarray, is_classes: bool) -> list[np.ndarray]:
    if is_classes:
        counts = np.bincount(target)
        commonest = np.argsort(-counts, kind="stable")[:_MOST_RESPONSES]
        return [1.0 * (target == code) for code in (sorted(commonest) if len(counts) > 2 else [1])]
    scores, _, spread = standardised(target)
    responses = [
        scores * spread if _MODERATE_SPREADS[0] < spread < _MODERATE_SPREADS[1] else scores
    ]
    # Effects on a target that spans several magnitudes tend to multiply.
    return responses + ([np.log(target)] if 0 < target.min() < target.max() / 10 else [])
