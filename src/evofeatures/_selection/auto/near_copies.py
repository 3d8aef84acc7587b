"""Takes the near-copies of a better column out of the rankings."""

import numpy as np
import pandas as pd
from sklearn.feature_selection import f_classif, f_regression

from evofeatures._selection.auto.rankings import Ranking
from evofeatures._selection.dataset import SelectionData, scaled
from evofeatures._selection.panel.study import USUAL_LEVEL, PanelStudy

_NEAR_COPY, _MOST_COPIES = 0.999, 8


def without_near_copies(found: list[Ranking], study: PanelStudy, n_kept: int) -> list[Ranking]:
    """A search keeps a column twice just to give it more weight among neighbours.

    The first `n_kept` of the first ranking stay, and so do columns whose difference explains
    something. Many columns that are alike are a curve, whose shape lies in their differences.
    """
    units, unit_of = (
        pd.unique(np.concatenate([ranking.units for ranking in found])),
        study.data.unit_of,
    )
    features = np.flatnonzero(np.isin(unit_of, units) & (np.bincount(unit_of)[unit_of] == 1))
    features = features[np.argsort(pd.Index(units).get_indexer(unit_of[features]))]
    columns, left_out = study.adjusted.columns[features], []
    is_alike = np.abs(columns @ columns.T) >= _NEAR_COPY
    for place, first in enumerate(is_alike.argmax(axis=1) if len(features) else ()):
        is_copy = first < place and 1 < is_alike[place].sum() <= _MOST_COPIES
        if is_copy and not _adds_to(study.data, features[place], features[first]):
            left_out.append(unit_of[features[place]])
    dropped = np.setdiff1d(left_out, found[0].units[:n_kept])
    return [r._replace(units=r.units[~np.isin(r.units, dropped)]) for r in found]


def _adds_to(data: SelectionData, feature: int, other: int) -> bool:
    """Whether what `other` leaves of `feature` is related to the target."""
    own, base = scaled(data.columns[[feature, other]], "standard")
    rest = own - base * (own @ base) / (base @ base)
    if rest.std() < 1e-9:
        return False
    test = f_regression if data.classes is None else f_classif
    return bool(test(rest[:, None], data.target)[1][0] < USUAL_LEVEL / data.n_units)
