"""The result of `score`, and what it means in plain words."""

import html
import math
import textwrap
from dataclasses import dataclass
from typing import Any

import pandas as pd

from evofeatures._estimators.notes import Note
from evofeatures._evaluation.actuals import TOTAL
from evofeatures._evaluation.formatting import amount, level_labels, number, with_interval

_SHOWN_SHIFTS, _SHOWN_INDICES, _SHOWN_LEVELS, _NAMED = 10, 30, 80, 5


@dataclass(frozen=True, repr=False, eq=False)
class CohortScore:
    """The result of `score`: how a fitted model does on new rows. Print it for the verdict.

    Attributes
    ----------
    task : "regression", "classification" or "survival".
    n_rows, n_groups : the rows that were scored, and how many independent groups they make.
    scores : a row for each metric, with its `value` and the `low` and `high` ends of its 95%
        interval. The first row is also in `scoring`, `score` and `interval`.
    chance : the value of that first metric for a model that only guesses.
    case : of two classes, the one that counts as positive.
    calibrated : what the `calibration` table is of, in words.
    calibration : `predicted` against `observed`, in groups of rows from the lowest prediction.
    calibration_slope : (value, low, high). Below 1, the predictions are too extreme.
    shifts : the model's columns whose mean or spread has moved since training; None if the model
        has no record of its training rows.
    actual_against_expected : the `actual` and `expected` sums of the target and their `ratio`, in
        total and for each level of each term. `is_flagged` marks a gap that is beyond chance. None
        for a model that predicts no mean or probability.
    counted : what those sums count, if it is not the target: a class, or events.
    stability : each of the model's columns with its population stability index `psi`, and whether
        it `is_shifted`, by that or by `shifts`. None if `shifts` is.
    """

    task: str
    n_rows: int
    n_groups: int
    scores: pd.DataFrame
    chance: float
    case: Any
    calibrated: str
    calibration: pd.DataFrame
    calibration_slope: tuple[float, float, float]
    shifts: pd.DataFrame | None
    actual_against_expected: pd.DataFrame | None = None
    counted: str = ""
    stability: pd.DataFrame | None = None

    @property
    def scoring(self) -> str:
        """The name of the first of `scores`."""
        return self.scores.index[0]

    @property
    def score(self) -> float:
        """The value of the first of `scores`."""
        return float(self.scores["value"].iloc[0])

    @property
    def interval(self) -> tuple[float, float]:
        """The ends of the 95% interval of `score`."""
        return float(self.scores["low"].iloc[0]), float(self.scores["high"].iloc[0])

    @property
    def flags(self) -> list[str]:
        """The names of the totals, levels and columns that differ by more than chance."""
        return [*self._gaps(is_total=True), *self._gaps(is_total=False), *self._shifted()]

    @property
    def verdict(self) -> str:
        """What the scores mean, in a paragraph."""
        return " ".join(self._sentences())

    def __repr__(self) -> str:
        said = "\n".join(textwrap.fill(sentence, 96) for sentence in self._sentences())
        return "\n\n".join([said, *(note.text() for note in self._tables())])

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    def _sentences(self) -> list[str]:
        groups = f" from {self.n_groups:,} groups" * (self.n_groups < self.n_rows)
        found = [
            f"On {self.n_rows:,} rows{groups}, with nothing refitted, the {self.scoring} is "
            f"{with_interval(*self.scores.iloc[0])}; chance is {self.chance:.3g}.",
            None
            if self.interval[0] > self.chance
            else "These rows do not show the model to be better than chance.",
            self._totals(),
            self._levels(),
            self._calibration(),
            self._shifts(),
        ]
        return [sentence for sentence in found if sentence]

    def _gaps(self, is_total: bool) -> list[str]:
        """The names of the flagged totals, or else of the flagged levels."""
        if (table := self.actual_against_expected) is None:
            return []
        table = table[table["is_flagged"] & ((table["term"] == TOTAL) == is_total)]
        return [" ".join(level_labels(table[at : at + 1])[0]).strip() for at in range(len(table))]

    def _shifted(self) -> list[str]:
        table = self.stability
        return [] if table is None else table.index[table["is_shifted"]].tolist()

    def _totals(self) -> str | None:
        if (table := self.actual_against_expected) is None:
            return None
        if "class" in table:
            classes = table["class"][table["is_flagged"] & (table["term"] == TOTAL)].tolist()
            if classes:
                return f"The count of {_some(classes)} is further from that expected than chance."
            return "The count of each class is within chance of that expected."
        total = table.iloc[0]
        what = f"the count of {self.counted}" if self.counted else "the target"
        gap = f", {abs(total.ratio - 1):.1%} {'more' if total.ratio > 1 else 'less'}"
        verdict = "beyond" if total.is_flagged else "within"
        return (
            f"In total, {what} is {amount(total.actual)} against {amount(total.expected)} expected"
            f"{gap * bool(total.ratio >= 0)}: that is {verdict} chance."
        )

    def _levels(self) -> str | None:
        if (table := self.actual_against_expected) is None or (table["term"] == TOTAL).all():
            return None
        if gaps := self._gaps(is_total=False):
            return f"These levels depart from the total by more than chance: {_some(gaps)}."
        return "No level of any term departs from the total by more than chance."

    def _calibration(self) -> str | None:
        if self.calibration.empty:
            return None
        rows, (slope, low, high) = self.calibration["rows"], self.calibration_slope
        predicted, observed = self.calibration[["predicted", "observed"]].T @ (rows / rows.sum())
        level = (
            f"On average, {self.calibrated} is predicted as {predicted:.3g} and observed as "
            f"{observed:.3g}."
        )
        if math.isnan(slope):
            return level
        meaning = "too extreme" if high < 1 else "too cautious" if low > 1 else None
        return f"{level} The calibration slope is {with_interval(slope, low, high)}" + (
            f": the predictions are {meaning}." if meaning else ", where 1 is ideal."
        )

    def _shifts(self) -> str:
        if self.shifts is None:
            return "This model has no record of its training rows, so shifts were not looked for."
        if (count := len(shifted := self._shifted())) == 0:
            return "None of the model's columns has clearly shifted since training."
        return (
            f"{count:,} of the model's columns {'has' if count == 1 else 'have'} shifted since "
            f"training: {_some(shifted)}. Check that units and normalisation are the same in "
            "both cohorts."
        )

    def _tables(self) -> list[Note]:
        title = "Scores" if self.case is None else f"Scores, with {self.case!r} as positive"
        rows = [
            (name, number(value), "" if math.isnan(low) else f"{number(low)} to {number(high)}")
            for name, value, low, high in self.scores.itertuples()
        ]
        notes = [Note(title, (), ("", "value", "95% interval"), rows)]
        if self.actual_against_expected is not None:
            notes.append(_actuals_note(self.actual_against_expected, self.counted))
        if len(self.calibration) > 1:
            title = f"Calibration: {self.calibrated}, in groups of rows by prediction"
            groups = [
                (f"{group.rows:,}", f"{group.predicted:.3g}", f"{group.observed:.3g}")
                for group in self.calibration.itertuples()
            ]
            notes.append(Note(title, (), ("rows", "predicted", "observed"), groups))
        if self.stability is not None and len(self.stability):
            indices = [
                (name, "" if math.isnan(psi) else f"{psi:.3f}", "shifted" * is_shifted)
                for name, psi, is_shifted in self.stability.head(_SHOWN_INDICES).itertuples()
            ]
            title = "Population stability index: over 0.25 is large, and is marked if beyond chance"
            notes.append(Note(title, (), ("column", "PSI", ""), indices))
        if self.shifts is not None and len(self.shifts):
            header = ("column", "mean in training", "mean now", "shift in SDs", "spread")
            moved = [
                (name, f"{old:.4g}", f"{new:.4g}", f"{shift:+.2g}", f"x{ratio:.2g}")
                for name, old, new, shift, ratio in self.shifts.head(_SHOWN_SHIFTS).itertuples()
            ]
            notes.append(Note("The largest shifts", (), header, moved))
        return notes


