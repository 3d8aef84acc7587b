"""The steps that every training command shares. Import it inside the command: it is heavy."""

import contextlib
import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evofeatures._cli.compiling import compile_notice
from evofeatures._cli.options import CheckpointOptions, RoleOptions, TableOptions
from evofeatures._cli.output import note
from evofeatures._core.files import check_writable
from evofeatures._search.checkpoint import Checkpoint
from evofeatures._tables import cells
from evofeatures._tables.encoding import Encoding
from evofeatures._tables.leaks import describe_leaks, find_leaks
from evofeatures._tables.names import find_column
from evofeatures._tables.read import read_training_table
from evofeatures._tables.survival import survival_target
from evofeatures._tables.target import read_target


class TrainingRows(NamedTuple):
    """A table from a file, split into features, target and the columns that describe rows."""

    X: pd.DataFrame
    y: Any  # A column; for survival, a frame of time and event.
    target_name: str
    sample_weight: np.ndarray | None
    groups: pd.Series | None
    y_error: np.ndarray | None = None

    @property
    def fit_params(self) -> dict[str, Any]:
        given = {
            "sample_weight": self.sample_weight,
            "groups": self.groups,
            "y_error": self.y_error,
        }
        return {name: values for name, values in given.items() if values is not None}


def load_rows(
    table: str,
    target: str,
    reading: TableOptions,
    roles: RoleOptions,
    also: Iterable[str | None] = (),
    fitted: Encoding | None = None,
    error: str | None = None,
) -> TrainingRows:
    """Read a table, and take out its target, event, weights, groups and error bars.

    The columns of `roles` and `error` leave X, unless a `fitted` model reads them. Those of `also`
    stay. Any of them can come from the labels file.
    """
    named = (roles.event, roles.weight, roles.groups, error)
    X, y = read_training_table(
        table, target, also=[*named, *also], fitted=fitted, **dataclasses.asdict(reading)
    )
    event, weight, groups, errors = columns = [
        None if name is None else X[find_column(name, X.columns)] for name in named
    ]
    taken = {column.name for column in columns if column is not None}
    X = X.drop(columns=list(taken - set(fitted.names if fitted else ()))) if taken else X
    if X.shape[1] == 0:
        raise ValueError("The table has no column left to predict from.")
    name = str(y.name)
    if event is not None:
        y = survival_target(y, event, roles.event_value)
    elif roles.event_value:
        raise ValueError("--event-value needs --event COLUMN.")
    y_error = None if errors is None else cells.as_numbers(errors, " An error must be a number.")
    return TrainingRows(X, y, name, None if weight is None else _weights(weight), groups, y_error)


def _weights(column: pd.Series) -> np.ndarray:
    weights = cells.as_numbers(column, " A weight must be a number.")
    if not (is_valid := weights >= 0).all():
        raise ValueError(
            f"The weight {column.name!r} must be 0 or more, but it is negative or missing in "
            f"{np.count_nonzero(~is_valid):,} of {len(weights):,} rows."
        )
    return weights


def named_in(flags: Iterable[str] | None) -> list[str]:
    """Every column that these flags may name: each is one name, or several with commas."""
    return [name for flag in flags or () for name in (flag, *map(str.strip, flag.split(",")))]


def implied_task(task: str, method: str, is_constructing: bool = False) -> str:
    """The task asked for, or else the only one that `method` does in this role."""
    from evofeatures import list_methods

    named = [info for info in list_methods() if info.name == method]
    in_role = [own for own in named if (own.estimator == "FeatureConstructor") == is_constructing]
    tasks = {each for info in in_role or named for each in info.tasks}
    return tasks.pop() if task == "auto" and len(tasks) == 1 else task


def check_output(output: Path | None, *inputs: str | Path | None) -> None:
    """Refuse, before any long work, an output that cannot be written or that is an input."""
    if output is None:
        return
    check_writable(output)
    for path in filter(None, inputs):
        with contextlib.suppress(OSError):
            if output.is_file() and os.path.samefile(output, path):
                raise ValueError(f"{output} is an input of this command; choose another output.")


def fit_and_save(
    model: Any, X: Any, y: Any, output: Path | None, resuming: CheckpointOptions, **fit_params: Any
) -> None:
    """Fit, say what was left out, and save. After Ctrl-C, the best model so far is saved."""
    from evofeatures._estimators.storage import save

    check_output(output)
    model._checkpoint = _checkpoint(resuming, output)
    with compile_notice():
        model.fit(X, y, **fit_params)
    if output:
        save(model, output)
    ignored = [
        f"{name} ({reason})" for name, reason in getattr(model, "ignored_features_", {}).items()
    ]
    if ignored:
        more = f" and {len(ignored) - 8:,} more" if len(ignored) > 8 else ""
        note(f"Left out: {', '.join(ignored[:8])}{more}.")
    if isinstance(X, pd.DataFrame) and model.method != "law":
        _note_leaks(model, X, y)
    note(f"Saved {output}." if output else "The model was not saved: pass -o FILE to keep it.")


def _note_leaks(model: Any, X: pd.DataFrame, y: Any) -> None:
    """Warn of columns that alone explain nearly all of the target."""
    target = read_target(y, "classification" if hasattr(model, "classes_") else "auto")
    unused = [*getattr(model, "ignored_features_", ()), getattr(model, "exposure", None)]
    leaks = find_leaks(X.iloc[target.rows], target) if X.shape[1] > 1 else {}
    if leaks := {name: share for name, share in leaks.items() if name not in unused}:
        note(describe_leaks(leaks))


def _checkpoint(resuming: CheckpointOptions, output: Path | None) -> Checkpoint | None:
    path = resuming.checkpoint
    if path is None:
        if resuming.resume:
            raise ValueError("--resume needs --checkpoint FILE.")
        return None
    if output and output.resolve() == path.resolve():
        raise ValueError("--checkpoint and --output must be different files.")
    if resuming.resume and not path.exists():
        note(f"There is no checkpoint {path} yet: starting from the beginning.")
    return Checkpoint(path, resuming.resume)
