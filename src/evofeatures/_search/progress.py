"""A progress bar on stderr that appears only when a fit turns out to be long."""

import time
from typing import Any, Self

_QUIET_SECONDS = 2.0


class Progress:
    """A progress bar. `verbose` 0 hides it, 1 shows it, None shows it on long interactive fits."""

    def __init__(self, label: str = "", total: int = 0, verbose: int | None = 0) -> None:
        self._label, self._total, self._verbose = label, total, verbose
        self._done = 0
        self._due = time.perf_counter() + (0.0 if verbose else _QUIET_SECONDS)
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def advance(self) -> None:
        self._done += 1
        if self._bar is None and self._verbose != 0 and time.perf_counter() >= self._due:
            self._open()
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=self._done)

    def _open(self) -> None:
        import rich.console
        import rich.progress

        console = rich.console.Console(stderr=True)
        if not (self._verbose or console.is_terminal or console.is_jupyter):
            self._verbose = 0
            return
        self._bar = rich.progress.Progress(
            console=console,
            transient=not self._verbose,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._bar.add_task(self._label, total=self._total)
        self._bar.start()
