"""What a search may know about the data besides its losses. Each part is computed on first use."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from evofeatures._core.threads import Threads
from evofeatures._gp.single_tree.rows import ClassRows, class_rows
from evofeatures._measures import information, relief
from evofeatures._measures.discretise import MAX_LEVELS, equal_frequency, supervised_levels
from evofeatures._model.scaling import standard_inputs
from evofeatures._search.loop import Budget
from evofeatures._selection.dataset import SelectionData, scaled

_MAX_LINKED_UNITS = 2000
_CLUSTER_EXEMPLARS = 20
_CHUNK_OPERATIONS = 1e8


class Statistics:
    """Scalings, discretisations, information measures and clusters of one `SelectionData`."""

    def __init__(self, data: SelectionData, bins: int | None = None) -> None:
        self.data, self._bins = data, bins
        self.table = information.pair_table()
        self._clusters: dict[tuple[int, bool], np.ndarray] = {}
        self.check_time: Callable[[], None] = lambda: None  # May raise, to abandon a long part.

    @cached_property
    def unit_range(self) -> np.ndarray:
        """(features, rows) scaled to run from 0 to 1."""
        return scaled(self.data.columns, "minmax")

    @cached_property
    def class_rows(self) -> ClassRows:
        """The features as z-scores, with the rows sorted by class as single-tree GP needs them."""
        data = self.data
        weights = np.ones(data.n_rows) if data.weights is None else data.weights
        inputs = standard_inputs(data.columns.T, weights, reach=0.0)
        return class_rows(inputs, data.columns.T, data.target, weights)

    @cached_property
    def entropy_cuts(self) -> tuple[np.ndarray, np.ndarray]:
        """Each feature's best cut, as a share of its range, and that cut's information gain."""
        return supervised_levels(self.unit_range, self.data.labels, self.check_time)[1:]

    @cached_property
    def unit_cuts(self) -> np.ndarray:
        """The best cut of each unit's first feature."""
        return self.entropy_cuts[0][self._first_features]

    @cached_property
    def discrete(self) -> information.Discrete:
        """A discrete column per searched unit, then one per fixed feature."""
        data = self.data
        if self._bins is None:
            codes = supervised_levels(data.columns, data.labels, self.check_time)[0]
        else:
            codes = np.array([equal_frequency(c, self._bins) for c in data.columns], np.uint8)
        by_unit = codes[self._first_features]
        for unit in np.flatnonzero(np.bincount(data.unit_of)[: data.n_units] > 1):
            by_unit[unit] = _joint_codes(codes[data.unit_of == unit])
        fixed = codes[data.unit_of == data.n_units]
        return information.describe(np.concatenate([by_unit, fixed]), data.labels)

    @cached_property
    def usefulness(self) -> np.ndarray:
        """Each unit's symmetrical uncertainty with the label."""
        data = self.discrete
        return _symmetrical(data.relevance, data.entropies + data.label_entropy)[
            : self.data.n_units
        ]

    def information_with(self, unit: int, others: np.ndarray) -> np.ndarray:
        """The mutual information of `unit` with each of `others`."""
        out = np.empty(len(others))
        information.information_with(self.discrete, int(unit), others, self.table, out)
        return out

    def uncertainty_with(self, unit: int, others: np.ndarray) -> np.ndarray:
        """Symmetrical uncertainty between units."""
        entropies = self.discrete.entropies
        return _symmetrical(
            self.information_with(unit, others), entropies[unit] + entropies[others]
        )

    @cached_property
    def most_useful_first(self) -> np.ndarray:
        return np.argsort(-self.usefulness, kind="stable")

    def similarity(self, units: np.ndarray | slice, others: np.ndarray) -> np.ndarray:
        """Absolute correlations. A unit is represented by its first feature."""
        products = self._standard[units] @ self._standard[others].T
        self.check_time()
        return np.minimum(np.abs(products) / self.data.n_rows, 1.0)

    def clusters(self, count: int, balanced: bool = False) -> np.ndarray:
        """Each unit's cluster, by average linkage on 1 - |correlation|.

        That tends to one large cluster and many of one unit, so `balanced` takes Ward's linkage.
        On wide data a sample of units is linked, and the others join the most similar cluster.
        """
        n_units = self.data.n_units
        if count >= n_units:
            return np.arange(n_units)
        if (count, balanced) not in self._clusters:
            linked = np.linspace(0, n_units - 1, min(n_units, _MAX_LINKED_UNITS)).astype(np.int64)
            distances = squareform(1 - self.similarity(linked, linked), checks=False)
            tree = linkage(distances**0.5, "ward") if balanced else linkage(distances, "average")
            found = _cut(tree, count)
            labels = np.empty(n_units, np.int64)
            if len(linked) < n_units:
                exemplars = (linked[found == c][:_CLUSTER_EXEMPLARS] for c in np.unique(found))
                labels = np.argmax([self.similarity(slice(None), e).mean(1) for e in exemplars], 0)
            labels[linked] = found
            self._clusters[count, balanced] = labels
        return self._clusters[count, balanced]

    @cached_property
    def _first_features(self) -> np.ndarray:
        return np.unique(self.data.unit_of, return_index=True)[1][: self.data.n_units]

    @cached_property
    def _standard(self) -> np.ndarray:
        return scaled(self.data.columns[self._first_features], "standard")


