"""`evofeatures fit`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from evofeatures._cli.options import (
    CheckpointOptions,
    FormulaOptions,
    Json,
    ModelOutput,
    ProblemOptions,
    Resize,
    RoleOptions,
    SearchOptions,
    TableOptions,
    grouped,
    refuse_given,
)

Source = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A table (CSV, TSV, ARFF, Parquet, xlsx or -), or a folder of images per class.",
    ),
]


@grouped
def fit(
    data: Source,
    *,
    target: Annotated[
        str | None, Option("--target", "-t", metavar="COLUMN", help="The column to predict.")
    ] = None,
    output: ModelOutput = None,
    pick: Annotated[
        int | None, Option(metavar="ROW", help="Keep this row of the table of sizes and scores.")
    ] = None,
    resize: Resize = None,
    as_json: Json = False,
    problem: ProblemOptions,
    roles: RoleOptions,
    shape: FormulaOptions,
    search: SearchOptions,
    resuming: CheckpointOptions,
    reading: TableOptions,
) -> None:
    """Evolve a formula for a number, a class or a survival time, or a classifier of images."""
    is_folder = Path(data).is_dir()
    if not is_folder and target is None:
        raise ValueError(f"{data} is no folder of images. For a table, name the --target column.")

    from evofeatures._cli.compiling import compile_ahead

    if not is_folder and search.method == "auto":
        compile_ahead(search.jobs)

    import evofeatures
    from evofeatures._cli import building, formulas, images, training

    training.check_output(output, data, reading.labels)
    if is_folder:
        reason = f"is for tables, and {data} is a folder"
        if target is not None or pick is not None:
            raise ValueError(f"--{'pick' if target is None else 'target'} {reason}.")
        refuse_given(reason, dataclasses.replace(problem, balanced=False), roles, shape, reading)
        weighting: dict[str, Any] = {"class_weight": "balanced"} if problem.balanced else {}
        model = evofeatures.ImageClassifier(**search.params(), **weighting)
        training.fit_and_save(model, *images.load_training(data, resize), output, resuming)
        images.print_model(model, as_json)
        return
    if resize:
        raise ValueError("--resize is for a folder of images.")
    rows = training.load_rows(
        data, str(target), reading, roles, [problem.exposure, problem.by], error=problem.error
    )
    name = building.PREDICTORS[building.find_task(rows.y, problem, search.method)]
    model = building.new_estimator(name, rows, problem, shape, search)
    training.fit_and_save(model, rows.X, rows.y, output, resuming, **rows.fit_params)
    if pick is not None:  # After saving, so that a wrong row does not lose the search.
        model = model.pick(pick)
        if output:
            evofeatures.save(model, output)
    formulas.print_model(model, rows.target_name, as_json)
