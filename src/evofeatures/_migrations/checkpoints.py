"""Brings a checkpoint of version 1 or 2 to today's settings, data and state."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evofeatures._construction.auto import State
from evofeatures._core.stored import unpack
from evofeatures._laws.method import LawState
from evofeatures._migrations.auto_terms import READERS, Rows, best_terms
from evofeatures._migrations.encodings import Rules, earlier_encoding
from evofeatures._migrations.model_files import REMOVED_KNOBS
from evofeatures._migrations.training_rows import FitArguments, earlier_table, earlier_target
from evofeatures._search.checkpoint import Content, Migration, OtherData, digest
from evofeatures._tables.copies import copy_groups, group_codes, merge_groups
from evofeatures._tables.encoding import Encoding
from evofeatures._tables.frames import take_rows

_REMOVED = re.compile(rf"'(?:{'|'.join(REMOVED_KNOBS)})': [^,}}]+(?:, )?")


@dataclass(frozen=True)
class SameState(Migration):
    """For a search that stores what it did. `data` is what the digest was taken of."""

    data: Sequence[Any]

    def settings(self, stored: dict[str, str]) -> dict[str, str]:
        return without_removed_knobs(stored)

    def state(self, content: Content, version: int) -> Any:
        if content.problem.data != digest(self.data):
            raise OtherData
        return unpack(content.state, content.arrays)


@dataclass(frozen=True)
class FormulaMigration(Migration):
    """For the estimators that evolve formulas. `today` has the fit's rows in today's encoding."""

    method: str
    task: str
    given: FitArguments
    today: Rows
    exposure: int | None  # An encoded feature of today's.

    def settings(self, stored: dict[str, str]) -> dict[str, str]:
        return without_removed_knobs(stored)

    def state(self, content: Content, version: int) -> Any:
        today, settings = self.today.encoding, content.problem.settings
        exposure = None if self.exposure is None else int(today.sources[self.exposure])
        rules = Rules(exposure=exposure)
        if version == 2 and self.method == "auto" and settings["estimator"] != "FeatureConstructor":
            rules = Rules("all" if "monotonic_cst" in settings else "seen", True, exposure)
        rows, grouping = self._earlier_rows(rules)
        if content.problem.data != digest((*rows[1:], rows.encoding.labels, *grouping)):
            raise OtherData
        if self.method == "auto":
            state = unpack(content.state, content.arrays, READERS)
            terms, history = best_terms(state, version, rows, exposure, set(today.labels))
            return State((), history, inherited=terms)
        if self.method == "law":
            state = unpack(content.state, content.arrays, READERS)
            if _numbers(rows.encoding) == _numbers(today):
                return LawState(state.forms, state.history) if state.forms else None
        elif all(map(np.array_equal, rows[1:], self.today[1:])):
            return unpack(content.state, content.arrays)
        warn_of_new_start()
        return None

    def _earlier_rows(self, rules: Rules) -> tuple[Rows, tuple[np.ndarray | None, ...]]:
        """The rows that were fitted, and their groups if the user gave any."""
        X, y, sample_weight, groups = self.given
        target = earlier_target(y, self.task)
        table = take_rows(earlier_table(X), target.rows)
        encoding = earlier_encoding(table, self.today.encoding, rules)
        features, values = encoding.transform(table), target.values
        if groups is not None:
            groups = group_codes(groups, len(np.asarray(y)))[target.rows]
            groups = merge_groups(groups, copy_groups(features, values, encoding.sources))
        weights = np.ones(len(values))
        if sample_weight is not None:
            weights = np.asarray(sample_weight, float)[target.rows]
        if not (kept := weights > 0).all():
            features, values, weights = features[kept], values[kept], weights[kept]
            groups = None if groups is None else pd.factorize(groups[kept])[0]
            values = values if target.classes is None else np.unique(values, return_inverse=True)[1]
        rows = Rows(encoding, features, values, weights / weights.max())
        return rows, () if groups is None else (groups,)


def warn_of_new_start() -> None:
    warnings.warn(
        "The checkpoint's search used columns that are now read in another way. It starts again, "
        "with the checkpoint's seed.",
        stacklevel=1,
    )


def _numbers(encoding: Encoding) -> list[int]:
    """The columns that a law can read."""
    return [feature.column for feature in encoding.features if feature.kind == "value"]


def without_removed_knobs(settings: dict[str, str]) -> dict[str, str]:
    """`settings` has the repr of each parameter."""
    knobs = _REMOVED.sub("", settings.get("method_params", "{}")).replace(", }", "}")
    others = {name: text for name, text in settings.items() if name != "method_params"}
    return others if knobs == "{}" else others | {"method_params": knobs}
