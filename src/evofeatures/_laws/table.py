"""Takes from a job the rows and columns that forms are made of."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evofeatures._core.seeds import generator
from evofeatures._laws.forms.compiled import Measurements
from evofeatures._laws.residuals.patterns import PatternTest, ranks, trend
from evofeatures._laws.search.library import orthonormal
from evofeatures._search.job import FormulaJob

MOST_COLUMNS = 10
_WIDEST_FOR_AUTO, _SCREENED_ROWS, _MOST_OTHERS = 40, 512, 200
_SMOOTH = 0.85  # The share of the target that a quick fit must explain, or `auto` seeks no law.
_ORDER_STREAM = 2**31 + 5  # Apart from the rounds' streams.


@dataclass(frozen=True)
class LawTable:
    """The rows and the numeric columns of a job that the search uses, at most `MOST_COLUMNS`."""

    job: FormulaJob
    features: list[int]  # The encoded features that are the forms' columns.
    order: np.ndarray  # The rows that have all of them, shuffled.

    @classmethod
    def of(
        cls, job: FormulaJob, needed: Sequence[int] = (), batch_feature: int | None = None
    ) -> "LawTable | None":
        """Chooses the rows and columns. None if no numeric column varies, or the target does not.

        The `needed` features are always included, and then no row is dropped for a gap in another.
        Batches alternate in the order of the rows, so that the first rows hold them all.
        """
        order = _shuffled(job)
        if not (features := _usable(job, order[: 4 * _SCREENED_ROWS])):
            return None
        if needed:
            order = _complete(job, needed, order)
            whole = (j for j in features if len(_complete(job, [j], order)) == len(order))
            features = [*needed, *whole]
        else:
            order = _mostly_complete(job, features, order)
        if batch_feature is not None:
            batches = pd.Series(job.features[order, batch_feature])
            batches = batches[batches >= 0]
            order = order[batches.groupby(batches).cumcount().sort_values(kind="stable").index]
        return cls(job, sorted(set(features)), order) if len(order) else None

    @classmethod
    def if_smooth(cls, job: FormulaJob) -> "LawTable | None":
        """As `of`, but None also if a quick smooth fit shows that there is no law.

        The columns are ordered by their correlation with the target, not by their place in the
        table.
        """
        if len(_numeric(job)) > _WIDEST_FOR_AUTO:
            return None
        order = _shuffled(job)
        some, shares = order[:_SCREENED_ROWS], job.weights / job.weights.sum()
        features = _usable(job, some)
        if not features or 1 / (shares @ shares) < 3 * len(features) + 2.5:
            return None  # The weights leave too few effective rows.
        if not _is_smooth(job.features[some[:, None], features].T, job.target[some]):
            return None
        return cls(job, features, _mostly_complete(job, features, order))

    def name(self, feature: int) -> str:
        """The name of a feature's column."""
        return self.job.encoding.names[self.job.encoding.features[feature].column]

    def rows(self) -> Measurements:
        job, order = self.job, self.order
        columns = np.ascontiguousarray(job.features[order[:, None], self.features].T)
        is_positive = tuple(bool(job.features[:, j].min() >= 0) for j in self.features)
        return Measurements(columns, job.target[order], np.sqrt(job.weights[order]), is_positive)

    def others(self, count: int, batch_feature: int | None) -> dict[str, np.ndarray]:
        """Regressors for each column that forms cannot use, on the first `count` rows."""
        described, found = self.job.encoding.features, dict[str, list[np.ndarray]]()
        rest = (j for j in range(len(described)) if j not in (*self.features, batch_feature))
        for j in itertools.islice(rest, _MOST_OTHERS):
            values = self.job.features[self.order[:count], j]
            regressors = found.setdefault(self.name(j), [])
            if described[j].kind == "level":
                regressors += [values == code for code in pd.unique(values)[:_MOST_OTHERS]]
            else:
                regressors.append(values)
        return {name: np.array(own[: count // 3 + 1], float) for name, own in found.items()}


def _numeric(job: FormulaJob) -> list[int]:
    return [j for j, own in enumerate(job.encoding.features) if own.kind == "value"]


def _shuffled(job: FormulaJob) -> np.ndarray:
    """The rows in a random order that depends on their cells, not on their place or units."""
    sizes = np.zeros(len(job.target))
    for column in (job.features[:, j] for j in _numeric(job)):
        # Whole numbers add up alike in any order.
        sizes += np.round(2.0**30 * np.exp(column / (np.abs(column).max() or 1.0)))
    ordered = np.lexsort((job.weights, sizes, job.target))
    return generator(job.seed, _ORDER_STREAM).permutation(ordered)


def _usable(job: FormulaJob, rows: np.ndarray) -> list[int]:
    """The numeric features that vary on these rows, by their rank correlation with the target."""
    numeric, target = np.array(_numeric(job), int), job.target[rows]
    columns = job.features[rows[:, None], numeric].T
    is_usable = (columns.min(axis=1) < columns.max(axis=1)) & (np.abs(columns).max(axis=1) < 1e100)
    if not (is_usable.any() and np.ptp(target) > 0 and 1e-100 < np.abs(target).max() < 1e100):
        return []
    places, wanted = np.flatnonzero(is_usable), ranks(target)
    places = places[np.argsort([-abs(ranks(columns[j]) @ wanted) for j in places], kind="stable")]
    if len(places) > MOST_COLUMNS:
        places = places[_forward_selected(columns[places], target)]
    return numeric[places].tolist()


def _mostly_complete(job: FormulaJob, features: Sequence[int], order: np.ndarray) -> np.ndarray:
    """The complete rows, unless those are the minority."""
    whole = _complete(job, features, order)
    return whole if 2 * len(whole) > len(order) else order


def _complete(job: FormulaJob, features: Sequence[int], order: np.ndarray) -> np.ndarray:
    """The rows of `order` that have a value for each feature."""
    described = job.encoding.features
    sources = {described[j].column for j in features}
    gaps = [j for j, own in enumerate(described) if own.kind == "missing" and own.column in sources]
    return order[~job.features[order[:, None], gaps].any(axis=1)]


def _forward_selected(columns: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Chooses `MOST_COLUMNS` by forward selection, with a parabola in each column's ranks."""
    places = np.array([ranks(column) for column in columns])
    curves = np.stack([places, places**2], axis=1)
    chosen: list[int] = []
    for _ in range(MOST_COLUMNS):
        basis = orthonormal(np.vstack([np.ones(len(target)), *curves[chosen]]))
        left = curves - curves @ basis.T @ basis
        gains = ((left @ ranks(target)) ** 2 / ((left**2).sum(axis=2) + 1e-9)).sum(axis=1)
        gains[chosen] = -1.0
        chosen.append(int(gains.argmax()))
    return np.sort(chosen)


def _is_smooth(columns: np.ndarray, target: np.ndarray) -> bool:
    """Whether low-order curves in the ranks, or a power law, explain most of a measured target."""
    if len(np.unique(target)) < min(0.7 * len(target), 25) or len(target) < 3 * len(columns) + 3:
        return False
    if trend(PatternTest(columns).basis, ranks(target)).share > _SMOOTH:
        return True
    logs = np.log(np.abs(np.vstack([target, columns])) + 1e-300)
    logs -= logs.mean(axis=1, keepdims=True)
    return trend(orthonormal(logs[1:]), logs[0]).share > _SMOOTH
