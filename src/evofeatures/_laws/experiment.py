"""A table of measurements with what the user has said of it: form, batches, weights and units."""

import dataclasses
import functools
import warnings
from collections.abc import Iterator
from typing import Self

import numpy as np
import pandas as pd

from evofeatures._laws.equations.curve import Curve
from evofeatures._laws.equations.given import read_form
from evofeatures._laws.forms.compiled import Measurements
from evofeatures._laws.settings import LawSettings
from evofeatures._laws.table import LawTable
from evofeatures._laws.units import Units, column_units, header_unit, without_unit
from evofeatures._search.job import FormulaJob
from evofeatures._tables.names import find_column, listed

TESTED_ROWS = 10_000  # Forms are chosen and tested on so many. The chosen one is fitted to all.
_MOST_BATCHES = 100
WHAT_IT_TAKES = "a numeric column and a target that both vary, with sizes from 1e-100 to 1e100"


@dataclasses.dataclass(frozen=True)
class Experiment:
    table: LawTable
    # "constant", "relative", "given" by error bars, or "auto" to learn it from the residuals.
    scatter: str
    curve: Curve | None = None  # The user's own form.
    batch_feature: int | None = None
    units: Units | None = None

    @classmethod
    def of(cls, job: FormulaJob, settings: LawSettings) -> Self | None:
        """Checks the settings against the job. None if no numeric column or the target varies."""
        form = read_form(settings, job.encoding, job.target_name)
        batch_feature = _batch_feature(job, settings.by)
        table = LawTable.of(job, form.features if form else (), batch_feature)
        if not table:
            if form or settings.by is not None:
                raise ValueError(f"A form needs {WHAT_IT_TAKES}.")
            return None
        if job.y_error is not None and settings.scatter != "auto":
            raise ValueError("y_error gives the scatter of each row, so leave out `scatter`.")
        if settings.scatter == "relative" and not job.target.all():
            raise ValueError("The scatter cannot be relative, since the target has zeros.")
        scatter = settings.scatter if job.y_error is None else "given"
        curve = form.curve(table.features) if form else None
        return cls(table, scatter, curve, batch_feature, _units(table, settings))

    @property
    def job(self) -> FormulaJob:
        return self.table.job

    @property
    def names(self) -> list[str]:
        """The columns' names without their units, as an equation shows them."""
        return [without_unit(self.table.name(feature)) for feature in self.table.features]

    @functools.cached_property
    def _batches(self) -> tuple[np.ndarray, np.ndarray]:
        """The level code of each batch, and the batch of each row."""
        return np.unique(
            self.job.features[self.table.order, self.batch_feature], return_inverse=True
        )

    @property
    def batch_levels(self) -> list[float]:
        return [] if self.batch_feature is None else self._batches[0].tolist()

    @functools.cached_property
    def rows(self) -> Measurements:
        """The shuffled rows, weighted by the user's weights, error bars or relative scatter."""
        rows, errors = self.table.rows(), self.job.y_error
        if errors is not None:
            rows = dataclasses.replace(rows, root_weights=1 / errors[self.table.order])
        elif self.scatter == "relative":
            rows = dataclasses.replace(rows, root_weights=rows.root_weights / np.abs(rows.target))
        if self.batch_feature is None:
            return rows
        return dataclasses.replace(rows, batches=self._batches[1], n_batches=len(self.batch_levels))

    @functools.cached_property
    def tested_rows(self) -> Measurements:
        return self.rows.head(TESTED_ROWS)

    def remarks(self) -> Iterator[str]:
        """Sentences for the user on unused rows and columns, and on how the units were read."""
        job, table = self.job, self.table
        if n_left_out := len(job.target) - len(table.order):
            yield f"{n_left_out:,} row{'s' * (n_left_out > 1)} with a missing cell went unused."
        encoding, used = job.encoding, (*table.features, self.batch_feature)
        numbers = {table.name(j) for j, own in enumerate(encoding.features) if own.kind == "value"}
        others = [table.name(j) for j in range(len(encoding.features)) if j not in used]
        if others := [name for name in pd.unique(np.array(others, object)) if name not in numbers]:
            yield (
                f"A form holds only numbers, so it cannot use {listed(others)}. If a column names "
                "batches, pass it as `by`."
            )
        yield from self.units.remarks if self.units else ()


def batch_column(by: object, names: list[str]) -> int:
    """The position of the column that `by` names."""
    if isinstance(by, str):
        return names.index(find_column(by, names))
    if not (isinstance(by, int | np.integer) and 0 <= by < len(names)):
        raise ValueError(f"by must be a column's name, or its position from 0; got {by!r}.")
    return int(by)


def _batch_feature(job: FormulaJob, by: str | int | None) -> int | None:
    """The encoded feature that holds each row's batch. None without `by`, or for one batch."""
    if by is None:
        return None
    encoding = job.encoding
    column = batch_column(by, list(encoding.names))
    for index, feature in enumerate(encoding.features):
        if feature.column == column and feature.kind == "level":
            if (count := len(np.unique(job.features[:, index]))) > _MOST_BATCHES:
                name = encoding.names[column]
                raise ValueError(f"{name!r} names {count:,} batches; the most is {_MOST_BATCHES}.")
            return index
    if encoding.ignored.get(encoding.names[column]) != "constant":
        raise ValueError(f"The column {encoding.names[column]!r} has no labels to name batches by.")
    return None


def _units(table: LawTable, settings: LawSettings) -> Units | None:
    """The units from the headers and the settings, or None. Warns if given ones do not match."""
    job, given = table.job, settings.units or settings.target_unit
    known = column_units(job.encoding.names, settings.units)
    target = header_unit(job.target_name) if settings.target_unit is None else settings.target_unit
    if not known and target is None:
        return None
    stated = [*settings.units.values(), *filter(None, [settings.target_unit])]
    texts = {name: known.get(name) for name in map(table.name, table.features)}
    units = Units(texts, job.target_name, target, stated)
    if (mismatch := units.mismatch()) and given:
        warnings.warn(mismatch, stacklevel=2)
    elif mismatch:  # Units in headers get only a remark: constants that carry a unit are common.
        units.remarks.append(mismatch)
    return units
