"""Commands on files that version 0.3 reads in a new way, which any release can run.

`python tests/long_runs/reread.py FOLDER`, under an earlier release, writes their checkpoints.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from evofeatures._cli.main import main

ROW = np.arange(120)
FIT, SELECT = "fit --max-iter 2", "select --max-iter 2"
CASES = {
    "tokyo": FIT,
    "paris": FIT,
    "london": FIT,
    "paris-selector": SELECT,
    "spellings": FIT,
    "spellings-tree": f"{FIT} --method single-tree",
    "spellings-selector": SELECT,
    "spellings-swarm": f"{SELECT} --method pso",
    "marks": f"{FIT} --weight w --groups g",
    "marks-selector": f"{SELECT} --weight w --groups g",
}


def table(case):
    """Times with offsets, in spring; classes in two spellings; or classes with ? among them."""
    kind = case.partition("-")[0]
    a, b, c = ((((ROW + k) ** 2 * 7919 + ROW * k * 104_729) % 1009) / 256 + 1 for k in (1, 2, 3))
    frame, y = pd.DataFrame({"a": a, "b": b, "c": c}), (a * b / c * 256).round() / 256
    if kind == "spellings":
        return frame.assign(y=np.where(y > 3, np.where(ROW % 7, "Yes", "yes"), "No"))
    if kind == "marks":
        labels = np.where(ROW % 11, np.where(y > 3, "Yes", "No"), "?")
        return frame.assign(w=ROW % 5, g=ROW // 3, y=labels)
    hours = {"tokyo": 9 + 0 * ROW, "paris": 1 + (ROW > 50), "london": 1 * (ROW > 50)}[kind]
    clocks = pd.Timestamp("2020-03-01") + pd.to_timedelta(ROW * 13, "h")
    seen = pd.Series([f"{clock}+{own:02}:00" for clock, own in zip(clocks, hours, strict=True)])
    return frame.assign(seen=seen.mask(ROW == 9), y=y)


def run(case, frame, folder, checkpoint):
    """The exit status of the case's command on `frame`."""
    frame.to_csv(path := folder / "table.csv", index=False)
    files = [path, "--checkpoint", checkpoint, "--resume", "-o", folder / "model.json"]
    try:
        main([*CASES[case].split(), "--target", "y", *map(str, files)])
    except SystemExit as stop:
        return stop.code


if __name__ == "__main__":
    for name in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            assert not run(name, table(name), Path(scratch), Path(sys.argv[1]) / f"{name}.ckpt")
