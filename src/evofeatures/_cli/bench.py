"""`evofeatures bench`: compare methods over many tables and seeds."""

import dataclasses
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from evofeatures._cli.options import Json, Target, grouped
from evofeatures._cli.output import emit, note, print_json
from evofeatures._core.extras import install_advice

Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
]


@dataclasses.dataclass(frozen=True)
class Runs:
    """How to run a benchmark. Each field is the argument of that name of `bench.run`."""

    protocol: Annotated[
        str, Option(metavar="NAME", help="srbench, 80:20, a number of folds, or a JSON of splits.")
    ] = "srbench"
    store: Annotated[
        Path, Option(metavar="FOLDER", help="Keeps each run; a rerun does only what is missing.")
    ] = Path("bench-results")
    target: Target = "target"
    downstream: Annotated[
        str | None, Option(metavar="LEARNER", help="The learner that scores a transformer.")
    ] = None
    fill_missing: Annotated[
        float | None, Option(metavar="NUMBER", help="Put this in every empty numeric cell.")
    ] = None
    curves: Annotated[bool, Option("--curves", help="Record test scores along each search.")] = (
        False
    )
    score_front: Annotated[
        bool, Option("--score-front", help="Score each row of the Pareto front on the test rows.")
    ] = False
    retry_failed: Annotated[
        bool, Option("--retry-failed", help="Repeat stored runs that failed.")
    ] = False
    n_jobs: Annotated[
        int, Option("--jobs", "-j", metavar="N", help="Worker processes; -1 is every core.")
    ] = -1
    scheduler: Scheduler = None


@grouped
def bench(
    data: Annotated[list[str], Argument(help="Folders of tables, files, or NAME=FILE.")],
    method: Annotated[
        list[str],
        Option(
            "--method",
            "-m",
            metavar="METHOD",
            help="[LABEL=]NAME[(key=value, ...)]: one of our methods or any estimator. Repeatable.",
        ),
    ],
    runs: Runs,
    seeds: Annotated[
        str, Option(metavar="SEEDS", help="How many, or which: 860,5390 or 7-7 or 0-29.")
    ] = "10",
    published: Annotated[
        Path | None, Option(metavar="CSV", help="Rank among these published results.")
    ] = None,
    metric: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Default: r2_test or accuracy_test. hypervolume_ratio compares Pareto fronts, by "
            "their own scores or, with --score-front, their test scores.",
        ),
    ] = None,
    floor: Annotated[
        float | None, Option(metavar="NUMBER", help="Raise lower medians to this in the mean.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FOLDER", help="Write the report here.")
    ] = None,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Print no line per run.")] = False,
    as_json: Json = False,
) -> None:
    """Compare methods over many tables and seeds."""
    from evofeatures._evaluation import benchmark, hypervolume, statistics
    from evofeatures._report import bench_files

    if published is not None and not published.is_file():
        raise ValueError(f"There is no file of published results {str(published)!r}.")
    results = benchmark.run(
        _sources(data), method, seeds=_seeds(seeds), verbose=not quiet, **vars(runs)
    )
    if metric == hypervolume.RATIO:
        score = statistics.choose_metric(results, None) if runs.score_front else "score"
        results = hypervolume.add_hypervolume_ratio(results, score)
    if published is not None:
        results = statistics.add_published(results, published)
    if as_json:
        table = statistics.summary(results, metric, floor)
        tallies = statistics.win_tie_loss(results, metric)
        print_json({"summary": table.to_dict("index"), "win_tie_loss": tallies.to_dict("index")})
    else:
        emit(bench_files.to_markdown(results, metric, floor))
    if output is not None:
        if not (plots := find_spec("matplotlib") is not None):
            note(f"No plots: {install_advice('plots')}")
        bench_files.write_report(results, output, metric, floor, plots)


def _sources(data: list[str]) -> dict[str, Any]:
    """Each data set's file by its name, from folders, files and NAME=FILE."""
    from evofeatures._evaluation.datasets import find_datasets

    renamed = [place for place in data if "=" in place and not Path(place).exists()]
    plain = [place for place in data if place not in renamed]
    sources = find_datasets(plain) if plain else {}
    return sources | dict(place.split("=", 1) for place in renamed)


def _seeds(text: str) -> int | list[int]:
    """Parse --seeds: a count, or a list of seeds and ranges."""
    if text.isdecimal():
        return int(text)
    spans = [re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", part) for part in text.strip(",").split(",")]
    if not all(spans):
        raise ValueError(f"--seeds takes a count, or a list such as 1,5,10-19; got {text!r}.")
    return [seed for s in spans if s for seed in range(int(s[1]), int(s[2] or s[1]) + 1)]
