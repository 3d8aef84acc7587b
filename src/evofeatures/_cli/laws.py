"""Reads the options of `--method law`. Import it inside the command: it is heavy."""

from collections.abc import Sequence
from typing import Any

from evofeatures._cli.options import ProblemOptions
from evofeatures._tables.names import find_column


def law_params(
    problem: ProblemOptions, method: str, columns: list[str], target: str
) -> dict[str, Any]:
    """The `method_params` that the options give."""
    for flag in ("form", "bounds", "by", "error", "unit"):
        if getattr(problem, flag) and method != "law":
            raise ValueError(f"--{flag} is for --method law.")
    given = {
        "form": problem.form,
        "bounds": dict(map(_bounds, problem.bounds or ())) or None,
        "by": problem.by and find_column(problem.by, columns),
    }
    units = _units(problem.unit or (), columns, target)
    return {name: value for name, value in given.items() if value is not None} | units


def _bounds(flag: str) -> tuple[str, tuple[float | None, float | None]]:
    name, _, ends = flag.partition("=")
    try:
        low, high = (float(end) if end.strip() else None for end in ends.split(":"))
    except ValueError:
        raise ValueError(
            f"--bounds takes NAME=LOW:HIGH, such as n=1:4, or k=0: for one end; got {flag!r}."
        ) from None
    return name.strip(), (low, high)


def _units(flags: Sequence[str], columns: list[str], target: str) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for flag in flags:
        name, equals, unit = flag.rpartition("=")
        if not equals:
            raise ValueError(f"--unit takes COLUMN=UNIT, such as mass=kg; got {flag!r}.")
        if (column := find_column(name, [*columns, target])) == target:
            settings["target_unit"] = unit
        else:
            settings.setdefault("units", {})[column] = unit
    return settings
