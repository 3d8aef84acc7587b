"""Each column's population stability index (PSI): how far its shares have moved since training."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from evofeatures._model.formula import Level
from evofeatures._model.training import TrainingSummary, bin_shares
from evofeatures._tables.encoding import Encoding

_LEAST_INDEX = 0.1  # By custom, a smaller index is no change worth a look.
_ALPHA = 0.01  # The chance of a false flag, for all columns together.
_LEAST_SHARE = 0.01  # Rarer labels share one bin.
_LEAST_COUNT = 5  # That the test expects in a bin.


def stability_indices(
    before: TrainingSummary,
    watched: Mapping[Any, str],
    encoding: Encoding,
    features: np.ndarray,
    n_independent: int,
) -> pd.DataFrame:
    """Tabulate each column's `psi`, and whether it `is_shifted`: both large and significant."""
    by_column: dict[int, dict[Any, str]] = defaultdict(dict)
    for key, label in watched.items():
        if label in before.moments:
            by_column[int(encoding.sources[key.feature if isinstance(key, Level) else key])][
                key
            ] = label
    found = {}
    for column, own in by_column.items():
        if shares := _shares(before, own, encoding, features):
            found[encoding.names[column]] = _compare(*shares, before.n_independent, n_independent)
    table = pd.DataFrame(
        list(found.values()), pd.Index(found, object, name="column"), ["psi", "p"], float
    )
    table["is_shifted"] = (table["psi"] > _LEAST_INDEX) & (
        table.pop("p") < _ALPHA / max(len(table), 1)
    )
    return table.sort_values("psi", ascending=False, kind="stable")


def _shares(
    before: TrainingSummary, watched: dict[Any, str], encoding: Encoding, features: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The share of rows in each of a column's bins, in training and now.

    The bins are its labels or deciles, and its missing cells.
    """
    old, new, amounts = [], [], []
    for key, label in watched.items():
        feature, value = (key.feature, key.value) if isinstance(key, Level) else (key, 1.0)
        kind, share = encoding.features[feature].kind, before.moments[label][0]
        if kind not in ("level", "equals", "missing"):
            amounts.append((feature, label))
        elif kind == "missing" or share >= _LEAST_SHARE:
            old.append(share)
            new.append(np.mean(features[:, feature] == value))
    if not amounts:
        return np.append(old, 1 - sum(old)), np.append(new, 1 - sum(new))
    feature, label = amounts[0]  # Of a date, the days.
    if label not in before.bins:
        return None
    cuts, shares = before.bins[label]
    both = np.array([shares, bin_shares(features[:, feature], cuts)])
    # A missing cell was filled, and so is counted in the bin of its filling.
    both[:, np.searchsorted(cuts, float(encoding.features[feature].value))] -= sum(old), sum(new)
    return np.append(both[0], old), np.append(both[1], new)


def _compare(old: np.ndarray, new: np.ndarray, n_old: int, n_new: int) -> tuple[float, float]:
    """The index, and the p-value of Pearson's test that the shares are the same."""
    is_used = np.maximum(old, new) > 1e-5
    old, new = old[is_used].clip(0), new[is_used].clip(0)
    least = 0.5 / min(n_old, n_new)  # An empty bin counts as half a row.
    a, b = np.maximum(old, least), np.maximum(new, least)
    both = (n_old * old + n_new * new) / (n_old + n_new)
    variances = np.maximum(both, _LEAST_COUNT / min(n_old, n_new)) * (1 / n_old + 1 / n_new)
    statistic = np.sum((new - old) ** 2 / variances)
    return float((b - a) @ np.log(b / a)), float(stats.chi2.sf(statistic, max(len(old) - 1, 1)))
