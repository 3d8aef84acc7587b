"""`evofeatures assess`: how well a search does on rows that it never saw."""

import dataclasses
from typing import Annotated

from typer import Argument, Option

from evofeatures._cli import options
from evofeatures._cli.bench import Scheduler
from evofeatures._cli.options import FormulaOptions, Json, Reading, SearchOptions, Target, grouped
from evofeatures._cli.output import emit, print_json

Files = Annotated[
    list[str],
    Argument(metavar="[MODEL] TABLE", help="The table, after a saved model if you have one."),
]


@dataclasses.dataclass(frozen=True)
class Subject:
    """Which search to run when there is no saved model."""

    kind: Annotated[
        str | None,
        Option(
            "--as",
            metavar="COMMAND",
            help="fit, construct or select. Default: select with --max-features, else fit.",
        ),
    ] = None
    task: options.Task = "auto"
    max_features: Annotated[
        int | None, Option(metavar="N", help="Select at most this many columns.")
    ] = None


@dataclasses.dataclass(frozen=True)
class Validation:
    cv: Annotated[int, Option(metavar="N", help="Outer folds.")] = 5
    repeats: Annotated[int, Option(metavar="N", help="Draw the folds this many times.")] = 1
    groups: Annotated[
        str | None, Option(metavar="COLUMN", help="Keep rows that share this on one side.")
    ] = None
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="Train on the past and test on what follows.")
    ] = None
    scoring: Annotated[
        str | None, Option(metavar="NAME", help="A scikit-learn scoring, such as roc_auc.")
    ] = None
    permutations: Annotated[
        int, Option(metavar="N", help="Shuffled targets to run, for a p-value.")
    ] = 0
    workers: Annotated[
        int | None, Option(metavar="N", help="Run the folds in this many processes.")
    ] = None
    scheduler: Scheduler = None


@grouped
def assess(
    files: Files,
    target: Target,
    validation: Validation,
    subject: Subject,
    shape: FormulaOptions,
    search: SearchOptions,
    reading: Reading,
    as_json: Json = False,
) -> None:
    """Repeat a search inside outer folds, and say whether it beats simple baselines."""
    from evofeatures._cli.case import Case
    from evofeatures._evaluation.verdict import to_plain_data

    result = Case(files, target, validation, subject, shape, search, reading).assess()
    if as_json:
        print_json(to_plain_data(result))
    else:
        emit(f"{result}\n")
