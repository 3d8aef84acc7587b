"""`evofeatures explain`."""

from typing import Annotated

from typer import Option

from evofeatures._cli.options import FileOptions, Keep, ModelFile, NewTable, Output, grouped

ReasonCount = Annotated[
    int,
    Option(metavar="N", min=0, max=100, help="Add the N columns that set each row apart the most."),
]
Towards = Annotated[
    str | None,
    Option(metavar="OUTCOME", help="What the reasons explain: a class, or higher or lower."),
]


@grouped
def explain(
    model_file: ModelFile,
    data: NewTable,
    *,
    output: Output = None,
    reasons: ReasonCount = 0,
    towards: Towards = None,
    keep: Keep = None,
    layout: FileOptions,
) -> None:
    """Write each row's prediction, and what each term adds to its score, as CSV."""
    import pandas as pd

    from evofeatures._cli.applying import Request, apply_to_table, needed_columns
    from evofeatures._cli.training import check_output
    from evofeatures._estimators.model_file import chosen_formula, read_content
    from evofeatures._model import classes
    from evofeatures._model import explain as parts
    from evofeatures._model.predict import predict
    from evofeatures._model.reasons import Reasons
    from evofeatures._tables.exposure import check_exposure

    check_output(output, data, model_file)
    content = read_content(model_file)
    if content.encoding is None or content.estimator == "FeatureConstructor":
        raise ValueError(
            f"{model_file} holds a {content.estimator}, which has no score to explain."
        )
    encoding, (formula, labels) = content.encoding, chosen_formula(content, model_file)
    why = Reasons.of(formula, encoding, labels, reasons, towards)

    def compute(rows: pd.DataFrame) -> pd.DataFrame:
        features = encoding.transform(rows)
        check_exposure(encoding, formula.exposure, features)
        outputs = predict(formula, features)
        result = parts.contributions(formula, encoding, labels, features)
        if len(formula.outputs) > 1:
            result.columns = [f"{label}: {term}" for label, term in result.columns]
        if why:
            result = pd.concat([why.table(features), result], axis=1)
        chosen = classes.label_array(labels)[classes.winners(outputs)] if labels else outputs[:, 0]
        if labels:
            result.insert(0, "probability", classes.probabilities(outputs).max(axis=1))
        result.insert(0, "prediction", chosen)
        # A term such as `age` must not pass for the kept column of that name.
        return result.rename(columns={name: f"term: {name}" for name in keep or ()})

    needed = needed_columns(content.estimator, formula, encoding)
    apply_to_table(encoding, compute, Request(data, layout, keep, None, output), needed)
