"""The intraclass correlation: how much alike the rows are that share a cluster."""

from typing import NamedTuple

import numpy as np
from scipy import sparse, stats


class IntraclassCorrelation(NamedTuple):
    value: float  # The share of the variance that lies between clusters; about 0 by chance.
    p_value: float


def intraclass_correlation(values: np.ndarray, clusters: np.ndarray) -> IntraclassCorrelation:
    """Estimate and test it by one-way ANOVA, pooling the sums of squares of all columns.

    Rows whose cluster is negative are left out.
    """
    values, clusters = values[clusters >= 0], clusters[clusters >= 0]
    means, sizes, members = cluster_means(values, clusters)
    n_rows, n_clusters = len(values), len(sizes)
    if not 1 < n_clusters < n_rows or (values == values[0]).all():
        return IntraclassCorrelation(0.0, 1.0)
    between = sizes @ np.square(means - values.mean(axis=0)).sum(axis=1) / (n_clusters - 1)
    within = np.square(values - means[members]).sum() / (n_rows - n_clusters)
    size = (n_rows - sizes @ sizes / n_rows) / (n_clusters - 1)
    ratio = between / within if within else np.inf
    return IntraclassCorrelation(
        float((between - within) / (between + (size - 1) * within)),
        float(stats.f.sf(ratio, n_clusters - 1, n_rows - n_clusters)),
    )


def median_correlation(columns: np.ndarray, clusters: np.ndarray) -> float:
    """The median of the columns' own intraclass correlations, or 0 if there is no column."""
    each = [intraclass_correlation(column[:, None], clusters).value for column in columns.T]
    return float(np.median(each)) if each else 0.0


def cluster_means(
    values: np.ndarray, clusters: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cluster's means and size, in sorted order, and each row's place in that order."""
    _, members, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    rows = np.arange(len(members))
    indicators = sparse.csr_array((np.ones(len(rows)), (members, rows)), (len(sizes), len(rows)))
    return indicators @ values / sizes[:, None], sizes, members
