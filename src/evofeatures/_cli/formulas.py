"""What `fit`, `construct` and `demo` share. Import it inside the command: it is heavy."""

from typing import Any

from evofeatures._cli.output import print_columns, print_json
from evofeatures._model.describe import formula_text, score_texts, term_texts

_DIGITS = 4


def print_model(model: Any, target: str, as_json: bool) -> None:
    predicts = hasattr(model, "predict")
    score_kind = model.pareto_front_["score_kind"].iloc[0]
    if as_json:
        print_json(
            {
                "target": target,
                **({"formula": model.formula_} if predicts else {}),
                **({"classes": model._labels} if model._labels else {}),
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
    if predicts:
        print_formula(model, target)
    else:
        texts = term_texts(model._formula, model._encoding, _DIGITS)
        shares = (f"{share:.0%}" for share in model.feature_importances_)
        rows = ((f"f{i}", *row) for i, row in enumerate(zip(shares, texts, strict=True)))
        print_columns(("feature", "importance", "expression"), rows)
    print(f"\nSize {model.model_size_}, after {model.n_iter_} iterations ({model.stop_reason_}).")
    print(f"Search score {model.search_score_:.4f}: {score_kind}.")
    print("For accuracy on held-out rows, run `evofeatures assess`.")


def print_formula(model: Any, target: str) -> None:
    """The prediction formula with rounded constants, a term to a line."""
    style = model._encoding, _DIGITS, "\n    "
    if not (labels := model._labels):
        print(f"{target} = {formula_text(model._formula, *style)}")
        return
    print("\n".join(score_texts(model._formula, labels, *style)))
    if len(labels) == 2:
        print(f"\n{target} is {labels[1]!r} where the score is above 0, and else {labels[0]!r}.")
    else:
        print(f"\n{target} is the class with the highest score.")
