"""A regressor's `law_`: its formula with named constants, their errors and units, and a verdict."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace

from evofeatures._estimators.notes import Note
from evofeatures._export.latex import equation_latex
from evofeatures._laws.band import curve_errors
from evofeatures._laws.experiment import batch_column
from evofeatures._laws.units import without_unit
from evofeatures._model.law import Equation, Estimate, LawRecord, Verdict, measured
from evofeatures._tables import cells, frames, roles
from evofeatures._tables.encoding import Encoding
from evofeatures._tables.learn import learn_encoding
from evofeatures._trees.expression import from_postfix


@dataclass(frozen=True, repr=False)
class Law:
    """An equation that was fitted to measurements, with its constants and a verdict on its fit.

    It is a regressor's `law_`. A searched form's constants are named `c1`, `c2` and so on, and
    `half[A]` is the constant `half` in batch A.
    """

    _record: LawRecord
    _encoding: Encoding
    _target: str

    @property
    def verdict(self) -> Verdict:
        """How well the equation fits: "exact", "noise" (down to it), "approximation" or "none"."""
        return self._record.verdict

    @property
    def statement(self) -> str:
        """The verdict and any cautions, in words."""
        return " ".join(self._record.sentences)

    @property
    def equation(self) -> str:
        """The law with named constants. Empty if there is none."""
        own = self._record.equation
        return f"{without_unit(self._target)} = {self._text(own)}" if own else ""

    @property
    def latex(self) -> str:
        """`equation` as LaTeX."""
        own = self._record.equation
        if not own:
            return ""
        names = [without_unit(self._target), *self._column_names(own)]
        return equation_latex(from_postfix(own.program), names, [c.name for c in own.constants])

    @property
    def constants(self) -> pd.DataFrame:
        """A table of each constant's `value`, `standard_error` and `unit`.

        The standard errors assume that the equation's form is right.
        """
        rows = {
            name: (own.value, math.inf if own.standard_error is None else own.standard_error, unit)
            for name, own, unit in self._estimates()
        }
        return pd.DataFrame.from_dict(rows, "index", columns=["value", "standard_error", "unit"])

    @property
    def covariance(self) -> pd.DataFrame:
        """The covariance matrix of the `constants`.

        A constant that the data do not determine has an infinite variance, and NaN covariances.
        """
        names, errors = self.constants.index, self.constants.standard_error.to_numpy(float)
        matrix = np.full((len(names), len(names)), np.nan)
        if (own := self._record.equation) and own.covariance_root:
            root = np.array(own.covariance_root)
            root[np.isinf(errors)] = np.nan
            matrix = root @ root.T
        np.fill_diagonal(matrix, errors**2)
        return pd.DataFrame(matrix, names, names)

    @property
    def chi_square(self) -> float | None:
        """The sum of the squared residuals, each divided by its `y_error`. None without those."""
        return self._record.chi_square

    @property
    def degrees_of_freedom(self) -> int | None:
        """The degrees of freedom of `chi_square`: the number of rows, less that of constants."""
        return self._record.degrees_of_freedom

    @property
    def rank(self) -> int | None:
        """The rank of your own `form`: 1, or 2 if the search found a better. None with no form."""
        return self._record.rank

    @property
    def rivals(self) -> list[str]:
        """Other forms that the data cannot rule out, with their constants."""
        return [self._text(own, has_values=True) for own in self._record.rivals]

    def to_dict(self) -> dict[str, Any]:
        """Return all but the covariance as plain data, as `fit --json` prints it.

        An undetermined standard error is None.
        """
        names = "verdict", "statement", "equation", "latex", "rivals"
        extras = {
            name: getattr(self, name) for name in ("chi_square", "degrees_of_freedom", "rank")
        }
        constants = [
            {"name": name, "value": own.value, "standard_error": own.standard_error, "unit": unit}
            for name, own, unit in self._estimates()
        ]
        return {name: getattr(self, name) for name in names} | {"constants": constants, **extras}

    def __repr__(self) -> str:
        return "\n\n".join(note.text() for note in self._notes())

    @property
    def _batch_column(self) -> str | None:
        """The name of the column of batches, if any constant differs between them."""
        feature, encoding = self._record.batch_feature, self._encoding
        return None if feature is None else encoding.names[encoding.features[feature].column]

    def _notes(self) -> list[Note]:
        notes = [Note("Verdict", self._record.sentences)]
        if self.equation:
            notes.append(Note("Equation", rows=[(self.equation,), (f"LaTeX: {self.latex}",)]))
        if constants := self._estimates():
            width = 3 + any(unit for *_, unit in constants)
            rows = [(name, *self._measured(own), unit)[:width] for name, own, unit in constants]
            header = ("name", "value", "standard error", "unit")[:width]
            notes.append(
                Note("Constants", ["Standard errors are conditional on the form."], header, rows)
            )
        if self.rivals:
            notes.append(Note("Rival forms that the data cannot rule out", self.rivals))
        return notes

    def _measured(self, estimate: Estimate) -> tuple[str, str]:
        """A constant's value and standard error as text."""
        value, error = estimate.value, estimate.standard_error
        if error is None:
            return f"{value:.4g}", "undetermined"
        if not error or (self.verdict == "exact" and self.chi_square is None):
            return f"{value:.10g}", "0"
        return measured(value, error)

    def _estimates(self) -> list[tuple[str, Estimate, str]]:
        """Each constant's name, estimate and unit. That of one batch is named as `half[A]`."""
        law, result = self._record, []
        labels = [f"{x:.15g}" if isinstance(x, float) else x for x in law.batches]
        for c in law.equation.fitted if law.equation else ():
            names = [f"{c.name}[{label}]" for label in labels] if c.by_batch else [c.name]
            result += [(name, own, c.unit) for name, own in zip(names, c.estimates, strict=True)]
        return result

    def _column_names(self, own: Equation) -> list[str]:
        encoding = self._encoding
        return [without_unit(encoding.names[encoding.features[j].column]) for j in own.features]

    def _text(self, own: Equation, has_values: bool = False) -> str:
        return own.text(self._column_names(own), has_values)


