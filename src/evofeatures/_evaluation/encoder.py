"""Gives a scikit-learn model the inputs that our estimators get, with every level of a category."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import TargetEncoder

from evofeatures._linear.folds import shuffled_splits
from evofeatures._losses.survival import Cox
from evofeatures._tables.encoding import MISSING_LEVEL
from evofeatures._tables.exposure import with_exposure
from evofeatures._tables.frames import as_table
from evofeatures._tables.learn import learn_encoding

_INDICATOR_CELLS, _FEWEST_LEVELS = 20_000_000, 32  # A long table gets fewer indicators.
_N_FOLDS = 5


class Encoder(TransformerMixin, BaseEstimator):
    """Encodes a raw table as numbers, with any `exposure` column last.

    A category becomes an indicator for each level, or with `as_codes` stays one column of codes.
    One with more than `max_levels` levels becomes each level's shrunken mean target instead.
    """

    def __init__(
        self,
        exposure: int | None = None,
        is_classes: bool = False,
        as_codes: bool = False,
        max_levels: int = 255,
    ) -> None:
        self.exposure = exposure
        self.is_classes = is_classes
        self.as_codes = as_codes
        self.max_levels = max_levels

    def fit(self, X: Any, y: np.ndarray) -> Self:
        table = as_table(X)
        encoding = learn_encoding(table)
        if self.exposure is not None:
            encoding = with_exposure(encoding, table, self.exposure)
        self.encoding_, features = encoding, encoding.transform(table)
        self.unit_ = safe_unit(features)
        most = min(self.max_levels, max(_INDICATOR_CELLS // len(table), _FEWEST_LEVELS))
        is_level = np.array([feature.kind == "level" for feature in encoding.features])
        levels = {at: np.unique(features[:, at]) for at in np.flatnonzero(is_level).tolist()}
        self.many_ = [at for at, own in levels.items() if len(own) > most]
        self.few_ = {at: own for at, own in levels.items() if len(own) <= most}
        self.numbers_ = np.flatnonzero(~is_level)
        self.means_ = self._fit_means(features, self._outputs(features, y)) if self.many_ else []

        widths = [1 if self.as_codes else len(_indicated(own)) for own in self.few_.values()]
        origins = [
            *self.numbers_,
            *np.repeat(list(self.few_), widths),
            *self.many_ * len(self.means_),
        ]
        sources = encoding.sources[np.array(origins, np.int64)]
        self.order_ = np.lexsort((sources, sources == self.exposure))
        self.sources_ = sources[self.order_]  # Each output's column of the table.
        self.is_code_ = np.isin(origins, list(self.few_))[self.order_] & self.as_codes
        return self

    def transform(self, X: Any) -> np.ndarray:
        features = self.encoding_.transform(as_table(X))
        return self._assemble(features, self._means(self.means_, features))

    def fit_transform(self, X: Any, y: Any = None, **_: Any) -> np.ndarray:
        """Fit and encode, with the target means cross-fitted so that no row sees its own target."""
        features = self.fit(X, y).encoding_.transform(as_table(X))
        means = self._means(self.means_, features)
        if self.many_:
            outputs = self._outputs(features, y)
            for train, test in shuffled_splits(len(features), _N_FOLDS, seed=0):
                encoders = self._fit_means(features[train], outputs[train])
                means[test] = self._means(encoders, features[test])
        return self._assemble(features, means)

    def _outputs(self, features: np.ndarray, y: Any) -> np.ndarray:
        """The values to average by level: class indicators, rates, or martingale residuals."""
        y = np.asarray(y)
        if y.dtype.names:
            loss = Cox(np.column_stack([y["time"], y["event"]]), np.ones(len(y)))
            return loss.gradients(np.zeros((len(y), 1)))
        if self.is_classes:
            return (y[:, None] == np.unique(y)[1:]).astype(float)
        exposure = features[:, self.encoding_.sources == self.exposure].prod(axis=1)
        return (y / exposure / safe_unit(y / exposure))[:, None]

    def _fit_means(self, features: np.ndarray, outputs: np.ndarray) -> list[TargetEncoder]:
        codes = features[:, self.many_]
        return [TargetEncoder(target_type="continuous").fit(codes, own) for own in outputs.T]

    def _means(self, encoders: list[TargetEncoder], features: np.ndarray) -> np.ndarray:
        parts = [encoder.transform(features[:, self.many_]) for encoder in encoders]
        return np.hstack([np.empty((len(features), 0)), *parts])

    def _assemble(self, features: np.ndarray, means: np.ndarray) -> np.ndarray:
        levels = [
            features[:, [at]] - MISSING_LEVEL
            if self.as_codes
            else features[:, [at]] == _indicated(own)
            for at, own in self.few_.items()
        ]
        numbers = features[:, self.numbers_] / self.unit_[self.numbers_]
        return np.hstack([numbers, *levels, means])[:, self.order_]


def _indicated(levels: np.ndarray) -> np.ndarray:
    """The levels that get an indicator: all, or the second of two."""
    return levels[1:] if len(levels) == 2 else levels


def safe_unit(values: np.ndarray) -> np.ndarray:
    """Per column, a power of two that brings huge or tiny numbers near 1; for the rest, 1.

    scikit-learn squares its input, and holds some of it as float32.
    """
    exponent = np.frexp(np.abs(values).max(axis=0))[1] - 1
    return np.ldexp(1.0, np.where(np.abs(exponent) > 60, exponent, 0))
