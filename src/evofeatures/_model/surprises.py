"""Runs a model on new rows, and warns once of missing cells, unseen labels and clipped values."""

import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Self

import numpy as np
from msgspec.structs import replace

from evofeatures._model.formula import Formula, Input
from evofeatures._model.levels import INDICATORS, is_missing_level
from evofeatures._model.predict import predict, term_values
from evofeatures._model.wide import check_batches, n_undefined
from evofeatures._tables.dirt import DataWarning
from evofeatures._tables.encoding import Encoding
from evofeatures._tables.exposure import check_exposure
from evofeatures._tables.frames import Table
from evofeatures._tables.names import listed
from evofeatures._tables.novelty import USUAL_SHARE, Novelty, Remark
from evofeatures._trees.primitives import LIMIT

_MATERIAL = 0.1  # Clipping by a near guard counts if it is this share of the guard's range.
_ROUNDING = 1e-9  # By any other guard, it counts above this share of the value.
_FAR = 10  # A cell this many ranges beyond its guard is reported even if it is the only one.
_MOST_REPORTED = 8


class Surprises:
    """A context manager: give it the rows, whole or in blocks, and it warns on exit.

    With a `formula`, only the columns that it uses are watched.
    """

    def __init__(self, encoding: Encoding, formula: Formula | None = None) -> None:
        self._encoding, self._formula = encoding, formula
        self._n_clipped, self._is_far, self._n_undefined = 0, False, 0
        self._worst = (0.0, "")  # The largest change by a guard, and its description.
        self._beyond = Counter[int]()  # For each feature, the clipped rows that pass its guard.
        columns = filled = None
        if formula:
            columns = used_columns(formula, encoding)
            filled = set(encoding.sources[list(filled_features(formula, encoding))].tolist())
            self._reports_all = not formula.has_near_guards
            self._inputs, self._unguarded = _used_inputs(formula), _without_guards(formula)
        self._novelty = Novelty(encoding, columns, filled)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        remarks = [*self._novelty.remarks(), *self._guard_remarks()]
        if error or not any(remark.is_notable for remark in remarks):
            return
        texts = [remark.text for remark in sorted(remarks, key=lambda r: not r.is_notable)]
        more = f"; and {len(texts) - _MOST_REPORTED:,} more" * (len(texts) > _MOST_REPORTED)
        n_rows = self._novelty.n_rows
        shown = "; ".join(texts[:_MOST_REPORTED])
        message = f"Of {n_rows:,} new row{'s' * (n_rows != 1)}: {shown}{more}."
        warnings.warn(message, DataWarning, stacklevel=4)

    def encode(self, table: Table) -> np.ndarray:
        """The encoded features. Clipping is measured by how it changes the formula's terms."""
        features = self._novelty.encode(table)
        if formula := self._formula:
            self._check_law(formula, table, features)
            guarded, unguarded = (term_values(f, features) for f in (formula, self._unguarded))
            widths = np.array([term.high / 2 - term.low / 2 for term in formula.terms])
            self._count_clipped(
                features, guarded, unguarded, np.abs(unguarded - guarded) / 2, widths
            )
        return features

    def predict(self, table: Table) -> np.ndarray:
        """The formula's outputs."""
        assert self._formula is not None
        formula, features = self._formula, self._novelty.encode(table)
        check_exposure(self._encoding, formula.exposure, features)
        self._check_law(formula, table, features)
        guarded = predict(formula, features)
        with np.errstate(all="ignore"):
            unguarded = (
                predict(self._unguarded, features) if self._may_clip(features, guarded) else guarded
            )
            changes = (
                np.abs(
                    np.log(unguarded / guarded) if formula.link == "log" else unguarded - guarded
                )
                / 2
            )
        widths = np.array([output.high / 2 - output.low / 2 for output in formula.outputs])
        self._count_clipped(features, guarded, unguarded, changes, widths, formula.link == "log")
        return guarded

    def _check_law(self, formula: Formula, table: Table, features: np.ndarray) -> None:
        check_batches(formula, self._encoding, table, features)
        self._n_undefined += n_undefined(formula, features) if formula.is_wide else 0

    def _may_clip(self, features: np.ndarray, guarded: np.ndarray) -> bool:
        """False if no guard can have acted, which saves running the formula without them."""
        formula = self._formula
        assert formula is not None
        if any(t.inputs and not t.lookup and min(-t.low, t.high) < LIMIT for t in formula.terms):
            return True
        if any(term.lookup and term.lookup.bounds for term in formula.terms):
            return True
        for source in self._inputs:
            values = features[:, source.feature]
            if source.level is None and ((values < source.low) | (values > source.high)).any():
                return True
        totals = guarded if formula.exposure is None else guarded / features[:, [formula.exposure]]
        totals = np.log(totals) if formula.link == "log" else totals
        low, high = np.array([(output.low, output.high) for output in formula.outputs]).T
        margin = _ROUNDING * (1 + np.abs(totals))
        return not ((low < totals - margin) & (totals + margin < high)).all()

    def _count_clipped(
        self,
        features: np.ndarray,
        guarded: np.ndarray,
        unguarded: np.ndarray,
        changes: np.ndarray,
        widths: np.ndarray,
        is_log: bool = False,
    ) -> None:
        """Count the clipped rows. `changes` and `widths` are halved, so they cannot overflow."""
        # Where a guard is only there to keep the value finite, the value is its own scale.
        sizes = 1.0 if is_log else np.abs(guarded)
        scales = np.where(widths < LIMIT / 4, widths, np.abs(guarded))
        is_clipped = changes > (_ROUNDING * sizes if self._reports_all else _MATERIAL * scales)
        if not is_clipped.any():
            return
        rows = is_clipped.any(axis=1)
        self._n_clipped += int(rows.sum())
        at = np.unravel_index(np.where(is_clipped, changes, 0).argmax(), changes.shape)
        self._worst = max(
            self._worst, (float(changes[at]), f"{unguarded[at]:.4g} to {guarded[at]:.4g}")
        )
        for source in (own for own in self._inputs if own.level is None):
            values = features[rows, source.feature] / 2
            excess = np.maximum(source.low / 2 - values, values - source.high / 2)
            self._beyond[source.feature] += int((excess > 0).sum())
            self._is_far |= bool(excess.max() / _FAR > source.high / 2 - source.low / 2)

    def _guard_remarks(self) -> Iterator[Remark]:
        if count := self._n_undefined:
            cause = "at a pole, outside its domain, or beyond 1e150"
            yield Remark(f"the law has no value in {count:,} ({cause}), so a limit stands in", True)
        if self._n_clipped:
            columns = (self._encoding.sources[at] for at, _ in (+self._beyond).most_common())
            names = [self._encoding.names[column] for column in dict.fromkeys(columns)]
            cause = f"beyond training in {listed(names, 3)}; " if names else ""
            yield Remark(
                f"range guards cut the result in {self._n_clipped:,} "
                f"({cause}as from {self._worst[1]})",
                self._reports_all
                or self._is_far
                or self._n_clipped > USUAL_SHARE * self._novelty.n_rows,
            )


