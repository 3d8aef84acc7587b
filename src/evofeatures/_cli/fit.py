"""`evofeatures fit`."""

from evofeatures._cli.options import (
    Json,
    ModelOutput,
    Reading,
    Resuming,
    Search,
    Shape,
    TableFile,
    Target,
    Task,
    grouped,
)


@grouped
def fit(
    table: TableFile,
    target: Target,
    *,
    output: ModelOutput = None,
    task: Task = "auto",
    as_json: Json = False,
    shape: Shape,
    search: Search,
    resuming: Resuming,
    reading: Reading,
) -> None:
    """Evolve a formula that predicts a numeric column."""
    from evofeatures import EvolutionaryRegressor
    from evofeatures._cli import formulas, training

    training.check_output(output, table, reading.labels)
    model = EvolutionaryRegressor(**search.params(), **shape.params())
    X, y = training.load_training(table, target, reading)
    formulas.require_regression(y, task)
    training.fit_and_save(model, X, y, output, resuming)
    formulas.print_model(model, str(y.name), as_json)
