"""Counts the missing cells and unseen labels in new rows, for a warning at prediction time."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from evofeatures._tables.encoding import ColumnValues, Encoding, quote_level
from evofeatures._tables.frames import SOURCE, Table, take_column
from evofeatures._tables.names import label_key, loose

# A fresh sample has a few gaps and rare labels that the training rows happened to lack.
USUAL_SHARE = 0.02
_MOST_LABELS = 1000  # Counted one by one in each column, so that memory stays flat.


class Remark(NamedTuple):
    """One part of that warning."""

    text: str
    is_notable: bool  # If not, it is shown only along with one that is.
    is_of_labels: bool = False


class Novelty:
    """Encodes blocks of new rows, and keeps count of the watched `columns`.

    `filled` has the columns whose gaps the model replaces by a median, if not all.
    """

    def __init__(
        self,
        encoding: Encoding,
        columns: Collection[int] | None = None,
        filled: Collection[int] | None = None,
    ) -> None:
        self._filled = filled
        self.n_rows, self._encoding, self._columns = 0, encoding, columns
        self._gaps = Counter[int]()
        self._n_unseen = Counter[int]()
        self._unseen = defaultdict[int, Counter[float | str]](Counter)

    def encode(self, table: Table) -> np.ndarray:
        self.n_rows += len(table)
        features = self._encoding.transform(table, self._observe)
        for name, sign in self._encoding.notation.symbols.items():
            column = self._encoding.names.index(name)
            if sign == "%" and (self._columns is None or column in self._columns):
                _refuse_fractions(table, features, column, self._encoding)
        return features

    def remarks(self) -> Iterator[Remark]:
        for column, count in sorted(self._gaps.items()):
            yield self._missing_remark(column, count)
        for column, count in sorted(self._n_unseen.items()):
            yield self._unseen_remark(column, count)

    def _observe(self, column: int, values: ColumnValues) -> None:
        """Count one column's missing cells and unseen labels in a block."""
        if self._columns is not None and column not in self._columns:
            return
        if n_gaps := np.count_nonzero(pd.isna(values)):
            self._gaps[column] += int(n_gaps)
        name = self._encoding.names[column]
        if (levels := self._encoding.levels.get(name)) is None:
            return
        codes, found = pd.factorize(values)
        counts = np.bincount(codes[codes >= 0], minlength=len(found)).tolist()
        known = set(levels)
        unseen = {x: n for x, n in zip(found.tolist(), counts, strict=True) if x not in known}
        if unseen and not self._can_count_unseen(column):
            # Not every level of training was kept, so only a near miss is surely new.
            keys = {label_key(str(level)) for level in levels}
            unseen = {x: n for x, n in unseen.items() if label_key(str(x)) in keys}
        if unseen:
            self._n_unseen[column] += sum(unseen.values())
            if len(self._unseen[column]) < _MOST_LABELS:
                self._unseen[column].update(unseen)

    def _missing_remark(self, column: int, count: int) -> Remark:
        """Say how many of a column's cells are missing, and what the model does with them."""
        encoding = self._encoding
        features = encoding.features_of(column)
        has_flag = any(feature.kind == "missing" for feature in features)
        is_expected = has_flag or (features[0].kind == "level" and encoding.facts(column).has_gaps)
        if is_expected:
            is_notable = count == self.n_rows >= 10
        else:
            is_notable = count > USUAL_SHARE * self.n_rows
        fills = [f"{feature.value:.6g}" for feature in features if feature.kind == "value"]
        if encoding.roles[column] in ("category", "code"):
            outcome = "as in training" if is_expected else self._outcome(column)
        elif self._filled is not None and column not in self._filled:
            outcome = "which has its own effect"
        else:
            outcome = f"taken as {fills[0] if fills else 'the median date'}"
        return Remark(f"{encoding.names[column]!r} is empty in {count:,} ({outcome})", is_notable)

    def _unseen_remark(self, column: int, count: int) -> Remark:
        """Say how many of a column's labels are unseen, with examples and any near matches."""
        name = self._encoding.names[column]
        known = {label_key(str(level)): level for level in self._encoding.levels[name]}
        labels = [label for label, _ in self._unseen[column].most_common()]
        twins = {x: known[key] for x in labels if (key := label_key(str(x))) in known}
        shown = [
            f"{_shown(x)}, which is not {_shown(twins[x])}" if x in twins else _shown(x)
            for x in sorted(labels, key=lambda x: x not in twins)[:3]
        ]
        examples = "; ".join(shown) + "; ..." * (len(labels) > 3)
        facts = self._encoding.facts(column)
        had_rare = self._baseline(column) is None and (
            facts.rare_share or self._encoding.other_levels.get(name)
        )
        # Forgotten labels come back about as often as they came in training.
        usual = USUAL_SHARE + 2 * facts.rare_share * facts.is_partial
        is_notable = bool(twins) or not had_rare or count > usual * self.n_rows
        kind = "rare or unseen" if facts.is_partial else "unseen"
        text = f"{name!r} has {kind} labels in {count:,} ({examples}: {self._outcome(column)})"
        return Remark(text, is_notable, is_of_labels=True)

    def _can_count_unseen(self, column: int) -> bool:
        encoding, name = self._encoding, self._encoding.names[column]
        is_listed = name in encoding.other_levels or name in encoding.categories
        return is_listed or encoding.facts(column).is_partial

    def _baseline(self, column: int) -> float | str | None:
        """Of a category with two levels, the one that has no indicator."""
        name = self._encoding.names[column]
        others = self._encoding.other_levels.get(name, ())
        return others[0] if len(others) == 1 and len(self._encoding.levels[name]) <= 2 else None

    def _outcome(self, column: int) -> str:
        """How the model treats a label that it does not know, in words."""
        baseline = self._baseline(column)
        return "taken as no known label" if baseline is None else f"taken as {_shown(baseline)}"


def _refuse_fractions(table: Table, features: np.ndarray, column: int, encoding: Encoding) -> None:
    """Raise if percentages seem to have become fractions: a spreadsheet stores 58% as 0.58."""
    name, own = encoding.names[column], encoding.features_of(column)
    if not own or own[0].kind != "value":
        return
    median, values = float(own[0].value), features[:, encoding.sources.searchsorted(column)]
    sizes = np.abs(values[(values != 0) & (values != median)])
    if len(sizes) == 0 or np.median(sizes) > min(abs(median) / 5, 1):
        return
    in_file = getattr(table, "attrs", {}).get(SOURCE, {}).get("symbols", {})
    has_signs = any(loose(each) == loose(name) and sign == "%" for each, sign in in_file.items())
    if not (has_signs or take_column(table, column).astype(str).str.contains("%").any()):
        raise ValueError(
            f"Column {name!r} has numbers such as {np.median(sizes):.3g}, which may be fractions, "
            f"but the model was fitted on percentages such as {median:g}%. Write them with a %."
        )


def _shown(label: float | str) -> str:
    if isinstance(label, str):
        return repr(str(label)[:40])  # Line breaks and terminal codes are spelt out.
    return "text" if label == np.inf else quote_level(label)
