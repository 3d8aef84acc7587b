"""`evofeatures inspect`."""

from typing import Annotated, Any

from typer import Option

from evofeatures._cli.options import Json, TableFile, TableOptions, Task, grouped
from evofeatures._cli.output import print_columns, print_json

_MOST_SHOWN = 60
_MOST_DOUBTS = 20
_HARMLESS = ("copies", "near copy")  # The default methods deal with these themselves.


@grouped
def inspect(
    table: TableFile,
    *,
    target: Annotated[
        str | None, Option("--target", "-t", metavar="COLUMN", help="The column to predict.")
    ] = None,
    task: Task = "auto",
    as_json: Json = False,
    reading: TableOptions,
) -> None:
    """Show how a table is read: each column's role, the task, doubtful cells and leaks."""
    import dataclasses

    from evofeatures._tables.profile import profile_table
    from evofeatures._tables.read import read_table, read_training_table

    options = dataclasses.asdict(reading)
    if target is not None:
        profile = profile_table(*read_training_table(table, target, **options), task)
    elif options.pop("labels"):
        raise ValueError("--labels needs --target, the column to take from that file.")
    else:
        profile = profile_table(read_table(table, **options))
    if as_json:
        print_json(profile)
    else:
        _print_profile(profile)


def _print_profile(profile: Any) -> None:
    columns = profile.columns
    besides = " besides the target" if profile.target else ""
    plural = "s" * (len(columns) != 1)
    print(f"{profile.rows:,} rows, {len(columns):,} column{plural}{besides}")
    if target := profile.target:
        classes = f", {len(target.classes)} classes" if target.classes else ""
        print(f"Target {target.name!r}: {target.task}{classes}")
        if target.missing:
            print(f"{target.missing:,} rows have no target and are left out")
    # In a wide table, plain numbers are the last to be shown.
    shown = sorted(columns, key=lambda c: c.role == "number" and len(columns) > _MOST_SHOWN)
    rows = [(c.name, c.role, c.missing, c.detail) for c in shown[:_MOST_SHOWN]]
    print()
    print_columns(("column", "role", "missing", "detail"), rows)
    if len(columns) > _MOST_SHOWN:
        print(f"... and {len(columns) - _MOST_SHOWN:,} more; --json lists them all")
    for doubt in profile.doubts[:_MOST_DOUBTS]:
        print(f"\n{'Note' if doubt.kind in _HARMLESS else 'Warning'}: {doubt.message}")
    if len(profile.doubts) > _MOST_DOUBTS:
        print(f"\n{len(profile.doubts) - _MOST_DOUBTS:,} more doubts; --json lists them.")
    for name, share in list(profile.leaks.items())[:10]:
        print(
            f"\nWarning: {name!r} may leak the target: alone, it explains {share:.1%} of it. "
            "If it is not known when predicting, leave it out with --ignore."
        )
    if len(profile.leaks) > 10:
        print(f"\n{len(profile.leaks) - 10:,} more columns may leak the target; --json lists them.")
