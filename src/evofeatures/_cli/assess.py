"""`evofeatures assess`: how well a search does on rows that it never saw."""

from evofeatures._cli.case_options import EstimatorOptions, Files, FoldOptions
from evofeatures._cli.options import (
    FormulaOptions,
    Json,
    SearchOptions,
    TableOptions,
    Target,
    grouped,
)
from evofeatures._cli.output import emit, print_json


@grouped
def assess(
    files: Files,
    target: Target,
    validation: FoldOptions,
    subject: EstimatorOptions,
    shape: FormulaOptions,
    search: SearchOptions,
    reading: TableOptions,
    as_json: Json = False,
) -> None:
    """Repeat a search inside outer folds, and say whether it beats simple baselines."""
    from evofeatures._cli.case import Case
    from evofeatures._evaluation.assessment import to_plain_data

    result = Case(files, target, validation, subject, shape, search, reading).assess()
    if as_json:
        print_json(to_plain_data(result))
    else:
        emit(f"{result}\n")