def relief_weights(
    data: SelectionData, n_neighbors: int, queries: np.ndarray, threads: Threads, budget: Budget
) -> np.ndarray:
    """ReliefF's weight for each unit, from the rows `queries`, or as many as `budget` allows."""
    rows = np.ascontiguousarray(scaled(data.columns, "minmax").T)
    rows[:, data.one_hot] /= 2  # Two categories differ in two features, and must differ by 1.
    priors = np.bincount(data.labels) / data.n_rows
    chunk = relief.BLOCK * max(int(_CHUNK_OPERATIONS / rows.size / relief.BLOCK), 1)
    chunk = max(chunk, -(-len(queries) // 256))
    # A total per chunk, added in order, makes the rounding the same on any number of threads.
    totals = np.zeros((-(-len(queries) // chunk), rows.shape[1]))
    done = np.zeros(len(queries), bool)

    def work(_: int, start: int, stop: int) -> None:
        if start and budget.remaining() < 0:
            return
        done[start:stop] = True
        distances = np.empty((relief.BLOCK, data.n_rows))
        nearest = np.empty((len(priors), min(n_neighbors, data.n_rows)), np.int64)
        own = queries[start:stop]
        relief.add_relief_weights(
            rows, data.labels, priors, own, distances, nearest, totals[start // chunk]
        )

    threads.share(work, len(queries), chunk)
    weights = totals.sum(axis=0) / done.sum()
    of_category = np.bincount(data.unit_of, weights * data.one_hot)[data.unit_of]
    return data.best_per_unit(np.where(data.one_hot, of_category, weights))


def _cut(merges: np.ndarray, count: int) -> np.ndarray:
    """SciPy's `cut_tree`, in linear time: clusters are numbered by their first members."""
    n_leaves = len(merges) + 1
    roots = np.arange(2 * n_leaves)
    for merge in reversed(range(n_leaves - count)):
        roots[merges[merge, :2].astype(np.int64)] = roots[n_leaves + merge]
    return pd.factorize(roots[:n_leaves])[0]


def _symmetrical(shared: np.ndarray, summed_entropies: np.ndarray) -> np.ndarray:
    return 2 * shared / np.maximum(summed_entropies, 1e-300)


def _joint_codes(codes: np.ndarray) -> np.ndarray:
    """Number the distinct combinations, commonest first. The rarest share the last level."""
    _, combination, counts = np.unique(codes, axis=1, return_inverse=True, return_counts=True)
    rank = np.argsort(np.argsort(-counts, kind="stable"))
    return np.minimum(rank[combination.ravel()], MAX_LEVELS - 1)