def used_columns(formula: Formula, encoding: Encoding) -> set[int]:
    """The columns of the user's table that the formula reads."""
    features = [level.feature for term in formula.terms for level in term.levels()]
    features += [source.feature for source in _used_inputs(formula)]
    features += [] if formula.exposure is None else [formula.exposure]
    return set(encoding.sources[features].tolist())


def filled_features(formula: Formula, encoding: Encoding) -> set[int]:
    """The features for which some term takes the training median in place of a missing cell."""
    filled = set()
    for term in formula.terms:
        named = list(term.levels())
        with_effect = {
            encoding.features[x.feature].column for x in named if is_missing_level(x, encoding)
        }
        for index in {
            *(x.feature for x in named),
            *(formula.inputs[i].feature for i in term.inputs),
        }:
            feature = encoding.features[index]
            if feature.kind not in (*INDICATORS, "level") and feature.column not in with_effect:
                filled.add(index)
    return filled


def _used_inputs(formula: Formula) -> list[Input]:
    used = {at for term in formula.terms for at in term.inputs}
    return [formula.inputs[at] for at in sorted(used)]


def _without_guards(formula: Formula) -> Formula:
    """The formula without its range guards. A printed bound is part of the model, and stays."""
    return replace(
        formula,
        inputs=tuple(replace(source, low=-np.inf, high=np.inf) for source in formula.inputs),
        terms=tuple(
            replace(
                term,
                low=-formula.limit,
                high=formula.limit,
                lookup=term.lookup and replace(term.lookup, reach=None),
            )
            for term in formula.terms
        ),
        outputs=tuple(
            replace(
                o, low=o.low if o.shows_low else -np.inf, high=o.high if o.shows_high else np.inf
            )
            for o in formula.outputs
        ),
    )
