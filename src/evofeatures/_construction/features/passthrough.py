"""The table's own columns, as a constructor hands them on: numbers, and indicators of levels."""

from collections.abc import Sequence

import numpy as np

from evofeatures._model.describe import brief_leaf
from evofeatures._model.formula import Level
from evofeatures._tables.encoding import Encoding

# One column's indicators may fill so many cells in training: 400 MB.
_MOST_CELLS, _FEWEST_LEVELS = 50_000_000, 64


def most_indicators(n_rows: int) -> int:
    """The most indicators that one category may have in a table of so many rows."""
    return max(_MOST_CELLS // n_rows, _FEWEST_LEVELS)


def indicated_levels(encoding: Encoding, features: np.ndarray) -> tuple[Level, ...]:
    """Every level of every category, unless memory allows only the commonest."""
    most, levels = most_indicators(len(features)), []
    for index, feature in enumerate(encoding.features):
        if feature.kind == "level":
            codes, counts = np.unique(features[:, index], return_counts=True)
            kept = codes[np.argsort(-counts, kind="stable")[:most]].tolist()
            levels += [Level(index, code) for code in sorted(kept, key=lambda x: (x < 0, x))]
    return tuple(levels)


def passed_columns(
    encoding: Encoding, features: np.ndarray, levels: Sequence[Level], n_spare: int = 0
) -> np.ndarray:
    """The numbers and indicators in the table's order, then `n_spare` columns left unfilled."""
    layout = _layout(encoding, levels)
    result = np.empty((len(features), len(layout) + n_spare), order="F")
    for at, own in enumerate(layout):
        if isinstance(own, Level):
            result[:, at] = features[:, own.feature] == own.value
        else:
            result[:, at] = features[:, own]
    return result


def passed_names(encoding: Encoding, levels: Sequence[Level], columns: Sequence[str]) -> list[str]:
    """The names of `passed_columns`: a number's from `columns`, the rest as formulas show them."""

    def name(own: int | Level) -> str:
        if isinstance(own, Level):
            return brief_leaf(own, encoding)
        feature = encoding.features[own]
        return columns[feature.column] if feature.kind == "value" else encoding.label(own)

    return list(map(name, _layout(encoding, levels)))


def _layout(encoding: Encoding, levels: Sequence[Level]) -> list[int | Level]:
    amounts = [index for index, own in enumerate(encoding.features) if own.kind != "level"]
    both: list[int | Level] = [*amounts, *levels]
    return sorted(both, key=lambda own: own.feature if isinstance(own, Level) else own)
