"""Splits each row's score into the contributions of the terms, for `explain`."""

from typing import Any

import pandas as pd

from evofeatures._model.explain import contributions
from evofeatures._model.reasons import Reasons


def explain(model: Any, X: Any, n_reasons: int, towards: Any) -> pd.DataFrame:
    formula, encoding, labels = model._formula, model._encoding, model._labels
    if not formula.outputs:
        raise ValueError(f"A {type(model).__name__} predicts nothing to explain. Use transform.")
    reasons, features = Reasons.of(formula, encoding, labels, n_reasons, towards), model._encode(X)
    result = contributions(formula, encoding, labels, features)
    for name, column in reasons.table(features).items() if reasons else ():
        result[(name, "") if result.columns.nlevels > 1 else name] = column
    return result.set_axis(X.index) if isinstance(X, pd.DataFrame) else result
