"""`evofeatures construct`."""

from typing import Annotated

from typer import Option

from evofeatures._cli.options import (
    FormulaOptions,
    Json,
    ModelOutput,
    Reading,
    Resuming,
    SearchOptions,
    TableFile,
    Target,
    Task,
    grouped,
)


@grouped
def construct(
    table: TableFile,
    target: Target,
    *,
    output: ModelOutput = None,
    task: Task = "auto",
    passthrough: Annotated[
        bool, Option("--passthrough", help="Also output the original features in `transform`.")
    ] = False,
    as_json: Json = False,
    shape: FormulaOptions,
    search: SearchOptions,
    resuming: Resuming,
    reading: Reading,
) -> None:
    """Evolve a few new features for any learner."""
    from evofeatures import FeatureConstructor
    from evofeatures._cli import formulas, training

    training.check_output(output, table, reading.labels)
    params = search.params() | shape.params()
    model = FeatureConstructor(task=task, passthrough=passthrough, **params)
    X, y = training.load_training(table, target, reading)
    training.fit_and_save(model, X, y, output, resuming)
    formulas.print_model(model, str(y.name), as_json)
