"""`evofeatures predict`."""

from typing import Annotated

from typer import Option

from evofeatures._cli.options import FileOptions, Keep, ModelFile, NewData, Output, Resize, grouped

Sheet = Annotated[
    str | None,
    Option(metavar="FILE", help="A table with the columns that DATA lacks, joined by sample name."),
]


@grouped
def predict(
    model_file: ModelFile,
    data: NewData,
    *,
    output: Output = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add the column probability_CLASS for each class.")
    ] = False,
    times: Annotated[
        str | None,
        Option(metavar="T1,T2", help="For a survival model, add the column survival_T for each."),
    ] = None,
    std: Annotated[
        bool, Option("--std", help="For a law, add the column std: the curve's standard error.")
    ] = False,
    keep: Keep = None,
    labels: Sheet = None,
    resize: Resize = None,
    layout: FileOptions,
) -> None:
    """Predict new rows or images, as CSV with the column `prediction`."""
    import numpy as np
    import pandas as pd

    from evofeatures._cli.applying import (
        Request,
        apply_to_images,
        apply_to_table,
        formula_columns,
        needed_columns,
    )
    from evofeatures._cli.training import check_output
    from evofeatures._estimators.model_file import chosen_baseline, chosen_formula, read_content
    from evofeatures._model import classes
    from evofeatures._model.surprises import Surprises

    check_output(output, data, model_file, labels)
    request = Request(data, layout, keep, resize, output, labels)
    # Straight from the file, since an estimator would first have to import scikit-learn.
    content = read_content(model_file)
    if content.estimator == "FeatureConstructor":
        raise ValueError(f"{model_file} holds a {content.estimator}; use `evofeatures transform`.")

    is_survival = isinstance(content.state, dict) and content.state.get("baselines")
    if times is not None and not is_survival:
        raise ValueError(f"--times is for survival models, and {model_file} holds none.")

    def frame(predicted: np.ndarray, names: tuple, shares: np.ndarray | None) -> pd.DataFrame:
        result = pd.DataFrame(shares, columns=[f"probability_{x}" for x in names if probabilities])
        result.insert(0, "prediction", predicted)
        return result

    if std:
        from evofeatures import load
        from evofeatures._estimators.law import with_errors

        if not (law := getattr(load(model_file), "law_", None)):
            raise ValueError(f"--std is for laws, and {model_file} holds none.")
    if content.encoding is None:
        from evofeatures import load

        model = load(model_file)
        if probabilities and not hasattr(model, "predict_proba"):
            raise ValueError(f"The method {model.method!r} gives no probabilities; 'auto' does.")

        def classify(images: np.ndarray) -> pd.DataFrame:
            shares = model.predict_proba(images) if probabilities else None
            return frame(model.predict(images), model.classes_, shares)

        apply_to_images(model, classify, request)
        return

    encoding, (formula, names) = content.encoding, chosen_formula(content, model_file)
    if probabilities and not names:
        held = "survival model; use --times" if is_survival else "regressor"
        raise ValueError(f"--probabilities is for classifiers, and {model_file} holds a {held}.")
    asked = {} if times is None else _times(times)
    baseline = chosen_baseline(content, model_file) if asked else None
    needed = needed_columns(content.estimator, formula, encoding)

    def compute(rows: pd.DataFrame) -> pd.DataFrame:
        outputs = surprises.predict(rows)
        if names:
            shares = classes.probabilities(outputs) if probabilities else None
            return frame(classes.label_array(names)[classes.winners(outputs)], names, shares)
        result = frame(outputs[:, 0], (), None)
        if std:
            result["std"] = with_errors(outputs, law, rows)[1]
        if baseline:
            result[list(asked)] = baseline.survival(outputs[:, 0], list(asked.values()))
        return result

    with Surprises(encoding, formula) as surprises:
        apply_to_table(encoding, compute, request, needed, formula_columns(formula, encoding))


def _times(text: str) -> dict[str, float]:
    """Parse --times, as a dict from the name of each output column to its time."""
    try:
        return {f"survival_{part.strip()}": float(part) for part in text.split(",")}
    except ValueError:
        raise ValueError(f"--times takes numbers such as 365,730; got {text!r}.") from None
