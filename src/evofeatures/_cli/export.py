"""`evofeatures export`."""

from typing import Annotated, Any

from typer import Option

from evofeatures._cli.explain import ReasonCount, Towards
from evofeatures._cli.options import Keep, ModelFile, Output
from evofeatures._cli.output import emit, note

_FORMATS = ("sql", "python", "sympy", "latex", "table", "points")


def export(
    model_file: ModelFile,
    to: Annotated[
        str, Option(metavar="FORMAT", help="sql, python, sympy, latex, table or points.")
    ],
    output: Output = None,
    table: Annotated[str, Option(metavar="NAME", help="The table that the SQL reads.")] = "data",
    dialect: Annotated[
        str, Option(metavar="NAME", help="duckdb, sqlite or postgresql.")
    ] = "duckdb",
    keep: Keep = None,
    reasons: ReasonCount = 0,
    towards: Towards = None,
    points: Annotated[
        float | None, Option(metavar="SCORE", help="The score at the --odds. Default: 600.")
    ] = None,
    odds: Annotated[
        float | None, Option(metavar="N", help="The odds of --good at --points. Default: 50.")
    ] = None,
    doubling: Annotated[
        float | None, Option(metavar="N", help="The points that double the odds. Default: 20.")
    ] = None,
    good: Annotated[
        str | None, Option(metavar="CLASS", help="The class of high scores. Default: the commoner.")
    ] = None,
) -> None:
    """Write a model as SQL, Python, SymPy or LaTeX, or as a CSV table of effects or of points."""
    from evofeatures import load
    from evofeatures._cli.training import check_output
    from evofeatures._core.settings import unknown_name

    if to not in _FORMATS:
        raise unknown_name("format", to, _FORMATS)
    of_sql = _given(keep=keep or None, reasons=reasons or None, towards=towards)
    of_points = _given(points=points, odds=odds, doubling=doubling, good=good)
    for own, given in (("sql", of_sql), ("points", of_points)):
        if given and to != own:
            raise ValueError(f"--{next(iter(given))} is for --to {own}.")
    check_output(output, model_file)
    model = load(model_file)
    if not hasattr(model, "to_sql"):
        raise ValueError(f"{model_file} holds a {type(model).__name__}, which has no formula.")
    if to in ("table", "points"):
        model = model._locked() if hasattr(model, "_locked") else model
    if to == "sql":
        text = model.to_sql(table, dialect, **of_sql)
    elif to == "table":
        text = _effect_table(model)
    elif to == "points":
        text = _points(model, of_points)
    elif to == "sympy":
        from evofeatures._export.sympy import sympy_text

        text = sympy_text(model.to_sympy())
    else:
        text = model.to_python() if to == "python" else model.to_latex()
    emit(text.rstrip("\n") + "\n", output)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _effect_table(model: Any) -> str:
    from evofeatures._effects.table import CONDITIONAL, NO_RECORD
    from evofeatures._tables.write import csv_text

    if not hasattr(model, "effect_table"):
        raise ValueError(f"A {type(model).__name__} predicts nothing, so it has no effects.")
    note(CONDITIONAL if model._record else NO_RECORD)
    return csv_text(model.effect_table())


def _points(model: Any, scale: dict[str, Any]) -> str:
    """The scorecard as CSV, followed by rows that convert a total to its probability."""
    import pandas as pd

    from evofeatures._tables.write import csv_text

    if not hasattr(model, "scorecard"):
        raise ValueError(f"A scorecard needs two classes, and this is an {type(model).__name__}.")
    card = model.scorecard(**scale)
    note(f"{card.legend} The probability is that of {card.bad!r}.")
    totals = card.probabilities.rename(columns={"score": "points"}).assign(term="(total)")
    return csv_text(pd.concat([card.table, totals], ignore_index=True))
