"""What `fit`, `construct` and `demo` share. Import it inside the command: it is heavy."""

from typing import Any

from evofeatures._cli.output import print_json
from evofeatures._estimators.notes import Note
from evofeatures._estimators.summary import summary
from evofeatures._model.describe import DIGITS, formula_text, model_size, term_features
from evofeatures._model.formula import Formula
from evofeatures._tables.encoding import Encoding

_MOST_ROWS = 12
_LONGEST_LIST = 56


def print_model(model: Any, target: str, as_json: bool) -> None:
    """Print a fitted formula's summary, front and search score, as text or JSON."""
    predicts = hasattr(model, "predict")
    score_kind = model.pareto_front_["score_kind"].iloc[0]
    if as_json:
        print_json(
            {
                "target": target,
                **({"formula": model.formula_} if predicts else {}),
                **({"classes": model._labels} if model._labels else {}),
                **({"loss": model._loss.name} if predicts else {}),
                **({"law": law.to_dict()} if (law := getattr(model, "law_", None)) else {}),
                "expressions": model.expressions_,
                "term_importances": model.term_importances_,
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
    iterations = f"{model.n_iter_} iteration{'s' * (model.n_iter_ != 1)}"
    print(f"\nSize {model.model_size_}, after {iterations} ({model.stop_reason_}).")
    print(f"Search score {model.search_score_:z.4f}: {score_kind}.")
    print("For accuracy on held-out rows, run `evofeatures assess`.")


def print_formula(model: Any, target: str) -> None:
    """Print the prediction formula with rounded constants, a term to a line."""
    text = formula_text(model._formula, model._encoding, DIGITS, "\n    ")
    print(f"{target} = {text}")


def _print_front(model: Any) -> None:
    """Print the size and score of the formulas of the front, or of a sample if it is long."""
    front, chosen = model._state.front, model._state.chosen
    if len(front) < 2:
        return
    step = -(-len(front) // _MOST_ROWS)
    rows = [
        (
            f"{index}{'*' * (index == chosen)}",
            str(model_size(row.formula)),
            str(len(row.formula.terms)),
            f"{row.score:z.4f}",
            _columns(row.formula, model._encoding),
        )
        for index, row in enumerate(front)
        if index % step == 0 or index in (chosen, len(front) - 1)
    ]
    hint = "; keep another with --pick ROW" * hasattr(model, "predict")
    title = f"Sizes and scores (* is shown above{hint})"
    print("\n" + Note(title, (), ("row", "size", "terms", "score", "columns"), rows).text())


def _columns(formula: Formula, encoding: Encoding) -> str:
    """The columns of the most important terms, as many as fit on a line."""
    terms = sorted(formula.terms, key=lambda term: -term.importance)
    features = [feature for term in terms for feature in term_features(formula, term)]
    names = list(dict.fromkeys(encoding.names[column] for column in encoding.sources[features]))
    count = len(names)
    while count > 1 and len(", ".join(names[:count])) > _LONGEST_LIST:
        count -= 1
    return ", ".join(names[:count]) + f" and {len(names) - count} more" * (count < len(names))
