"""What `fit`, `construct` and `demo` share. Import it inside the command: it is heavy."""

from typing import Any

from evofeatures._cli.output import print_json
from evofeatures._estimators.notes import Note
from evofeatures._estimators.summary import summary
from evofeatures._model.describe import DIGITS, formula_text, model_size

_MOST_ROWS = 12


def print_model(model: Any, target: str, as_json: bool) -> None:
    predicts = hasattr(model, "predict")
    score_kind = model.pareto_front_["score_kind"].iloc[0]
    if as_json:
        print_json(
            {
                "target": target,
                **({"formula": model.formula_} if predicts else {}),
                **({"classes": model._labels} if model._labels else {}),
                **({"loss": model._loss.name} if predicts else {}),
                "expressions": model.expressions_,
                "feature_importances": model.feature_importances_,
                "model_size": model.model_size_,
                "search_score": model.search_score_,
                "score_kind": score_kind,
                "n_iter": model.n_iter_,
                "stop_reason": model.stop_reason_,
                "ignored_features": model.ignored_features_,
            }
        )
        return
    print(summary(model, target))
    _print_front(model)
    print(f"\nSize {model.model_size_}, after {model.n_iter_} iterations ({model.stop_reason_}).")
    print(f"Search score {model.search_score_:.4f}: {score_kind}.")
    print("For accuracy on held-out rows, run `evofeatures assess`.")


def print_formula(model: Any, target: str) -> None:
    """The prediction formula with rounded constants, a term to a line."""
    text = formula_text(model._formula, model._encoding, DIGITS, "\n    ")
    print(f"{target} = {text}")


def _print_front(model: Any) -> None:
    """What smaller and larger formulas score. A long front is thinned."""
    front, chosen = model._state.front, model._state.chosen
    if len(front) < 2:
        return
    step = -(-len(front) // _MOST_ROWS)
    rows = [
        (
            str(index),
            str(model_size(row.formula)),
            str(len(row.formula.terms)),
            f"{row.score:.4f}" + ("  (shown above)" if index == chosen else ""),
        )
        for index, row in enumerate(front)
        if index % step == 0 or index in (chosen, len(front) - 1)
    ]
    title = "Formulas of other sizes" + " (keep one with --pick ROW)" * hasattr(model, "predict")
    print("\n" + Note(title, (), ("row", "size", "terms", "score"), rows).text())
