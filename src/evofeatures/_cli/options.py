"""Arguments and options that several commands share.

A command takes a whole group by annotating one parameter with its class:

    @grouped
    def select(table: TableFile, target: Target, output: ModelOutput, search: SearchOptions,
               reading: TableOptions, task: Task = "auto", as_json: Json = False) -> None: ...
"""

import dataclasses
import functools
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

TableFile = Annotated[
    str,
    Argument(
        metavar="TABLE", help="CSV, TSV, xlsx, Parquet, ARFF, Stata, SAS, SPSS, or - for stdin."
    ),
]
NewTable = Annotated[str, Argument(metavar="DATA", help="A table, as for `fit`.")]
NewData = Annotated[
    str,
    Argument(metavar="DATA", help="A table, as for `fit`; or an image, or a folder of images."),
]
Resize = Annotated[
    str | None, Option(metavar="WxH", help="Scale every image to this size, such as 100x40.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A saved model.")]
Target = Annotated[str, Option("--target", "-t", metavar="COLUMN", help="The column to predict.")]
FittedTarget = Annotated[
    str | None,
    Option("--target", "-t", metavar="COLUMN", help="The true values. Default: as fitted."),
]
ModelOutput = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Save the model here.")
]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write here instead of to stdout.")
]
Task = Annotated[
    str, Option("--task", metavar="TASK", help="auto, regression, classification or survival.")
]
Fdr = Annotated[
    float | None,
    Option(metavar="RATE", help="Keep only markers that pass this false discovery rate, like 0.1."),
]
Adjust = Annotated[
    list[str] | None,
    Option(metavar="COLUMNS", help="Covariates, such as age,batch, that markers must add to."),
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Seed = Annotated[int, Option("--seed", metavar="N", help="The same seed gives the same result.")]
Jobs = Annotated[int, Option("--jobs", "-j", metavar="N", help="Threads; -1 is every core.")]
Components = Annotated[
    int | None, Option("--n-components", metavar="N", help="How many features to construct.")
]
MaxSize = Annotated[int | None, Option(metavar="N", help="The most nodes in the whole formula.")]
Operators = Annotated[
    str | None, Option(metavar="NAMES", help="The operators to use, such as add,sub,mul.")
]
Weight = Annotated[str | None, Option(metavar="COLUMN", help="Each row's weight.")]
Estimator = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The learner to construct features for: boosting, forest, tree, knn or linear.",
    ),
]
Groups = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Rows with one value here stay on one side of every split."),
]
Keep = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="Copy this column, such as an ID, to the output. Repeatable."),
]


@dataclasses.dataclass(frozen=True)
class FormulaOptions:
    """The parameters of the estimators that evolve formulas."""

    n_components: Components = None
    max_size: MaxSize = None
    operators: Operators = None
    initial_feature: Annotated[
        list[str] | None,
        Option(metavar="FORMULA", help="Your own feature to start from. Repeatable."),
    ] = None

    def params(self) -> dict[str, Any]:
        """Keyword arguments for an estimator."""
        return {
            "n_components": self.n_components,
            "max_size": self.max_size,
            "operators": self.operators and self.operators.replace(",", " ").split(),
            "initial_features": self.initial_feature,
        }


@dataclasses.dataclass(frozen=True)
class RoleOptions:
    """The columns that describe the rows, and are not features."""

    event: Annotated[
        str | None,
        Option(metavar="COLUMN", help="For survival: 1 for an event at the --target time, else 0."),
    ] = None
    event_value: Annotated[
        list[str] | None,
        Option(metavar="VALUE", help="The value of --event that means the event. Repeatable."),
    ] = None
    weight: Weight = None
    groups: Groups = None


@dataclasses.dataclass(frozen=True)
class ProblemOptions:
    """The options that define the problem: the task, the loss, constraints and a law's form."""

    task: Task = "auto"
    loss: Annotated[
        str | None,
        Option(
            metavar="NAME", help="auto, squared_error, poisson, gamma, tweedie, huber or quantile."
        ),
    ] = None
    power: Annotated[
        float | None, Option(metavar="P", help="The Tweedie power, from 1 to 2. Default: 1.5.")
    ] = None
    quantile: Annotated[
        float | None, Option(metavar="Q", help="The quantile for --loss quantile. Default: 0.5.")
    ] = None
    exposure: Annotated[
        str | None, Option(metavar="COLUMN", help="Predictions are proportional to this.")
    ] = None
    balanced: Annotated[
        bool, Option("--balanced", help="Give every class the same total weight.")
    ] = False
    increasing: Annotated[
        list[str] | None,
        Option(metavar="COLUMNS", help="The prediction never falls as these rise. Repeatable."),
    ] = None
    decreasing: Annotated[
        list[str] | None,
        Option(metavar="COLUMNS", help="The prediction never rises as these rise. Repeatable."),
    ] = None
    fixed_feature: Annotated[
        list[str] | None,
        Option(
            "--fixed-feature",
            "--fixed",
            metavar="FORMULA",
            help="A term that must stay. Repeatable. With --max-iter 0, there are no others.",
        ),
    ] = None
    form: Annotated[
        str | None,
        Option(metavar="EQUATION", help="For --method law: your equation, such as A*exp(-k*t)."),
    ] = None
    bounds: Annotated[
        list[str] | None,
        Option(
            "--bounds",
            "--bound",
            metavar="NAME=LOW:HIGH",
            help="Limits on a constant of --form, such as k=0: or n=1:4. Repeatable.",
        ),
    ] = None
    by: Annotated[
        str | None,
        Option(metavar="COLUMN", help="For --method law: batches, whose constants may differ."),
    ] = None
    error: Annotated[
        str | None,
        Option(metavar="COLUMN", help="For --method law: each target's standard deviation."),
    ] = None
    unit: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=UNIT", help="For --method law: a unit, like mass=kg. Repeatable."),
    ] = None


