"""`evofeatures construct`."""

from typing import Annotated

from typer import Option

from evofeatures._cli.options import (
    FormulaOptions,
    Groups,
    Json,
    ModelOutput,
    Reading,
    Resuming,
    Roles,
    SearchOptions,
    TableFile,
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
    passthrough: Annotated[
        bool, Option("--passthrough", help="Also output the original features in `transform`.")
    ] = False,
    weight: Weight = None,
    groups: Groups = None,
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
    rows = training.load_rows(table, target, reading, Roles(weight=weight, groups=groups))
    training.fit_and_save(model, rows.X, rows.y, output, resuming, **rows.fit_params)
    formulas.print_model(model, rows.target_name, as_json)
