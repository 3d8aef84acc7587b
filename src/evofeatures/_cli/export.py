"""`evofeatures export`."""

from typing import Annotated

from typer import Option

from evofeatures._cli.options import Keep, ModelFile, Output
from evofeatures._cli.output import emit

_FORMATS = ("sql", "python", "sympy", "latex")


def export(
    model_file: ModelFile,
    to: Annotated[str, Option(metavar="FORMAT", help="sql, python, sympy or latex.")],
    output: Output = None,
    table: Annotated[str, Option(metavar="NAME", help="The table that the SQL reads.")] = "data",
    dialect: Annotated[
        str, Option(metavar="NAME", help="duckdb, sqlite or postgresql.")
    ] = "duckdb",
    keep: Keep = None,
) -> None:
    """Write a model's formula as SQL, Python, SymPy or LaTeX."""
    from evofeatures import load
    from evofeatures._cli.training import check_output
    from evofeatures._core.settings import unknown_name

    if to not in _FORMATS:
        raise unknown_name("format", to, _FORMATS)
    if keep and to != "sql":
        raise ValueError("--keep is for --to sql.")
    check_output(output, model_file)
    model = load(model_file)
    if not hasattr(model, "to_sql"):
        raise ValueError(f"{model_file} holds a {type(model).__name__}, which has no formula.")
    if to == "sql":
        text = model.to_sql(table, dialect, keep=keep or ())
    elif to == "sympy":
        from evofeatures._export.sympy import sympy_text

        text = sympy_text(model.to_sympy())
    else:
        text = model.to_python() if to == "python" else model.to_latex()
    emit(text.rstrip("\n") + "\n", output)
