"""`evofeatures refit`: a saved model's terms, fitted to new rows."""

import dataclasses

from evofeatures._cli.options import (
    FileOptions,
    FittedTarget,
    Json,
    ModelFile,
    ModelOutput,
    NewTable,
    RoleOptions,
    TableOptions,
    grouped,
)
from evofeatures._cli.output import emit, note, print_json


@grouped
def refit(
    model_file: ModelFile,
    data: NewTable,
    *,
    target: FittedTarget = None,
    output: ModelOutput = None,
    roles: RoleOptions,
    as_json: Json = False,
    layout: FileOptions,
) -> None:
    """Refit a saved model to new rows, keeping its terms and cut points, and show changes."""
    import evofeatures
    from evofeatures._cli.compiling import compile_notice
    from evofeatures._cli.score import read_cohort
    from evofeatures._cli.training import check_output
    from evofeatures._evaluation.changes import Changes

    check_output(output, data, model_file)
    old = evofeatures.load(model_file)
    if not hasattr(old, "refit"):
        raise ValueError(
            f"{model_file} holds a {type(old).__name__}. A refit is for the formula that "
            "`evofeatures fit` makes of a table."
        )
    reading = TableOptions(**dataclasses.asdict(layout))
    X, y, by_row = read_cohort(old, model_file, data, target, reading, roles)
    with compile_notice():
        new = old.refit(X, y, **by_row)
        if output:
            evofeatures.save(new, output)
        changes = Changes(old, new, X)
    note(f"Saved {output}." if output else "The model was not saved: pass -o FILE to keep it.")
    if as_json:
        print_json(changes.to_plain_data())
    else:
        emit(changes.text() + "\n")
