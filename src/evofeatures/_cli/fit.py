"""`evofeatures fit`."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from evofeatures._cli.options import (
    FormulaOptions,
    Json,
    ModelOutput,
    Reading,
    Resize,
    Resuming,
    SearchOptions,
    Task,
    grouped,
    refuse_given,
)
from evofeatures._cli.output import note

if TYPE_CHECKING:
    import pandas as pd

Source = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A table (CSV, TSV, Parquet, xlsx, or - for stdin), or a folder of images per class.",
    ),
]


@dataclasses.dataclass(frozen=True)
class Goal:
    """What to predict from a table."""

    target: Annotated[
        str | None, Option("--target", "-t", metavar="COLUMN", help="The column to predict.")
    ] = None
    task: Task = "auto"


@grouped
def fit(
    data: Source,
    *,
    goal: Goal,
    output: ModelOutput = None,
    balanced: Annotated[
        bool, Option("--balanced", help="Give every class the same total weight.")
    ] = False,
    resize: Resize = None,
    as_json: Json = False,
    shape: FormulaOptions,
    search: SearchOptions,
    resuming: Resuming,
    reading: Reading,
) -> None:
    """Evolve a formula that predicts a number or a class, or a classifier of images."""
    is_folder = Path(data).is_dir()
    if not is_folder and goal.target is None:
        raise ValueError(f"{data} is no folder of images. For a table, name the --target column.")

    import evofeatures
    from evofeatures._cli import formulas, images, training

    training.check_output(output, data, reading.labels)
    weighting: dict[str, Any] = {"class_weight": "balanced"} if balanced else {}
    if is_folder:
        refuse_given(f"is for tables, and {data} is a folder", goal, shape, reading)
        model = evofeatures.ImageClassifier(**search.params(), **weighting)
        training.fit_and_save(model, *images.load_training(data, resize), output, resuming)
        images.print_model(model, as_json)
        return
    if resize:
        raise ValueError("--resize is for a folder of images.")
    X, y = training.load_training(data, str(goal.target), reading)
    name = _estimator_for(y, goal.task, search.method)
    if balanced and name == "EvolutionaryRegressor":
        raise ValueError(
            "--balanced is for classes. To fit the target as such, pass --task classification."
        )
    model = getattr(evofeatures, name)(**search.params(), **shape.params(), **weighting)
    training.fit_and_save(model, X, y, output, resuming)
    formulas.print_model(model, str(y.name), as_json)


def _estimator_for(y: "pd.Series", task: str, method: str) -> str:
    from evofeatures._cli.training import implied_task
    from evofeatures._tables.target import read_target

    classes = read_target(y, implied_task(task, method)).classes
    if classes is None:
        return "EvolutionaryRegressor"
    if task == "auto" and classes.dtype.kind in "iuf":
        note(
            f"Fitting the {len(classes)} values of {y.name!r} as classes. For a quantity, pass "
            "--task regression."
        )
    return "EvolutionaryClassifier"
