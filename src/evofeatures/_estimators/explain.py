"""The body of `explain`."""

from typing import Any

import pandas as pd

from evofeatures._estimators.searching import is_integer
from evofeatures._model.check import MAX_TERMS
from evofeatures._model.explain import contributions, reasons


def explain(model: Any, X: Any, n_reasons: int) -> pd.DataFrame:
    formula = model._formula
    if not formula.outputs:
        raise ValueError(f"A {type(model).__name__} predicts nothing to explain. Use transform.")
    if not (is_integer(n_reasons) and 0 <= n_reasons <= MAX_TERMS):
        raise ValueError(f"reasons must be an integer from 0 to {MAX_TERMS}; got {n_reasons!r}.")
    parts = formula, model._encoding, model._labels, model._encode(X)
    result = contributions(*parts)
    if n_reasons:
        for name, column in reasons(*parts, n_reasons).items():
            result[(name, "") if result.columns.nlevels > 1 else name] = column
    return result.set_axis(X.index) if isinstance(X, pd.DataFrame) else result
