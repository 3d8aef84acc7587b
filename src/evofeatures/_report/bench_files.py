"""A benchmark's results as Markdown, CSV files and pictures."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from evofeatures._core.files import write_atomically
from evofeatures._evaluation import statistics
from evofeatures._report import bench_plots
from evofeatures._report.figures import off_screen
from evofeatures._tables.write import csv_text

_DETAILS = ["selected", "history", "pareto_front"]


def markdown_table(table: pd.DataFrame) -> str:
    """A GitHub table with the index as its first column."""
    lines = [[table.index.name or "", *table.columns], *table.itertuples()]
    cells = [[_cell(value) for value in line] for line in lines]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in cells)


def to_markdown(
    results: pd.DataFrame, metric: str | None = None, floor: float | None = None
) -> str:
    """The summary, the win/tie/loss table and the causes of failed runs."""
    metric = statistics.choose_metric(results, metric)
    sections = {f"Summary of {metric}": statistics.summary(results, metric, floor)}
    if len(tallies := statistics.win_tie_loss(results, metric)) > 1:
        test = statistics.TESTS[statistics.choose_test(results, metric)]
        sections[f"Win/tie/loss of the row against the column ({test}, 0.05)"] = tallies
    if len(failed := results.dropna(subset="error")):
        causes = failed.groupby(["method", "dataset", "error"]).size().rename("runs")
        sections["Failed runs"] = causes.reset_index(["dataset", "error"])
    return "\n".join(f"## {title}\n\n{markdown_table(t)}\n" for title, t in sections.items())


def write_report(
    results: pd.DataFrame,
    folder: str | os.PathLike[str],
    metric: str | None = None,
    floor: float | None = None,
    plots: bool = True,
) -> None:
    """Write report.md, a CSV file per table and, with `plots`, a PNG per plot into `folder`."""
    metric = statistics.choose_metric(results, metric)
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    tables = {
        "runs": results.drop(columns=_DETAILS, errors="ignore").set_index("dataset"),
        "medians": statistics.medians(results, metric),
        "summary": statistics.summary(results, metric, floor),
        "win_tie_loss": statistics.win_tie_loss(results, metric).rename_axis("method"),
        "significance": statistics.significance(results, metric).rename_axis("method"),
    }
    for name, table in tables.items():
        write_atomically(folder / f"{name}.csv", csv_text(table.reset_index()))
    text = to_markdown(results, metric, floor)
    for name, ax in _plots(results, metric, floor) if plots else ():
        ax.figure.savefig(folder / f"{name}.png", dpi=110)
        text += f"\n![{name}]({name}.png)\n"
    write_atomically(folder / "report.md", text)


def _plots(results: pd.DataFrame, metric: str, floor: float | None) -> Iterator[tuple[str, Any]]:
    size = (6.0, 4.0)
    for cost in ("model_size", "n_selected", "cpu_seconds"):
        if cost in results:
            yield cost, bench_plots.trade_off(results, cost, metric, floor, off_screen(size))
    for column in bench_plots.history_columns(results):
        if column != "iteration":
            name = re.sub(r"\W", "_", f"curve_{column}")
            yield name, bench_plots.curves(results, column, off_screen(size))
    if (n_methods := results["method"].nunique()) > 1:
        side = 3.6 + 0.15 * n_methods
        yield "significance", bench_plots.significance(results, metric, ax=off_screen((side, side)))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:.0f}" if 1e3 <= value < 1e9 else f"{value:.4g}"
    return re.sub(r"([|<*`\\])", r"\\\1", " ".join(str(value).split()))
