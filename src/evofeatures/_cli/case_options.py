"""The options of `assess` and `report`: which search to run, and on which folds."""

import dataclasses
from typing import Annotated

from typer import Argument, Option

from evofeatures._cli import options
from evofeatures._cli.bench import Scheduler

Files = Annotated[
    list[str],
    Argument(metavar="[MODEL] TABLE", help="The table, after a saved model if you have one."),
]


@dataclasses.dataclass(frozen=True)
class EstimatorOptions(options.ProblemOptions):
    """Which search to run when there is no saved model."""

    kind: Annotated[
        str | None,
        Option(
            "--as",
            metavar="COMMAND",
            help="fit, construct or select. Default: select if its options are given.",
        ),
    ] = None
    max_features: Annotated[
        int | None, Option(metavar="N", help="Select at most this many columns.")
    ] = None
    fdr: options.Fdr = None
    adjust: options.Adjust = None
    estimator: options.Estimator = None


@dataclasses.dataclass(frozen=True)
class FoldOptions(options.RoleOptions):
    """How to make the outer folds, and what to measure on them."""

    cv: Annotated[int, Option(metavar="N", help="The number of outer folds.")] = 5
    repeats: Annotated[int, Option(metavar="N", help="Draw the folds this many times.")] = 1
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="Train on the past and test on what follows.")
    ] = None
    no_auto_folds: Annotated[
        bool, Option("--no-auto-folds", help="Do not look for repeated units or drift.")
    ] = False
    scoring: Annotated[
        str | None, Option(metavar="NAME", help="A scikit-learn scoring, such as roc_auc.")
    ] = None
    no_baselines: Annotated[bool, Option("--no-baselines", help="Compare with chance alone.")] = (
        False
    )
    selection_bias: Annotated[
        bool, Option("--selection-bias", help="Also give what selecting on all rows would claim.")
    ] = False
    permutations: Annotated[
        int, Option(metavar="N", help="Repeat on this many permuted targets, for a p-value.")
    ] = 0
    workers: Annotated[
        int | None, Option(metavar="N", help="Run the folds in this many processes.")
    ] = None
    scheduler: Scheduler = None
