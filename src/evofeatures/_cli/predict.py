"""`evofeatures predict`."""

from typing import Annotated

from typer import Option

from evofeatures._cli.options import FileOptions, Keep, ModelFile, NewData, Output, Resize, grouped


@grouped
def predict(
    model_file: ModelFile,
    data: NewData,
    *,
    output: Output = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add the column probability_CLASS for each class.")
    ] = False,
    keep: Keep = None,
    resize: Resize = None,
    layout: FileOptions,
) -> None:
    """Predict new rows or images, as CSV with the column `prediction`."""
    import numpy as np
    import pandas as pd

    from evofeatures._cli.applying import Request, apply_to_images, apply_to_table
    from evofeatures._cli.training import check_output
    from evofeatures._estimators.model_file import chosen_formula, read_content
    from evofeatures._model import classes
    from evofeatures._model.predict import predict as run_formula

    check_output(output, data, model_file)
    request = Request(data, layout, keep, resize, output)
    # Straight from the file, since an estimator would first have to import scikit-learn.
    content = read_content(model_file)
    if content.estimator.startswith("Feature"):
        raise ValueError(f"{model_file} holds a {content.estimator}; use `evofeatures transform`.")

    def frame(predicted: np.ndarray, labels: tuple, shares: np.ndarray | None) -> pd.DataFrame:
        result = pd.DataFrame(shares, columns=[f"probability_{x}" for x in labels if probabilities])
        result.insert(0, "prediction", predicted)
        return result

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

    encoding, (formula, labels) = content.encoding, chosen_formula(content, model_file)
    if probabilities and not labels:
        raise ValueError(f"--probabilities is for classifiers, and {model_file} holds a regressor.")

    def compute(rows: pd.DataFrame) -> pd.DataFrame:
        outputs = run_formula(formula, encoding.transform(rows))
        if not labels:
            return frame(outputs[:, 0], (), None)
        shares = classes.probabilities(outputs) if probabilities else None
        return frame(classes.label_array(labels)[classes.winners(outputs)], labels, shares)

    apply_to_table(encoding, compute, request)
