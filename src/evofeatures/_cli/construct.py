"""`evofeatures construct`."""

from typing import Annotated

from typer import Option

from evofeatures._cli.options import (
    CheckpointOptions,
    Estimator,
    FormulaOptions,
    Groups,
    Json,
    ModelOutput,
    RoleOptions,
    SearchOptions,
    TableFile,
    TableOptions,
    Target,
    Task,
    Weight,
    grouped,
)


@grouped
def construct(
    table: TableFile,
    target: Target,
    *,
    output: ModelOutput = None,
    task: Task = "auto",
    estimator: Estimator = None,
    passthrough: Annotated[
        bool | None,
        Option(
            "--passthrough/--no-passthrough",
            help="Have `transform` also write the table's own columns. Default: with --estimator.",
            show_default=False,
        ),
    ] = None,
    weight: Weight = None,
    groups: Groups = None,
    as_json: Json = False,
    shape: FormulaOptions,
    search: SearchOptions,
    resuming: CheckpointOptions,
    reading: TableOptions,
) -> None:
    """Evolve a few new features for a linear model, or for the learner that you name."""
    from evofeatures import FeatureConstructor
    from evofeatures._cli import formulas, training

    training.check_output(output, table, reading.labels)
    params = search.params() | shape.params()
    model = FeatureConstructor(estimator=estimator, task=task, passthrough=passthrough, **params)
    rows = training.load_rows(table, target, reading, RoleOptions(weight=weight, groups=groups))
    training.fit_and_save(model, rows.X, rows.y, output, resuming, **rows.fit_params)
    formulas.print_model(model, rows.target_name, as_json)
