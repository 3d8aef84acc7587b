"""What a model remembers of its training rows, so that a new cohort can be compared with them."""

from collections.abc import Iterable
from typing import Annotated, Self

import msgspec
import numpy as np

from evofeatures._measures.moments import moments
from evofeatures._model.formula import Formula
from evofeatures._model.surprises import used_columns
from evofeatures._tables.encoding import Encoding

_MOST_ROWS = 20_000


class TrainingSummary(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`moments` has the mean and standard deviation of encoded features, by their label."""

    n_independent: Annotated[int, msgspec.Meta(ge=1)]  # Rows, or groups of them.
    moments: dict[str, tuple[float, float]]

    @classmethod
    def of(cls, values: np.ndarray, labels: dict[int, str], groups: np.ndarray | None) -> Self:
        """`labels` says which columns of `values` to describe, and names them."""
        count = len(values) if groups is None else len(set(groups.tolist()))
        values = values[:: -(-len(values) // _MOST_ROWS), list(labels)]
        means, spreads = (part.tolist() for part in moments(values, np.ones(len(values))))
        pairs = zip(means, spreads, strict=True)
        return cls(min(count, len(values)), dict(zip(labels.values(), pairs, strict=True)))


def watched_features(formulas: Iterable[Formula], encoding: Encoding) -> dict[int, str]:
    """The labels of the encoded features of the columns that any of the formulas reads."""
    columns = set().union(*(used_columns(formula, encoding) for formula in formulas))
    features = np.flatnonzero(np.isin(encoding.sources, list(columns))).tolist()
    return {feature: encoding.label(feature) for feature in features}
