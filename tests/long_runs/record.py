"""Writes each method's missing checkpoint of this version: `python -m tests.long_runs.record`."""

import math
from pathlib import Path
from unittest import mock

from evofeatures._search import checkpoint
from tests.long_runs.subjects import METHODS, fit_with_checkpoint


def record(key, path):
    """From the middle of a run."""
    write = mock.Mock()
    eager = {"_LEAST_INTERVAL": 0.0, "_MOST_OVERHEAD": math.inf, "write_atomically": write}
    with mock.patch.multiple(checkpoint, **eager):
        fit_with_checkpoint(key, path)
    path.write_bytes(write.call_args_list[(write.call_count - 1) // 2].args[1])


if __name__ == "__main__":
    folder = Path(__file__).with_name("fixtures") / f"v{checkpoint.VERSION}"
    folder.mkdir(exist_ok=True)
    for key in METHODS:
        if not (path := folder / f"{key}.ckpt").exists():
            record(key, path)