def _actuals_note(table: pd.DataFrame, counted: str) -> Note:
    """Actual against expected as text. A long table is cut to its first terms and its flags."""
    is_single = table["by"] == "" if "by" in table else table["term"] != ""
    is_early = is_single.cumsum().groupby(table["term"]).transform("max") <= _SHOWN_LEVELS
    shown = table[(is_single & is_early) | table["is_flagged"] | (table["term"] == TOTAL)]
    rows = [
        (
            *(textwrap.shorten(label, 60, placeholder=" ...") for label in labels),
            *map(amount, (row.weight, row.actual, row.expected)),
            "" if math.isnan(row.ratio) else f"{row.ratio:.2f}",
            "beyond chance" * row.is_flagged,
        )
        for labels, row in zip(level_labels(shown), shown.itertuples(), strict=True)
    ]
    title = "Actual against expected" + f", for {counted}" * bool(counted)
    title += f" ({len(shown):,} of {len(table):,} rows)" * (len(shown) < len(table))
    return Note(title, (), ("term", "level", "weight", "actual", "expected", "ratio", ""), rows)


def _some(names: list[str]) -> str:
    """The first few names, and a count of the rest."""
    more = f" and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)
    return "; ".join(names[:_NAMED]) + more


def to_plain_data(result: CohortScore) -> dict[str, Any]:
    """The result as data for JSON."""
    names = ("verdict", "scoring", "score", "interval", "flags")
    actuals = result.actual_against_expected
    tables = {
        "scores": result.scores.to_dict("index"),
        "calibration": result.calibration.to_dict("records"),
        "shifts": None if result.shifts is None else result.shifts.to_dict("index"),
        "stability": None if result.stability is None else result.stability.to_dict("index"),
        "actual_against_expected": None if actuals is None else actuals.to_dict("records"),
    }
    return {name: getattr(result, name) for name in names} | vars(result) | tables
