"""What a refit changed: old against new effects, and how many predictions move by how much."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from evofeatures._effects.table import CONDITIONAL, effect_table
from evofeatures._estimators.notes import Note
from evofeatures._estimators.summary import multiplied_quantity
from evofeatures._evaluation.formatting import amount, effect_text, interval_text, level_labels
from evofeatures._model.classes import probabilities
from evofeatures._model.predict import predict

_EDGES = np.array([1, 5, 10, 20])  # In percent, each way.


class Changes:
    """Compares `old` with its refit `new`. Both sets of effects use the new base levels."""

    def __init__(self, old: Any, new: Any, X: Any) -> None:
        self._factor = multiplied_quantity(new)
        self.effects = new._effect_table(is_short=True)
        before = effect_table(old._formula, old._encoding, old._labels, new._record, False, True)
        self.effects.insert(self.effects.columns.get_loc("effect"), "old", before["effect"])
        features = new._encoding.transform(new._check_table(X))
        if (exposure := new._formula.exposure) is not None:
            features = features[features[:, exposure] > 0]
        self.measure, moves = _moves(
            new, predict(old._formula, features), predict(new._formula, features)
        )
        sizes = np.searchsorted(_EDGES, np.abs(100 * moves), side="right")
        counts = np.bincount(
            len(_EDGES) + np.where(moves < 0, -sizes, sizes), minlength=2 * len(_EDGES) + 1
        )
        spans = [f"{a}% to {b}%" for a, b in itertools.pairwise(_EDGES)] + [
            f"{_EDGES[-1]}% or more"
        ]
        names = [*(f"down {span}" for span in spans[::-1]), f"less than {_EDGES[0]}%"]
        names += [f"up {span}" for span in spans]
        self.moves = pd.DataFrame({"change": names, "rows": counts, "share": counts / len(moves)})

    def text(self) -> str:
        table, factor = self.effects, self._factor
        rows = [
            (
                *labels,
                effect_text(row.old, factor),
                effect_text(row.effect, factor),
                interval_text(row.low, row.high, factor),
                amount(row.weight),
            )
            for labels, row in zip(level_labels(table), table.itertuples(), strict=True)
            if row.weight != 0
        ]
        what = f"what each level multiplies the {factor} by" if factor else "what each level adds"
        header = ("term", "level", "old", "new", "95% interval", "weight")
        moved = [
            (change, f"{n:,}", f"{share:.1%}") for change, n, share in self.moves.to_numpy() if n
        ]
        notes = [
            Note(f"Old against new: {what}, against the base level", (), header, rows),
            Note("", [CONDITIONAL]),
            Note(f"The change in {self.measure}", (), ("change", "rows", "share"), moved),
        ]
        return "\n\n".join(note.text() for note in notes)

    def to_plain_data(self) -> dict[str, Any]:
        tables = {"effects": self.effects, "moves": self.moves}
        return {"measure": self.measure} | {k: v.to_dict("records") for k, v in tables.items()}


def _moves(model: Any, before: np.ndarray, after: np.ndarray) -> tuple[str, np.ndarray]:
    """The name of the quantity that is compared, and each row's relative change in it."""
    if model._loss.name == "cox":
        moves = (after - before)[:, 0]
        return "each row's hazard, relative to the average row's", np.expm1(moves - moves.mean())
    measure = "each row's prediction"
    if labels := model._labels:
        before, after = probabilities(before), probabilities(after)
        if len(labels) == 2:
            shown = np.full(len(before), rarer := before.mean(axis=0).argmin())
            measure = f"each row's probability of {labels[rarer]!r}, as a share of the old one"
        else:
            shown, measure = before.argmax(axis=1), "the probability of each row's likeliest class"
        before, after = (np.take_along_axis(own, shown[:, None], 1) for own in (before, after))
    with np.errstate(divide="ignore", invalid="ignore"):
        return measure, np.nan_to_num((after - before) / np.abs(before))[:, 0]