def error_bars(method: str, y_error: Any, y: Any, sample_weight: Any) -> tuple[Any, Any]:
    """Validate `y_error`, and return it for each row, with the inverse-variance weights."""
    if method != "law":
        raise ValueError(f"y_error is for the method 'law', and not for {method!r}.")
    if sample_weight is not None:
        raise ValueError("y_error sets the rows' weights, so leave out sample_weight.")
    has_target = ~pd.isna(np.ravel(y))
    frames.check_same_rows(y, y_error, ("y", "y_error"))
    try:
        errors = np.broadcast_to(np.ravel(y_error).astype(float), has_target.shape)
    except (TypeError, ValueError):
        raise ValueError("y_error must be one number, or a number for each row of y.") from None
    if n_wrong := np.count_nonzero(has_target & ~((errors > 0) & (errors < math.inf))):
        raise ValueError(
            f"y_error must be above 0, but it is not, or is missing, in {n_wrong:,} rows."
        )
    return errors, np.where(has_target, errors[has_target].min(initial=math.inf) / errors, 0.0) ** 2


def batch_encoding(table: frames.Table, by: Any) -> Encoding:
    """Learn an encoding in which the column `by` is a category, whatever its cells hold."""
    frame = pd.DataFrame(table).copy(deep=False)
    names = frames.column_names(table) or [f"x{j}" for j in range(frame.shape[1])]
    column = batch_column(by, list(names))
    labels = frame.iloc[:, column]
    if is_flag := roles.infer_role(labels) == "boolean":  # Its own words would be read as 0 and 1.
        labels = pd.Series(cells.as_booleans(labels), frame.index).map({0.0: "f", 1.0: "t"})
    frame.isetitem(column, labels.astype("category"))
    frame.attrs = getattr(table, "attrs", {})
    encoding = learn_encoding(frame)
    if is_flag and (known := encoding.categories.get(names[column])):
        words = tuple(str(label == "t") for label in known)
        return replace(encoding, categories=encoding.categories | {names[column]: words})
    return encoding


def with_errors(
    predicted: np.ndarray, law: Law | None, table: frames.Table
) -> tuple[np.ndarray, np.ndarray]:
    """The predictions, and the standard error of the curve at each."""
    if not (law and (own := law._record.equation)):
        raise ValueError("return_std needs a formula that was fitted as a law, with an equation.")
    if own.covariance_root is None and any(c.standard_error for c in own.fitted):
        raise ValueError("This law was saved without its covariance. Fit it again for return_std.")
    return predicted, curve_errors(law._record, law._encoding, law._encoding.transform(table))


def law_notes(model: Any) -> list[Note]:
    """The parts of a summary that describe the model's law, if it has one."""
    law = getattr(model, "law_", None)
    return law._notes() if law else []
