"""Tells the user why the first run is slow."""

from contextlib import AbstractContextManager
from typing import Any

from numba.core import event

from evofeatures._cli.output import note


class _Notice(event.Listener):
    shown = False

    def on_start(self, _: Any) -> None:
        if not _Notice.shown:
            _Notice.shown = True
            note("Compiling kernels for this machine. Later runs reuse them and start at once.")

    def on_end(self, _: Any) -> None:
        pass


def compile_notice() -> AbstractContextManager[Any]:
    """Within this block, print one notice if a kernel is not in the cache."""
    return event.install_listener("numba:compile", _Notice())
