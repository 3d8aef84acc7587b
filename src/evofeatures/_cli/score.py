"""`evofeatures score`: how a saved model does on a new cohort."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from evofeatures._cli.options import (
    FileOptions,
    FittedTarget,
    Json,
    ModelFile,
    NewData,
    Resize,
    RoleOptions,
    TableOptions,
    grouped,
    refuse_given,
)
from evofeatures._cli.output import emit, print_json


@grouped
def score(
    model_file: ModelFile,
    data: NewData,
    *,
    target: FittedTarget = None,
    labels: Annotated[
        str | None,
        Option(
            metavar="FILE", help="A table with the target and covariates, joined by sample name."
        ),
    ] = None,
    roles: RoleOptions,
    resize: Resize = None,
    as_json: Json = False,
    layout: FileOptions,
) -> None:
    """Score a saved model on new rows, with actual against expected and shifted columns."""
    import evofeatures
    from evofeatures._cli.compiling import compile_notice
    from evofeatures._evaluation.cohort import to_plain_data

    model = evofeatures.load(model_file)
    if not hasattr(model, "predict"):
        raise ValueError(f"{model_file} holds a {type(model).__name__}, which predicts nothing.")
    by_row: dict[str, Any] = {}
    if isinstance(model, evofeatures.ImageClassifier):
        from evofeatures._cli.images import load_training

        reason = "is for tables, and this is a model of images"
        for options in (layout, roles):
            refuse_given(reason, options)
        if target or labels:
            raise ValueError(f"{'--target' if target else '--labels'} {reason}.")
        X, y = load_training(data, resize)
    elif resize:
        raise ValueError("--resize is for a model of images.")
    else:
        reading = TableOptions(**dataclasses.asdict(layout), labels=labels)
        X, y, by_row = read_cohort(model, model_file, data, target, reading, roles)
    with compile_notice():
        result = evofeatures.score(model, X, y, **by_row)
    if as_json:
        print_json(to_plain_data(result))
    else:
        emit(f"{result}\n")


def read_cohort(
    model: Any, path: Path, data: str, target: str | None, reading: TableOptions, roles: RoleOptions
) -> tuple[Any, Any, dict[str, Any]]:
    """Read new rows for a saved model, and return X, y and any weights and groups.

    X has every column of the fit, but the file needs only those that the model reads.
    """
    from evofeatures._cli.training import load_rows
    from evofeatures._model.surprises import used_columns
    from evofeatures._tables.names import listed, match_names

    predictor = model._locked() if hasattr(model, "_locked") else model
    is_survival = hasattr(predictor, "predict_survival")
    if is_survival and not (target and roles.event):
        raise ValueError(
            f"{path} is a survival model: name the time as --target, and the --event column."
        )
    if roles.event and not is_survival:
        raise ValueError(f"--event is for survival models, and {path} holds none.")
    if target is None and predictor._target_name == "y":
        raise ValueError("Name the column of true values with --target.")
    encoding = model._encoding
    used = [encoding.names[at] for at in sorted(used_columns(predictor._formula, encoding))]
    rows = load_rows(data, target or predictor._target_name, reading, roles, used, encoding)
    found = match_names(used, rows.X.columns.tolist())
    if missing := [name for name in used if name not in found]:
        if not encoding.named and rows.X.shape[1] == len(encoding.names):
            return rows.X.set_axis(range(rows.X.shape[1]), axis=1), rows.y, rows.fit_params
        hint = "" if reading.labels else " If they are in a sample sheet, pass it as --labels."
        raise ValueError(f"The table lacks {listed(missing)}, which the model needs.{hint}")
    X = rows.X[[found[name] for name in used]].set_axis(used, axis=1)
    X = X.reindex(columns=list(encoding.names))
    return X if encoding.named else X.set_axis(range(X.shape[1]), axis=1), rows.y, rows.fit_params