@dataclasses.dataclass(frozen=True)
class SearchOptions:
    """The parameters that every estimator has."""

    method: Annotated[str, Option(metavar="NAME", help="See `evofeatures methods`.")] = "auto"
    param: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="A setting of the method. Repeatable.")
    ] = None
    population_size: Annotated[
        int | None, Option(metavar="N", help="Candidates in each iteration.")
    ] = None
    max_iter: Annotated[int | None, Option(metavar="N", help="The most iterations.")] = None
    max_time: Annotated[
        float | None, Option(metavar="SECONDS", help="Stop by then, with the best so far.")
    ] = None
    seed: Seed = 0
    jobs: Jobs = -1
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no progress bar.")] = False

    def params(self) -> dict[str, Any]:
        """Keyword arguments for an estimator."""
        return {
            "method": self.method,
            "method_params": dict(map(_key_and_value, self.param)) if self.param else None,
            "population_size": self.population_size,
            "max_iter": self.max_iter,
            "max_time": self.max_time,
            "random_state": self.seed,
            "n_jobs": self.jobs,
            "verbose": 0 if self.quiet else None,
        }


@dataclasses.dataclass(frozen=True)
class CheckpointOptions:
    """The options that let a long search continue after its process has ended."""

    checkpoint: Annotated[
        Path | None, Option(metavar="FILE", help="Keep the search's progress in this file.")
    ] = None
    resume: Annotated[
        bool, Option("--resume", help="Continue from the checkpoint, if it exists.")
    ] = False


@dataclasses.dataclass(frozen=True)
class FileOptions:
    """Overrides what is inferred about how a file is written."""

    sep: Annotated[str | None, Option(metavar="CHAR", help="The separator, or 'tab'.")] = None
    decimal: Annotated[str | None, Option(metavar="CHAR", help="The decimal mark: . or ,")] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The text encoding, such as cp1251.")
    ] = None
    header_row: Annotated[
        int | None, Option(metavar="N", help="The row of column names, from 1; 0 for none.")
    ] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet.")] = None
    date_order: Annotated[
        str | None, Option(metavar="ORDER", help="dmy, mdy or ymd, for dates like 03/04/20.")
    ] = None
    first_year: Annotated[
        int | None, Option(metavar="YEAR", help="The earliest year that two digits can mean.")
    ] = None
    missing: Annotated[
        list[str] | None, Option(metavar="TEXT", help="A value that means missing. Repeatable.")
    ] = None
    transpose: Annotated[
        bool, Option("--transpose", help="Features are rows, and samples are columns.")
    ] = False


@dataclasses.dataclass(frozen=True)
class TableOptions(FileOptions):
    """The layout of a training table, and what to do with its columns."""

    labels: Annotated[
        str | None, Option(metavar="FILE", help="A table with the target, joined by sample name.")
    ] = None
    categorical: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Treat as categories. Repeatable.")
    ] = None
    ordered: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=LOW,MID,HIGH", help="A category with an order. Repeatable."),
    ] = None
    numeric: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="These must hold numbers. Repeatable.")
    ] = None
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Leave these columns out. Repeatable.")
    ] = None


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a dataclass parameter as an option, and regroup them on a call."""
    signature = inspect.signature(command)
    groups: dict[str, Any] = {
        name: parameter.annotation
        for name, parameter in signature.parameters.items()
        if dataclasses.is_dataclass(parameter.annotation)
    }
    flat = [parameter for name, parameter in signature.parameters.items() if name not in groups]
    for group in groups.values():
        flat += inspect.signature(group).parameters.values()

    @functools.wraps(command)
    def regroup(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{f.name: values.pop(f.name) for f in dataclasses.fields(group)})
        command(**values)

    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    regroup.__signature__ = signature.replace(parameters=flat)  # type: ignore[attr-defined]
    regroup.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return regroup


def refuse_given(reason: str, *groups: Any) -> None:
    """Raise ValueError for the first option of `groups` that is not at its default."""
    for group in groups:
        for field in dataclasses.fields(group):
            if getattr(group, field.name) != field.default:
                raise ValueError(f"--{field.name.replace('_', '-')} {reason}.")


def _key_and_value(text: str) -> tuple[str, Any]:
    """Parse --param KEY=VALUE. The value is read as JSON if it can be, and otherwise as text."""
    key, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"--param takes KEY=VALUE; got {text!r}.")
    try:
        return key, json.loads({"True": "true", "False": "false", "None": "null"}.get(value, value))
    except ValueError:
        return key, value
