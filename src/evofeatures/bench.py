"""Compare methods over many data sets and seeds. See docs/benchmarking.md."""

from evofeatures._evaluation.benchmark import run
from evofeatures._evaluation.hypervolume import add_hypervolume_ratio
from evofeatures._evaluation.statistics import (
    add_published,
    compare,
    medians,
    significance,
    summary,
    win_tie_loss,
)
from evofeatures._evaluation.store import load
from evofeatures._report.bench_files import write_report

__all__ = [
    "add_hypervolume_ratio",
    "add_published",
    "compare",
    "load",
    "medians",
    "run",
    "significance",
    "summary",
    "win_tie_loss",
    "write_report",
]
