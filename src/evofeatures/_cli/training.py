"""The steps that every training command shares. Import it inside the command: it is heavy."""

import contextlib
import dataclasses
import os
from pathlib import Path
from typing import Any

import pandas as pd

from evofeatures._cli.compiling import compile_notice
from evofeatures._cli.options import Reading, Resuming
from evofeatures._cli.output import note
from evofeatures._core.files import check_writable
from evofeatures._search.checkpoint import Checkpoint
from evofeatures._tables.read import read_training_table


def load_training(table: str, target: str, reading: Reading) -> tuple[pd.DataFrame, pd.Series]:
    """X and y from a file. Use `_tables.names.find_column` for any other column a flag names."""
    return read_training_table(table, target, **dataclasses.asdict(reading))


def implied_task(task: str, method: str) -> str:
    """The task asked for, or else the only one that `method` does."""
    from evofeatures import list_methods

    tasks = {each for info in list_methods() if info.name == method for each in info.tasks}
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
    model: Any, X: Any, y: Any, output: Path | None, resuming: Resuming, **fit_params: Any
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
    note(f"Saved {output}." if output else "The model was not saved: pass -o FILE to keep it.")


def _checkpoint(resuming: Resuming, output: Path | None) -> Checkpoint | None:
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
