"""Repeats the experiments of the GSMX paper, and prints our results beside the published ones.

    python benchmarks/gsmx/reproduce.py DATA ranking|macro|micro|repeats|rates|curves

DATA/regression holds PMLB's regression sets as NAME.tsv.gz. DATA/published holds the published
results: srbench_medians.csv (dataset, algorithm, r2_test, model_size) and srbench_runs.csv (the
same with seed and r2_train). Runs are kept in --store and shared between the parts, so the script
can be stopped and started again.
"""

import argparse
import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import paper
from matplotlib import pyplot
from PIL import Image

from evofeatures import EvolutionaryRegressor, bench, plots
from evofeatures._report.bench_files import markdown_table

SRBENCH_SEEDS = [860, 5390, 6265, 11284, 11964, 15795, 21575, 22118, 23654, 29802]
# The authors' benchmark has a protected square root where the paper's Table 1 has abs.
AUTHORS_OPERATORS = ["add", "sub", "mul", "aq", "sin", "cos", "sqrt", "max", "min", "neg"]
SMALL_ROWS = 2000
SUBSET, CURVE_SETS = 20, 4


def method(name: str, **settings: object) -> EvolutionaryRegressor:
    """Settings that equal the defaults are dropped, so that the tables share those runs."""
    defaults = {"micro_crossover": "rix-all", "macro_rate": 0.2}
    changed = {key: value for key, value in settings.items() if value != defaults[key]}
    return EvolutionaryRegressor(name, method_params=changed or None)


MACRO = {name: method(name) for name in paper.TABLE_2}
MICRO = {
    label: method("mapmx-p" if "+" in label else "std-gp", micro_crossover=label.split("+")[-1])
    for label in paper.TABLE_4
}
RATES = {
    rate: method("mapmx-p", macro_rate=float(rate)) if float(rate) else method("std-gp")
    for rate in paper.TABLE_5
}


def evenly_spaced(files: list[Path], count: int) -> list[Path]:
    return [files[index] for index in np.linspace(0, len(files) - 1, count).round().astype(int)]


def shape(file: Path) -> tuple[int, int]:
    with gzip.open(file, "rt") as lines:
        n_columns = next(lines).count("\t")
        return sum(1 for _ in lines), n_columns


def show(title: str, table: pd.DataFrame) -> None:
    print(f"### {title}\n\n{markdown_table(table)}\n")


def beside_paper(results: pd.DataFrame, published: dict[str, str], metric: str) -> pd.DataFrame:
    ours, labels = bench.win_tie_loss(results, metric), list(published)
    table = pd.DataFrame("", labels[:-1], labels[1:])
    for row, label in enumerate(labels):
        for other, theirs in zip(labels[row + 1 :], published[label].split(), strict=True):
            table.loc[label, other] = f"{ours.loc[label, other]} ({theirs})"
    return table


def friedman_and_real(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    is_friedman = results["dataset"].str.contains("_fri_")
    return {"all": results, "Friedman": results[is_friedman], "real": results[~is_friedman]}


class Reproduction:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.files = sorted((options.data / "regression").glob("*.tsv.gz"))
        self.small = [file for file in self.files if shape(file)[0] < SMALL_ROWS]
        # The population is 30 per column, so the sets with the fewest columns are the quickest.
        self.subset = sorted(sorted(self.small, key=lambda file: shape(file)[1])[:SUBSET])

    def run(self, files: list[Path], methods: dict, **settings: object) -> pd.DataFrame:
        o = self.options
        where = {"store": o.store, "n_jobs": o.jobs, "scheduler": o.scheduler, "verbose": True}
        results = bench.run(files, methods, **where, **{"protocol": "80:20"} | settings)
        minutes, failed = results["cpu_seconds"].sum() / 60, results["error"].count()
        print(f"{len(files)} sets, {len(results)} runs, {failed} failed, {minutes:.1f} CPU min\n")
        return results

    def save(self, figure: pyplot.Figure, name: str) -> None:
        path = self.options.images / f"gsmx-{name}.png"
        figure.savefig(path, dpi=80)
        Image.open(path).quantize(256).save(path, optimize=True)  # A third of the size.

    def ranking(self) -> None:
        """Section 5.3 and Figures 7 and 8."""
        ours = {"ours": EvolutionaryRegressor("mapmx-p", operators=AUTHORS_OPERATORS)}
        large = [file for file in self.files if file not in self.small]
        parts = [(self.small, SRBENCH_SEEDS), (large, SRBENCH_SEEDS[: self.options.large_seeds])]
        runs = [self.run(files, ours, protocol="srbench", seeds=seeds) for files, seeds in parts]
        results = pd.concat(runs, ignore_index=True)
        self._against_the_authors_runs(runs[0])
        results = bench.add_published(results, self.options.data / "published/srbench_medians.csv")
        for name, part in friedman_and_real(results).items():
            table = bench.summary(part, floor=0)[["mean_rank", "mean", "normalised", "model_size"]]
            table["p against ours"] = bench.significance(part)["ours"]
            show(f"Section 5.3, {name}", table)
        figure, (left, right) = pyplot.subplots(1, 2, figsize=(11.5, 5.4), layout="constrained")
        leaders = results["method"].isin(bench.summary(results).index[:8])
        plots.trade_off(results[leaders], floor=0, ax=left)
        plots.significance(results, ax=right)
        self.save(figure, "ranking")

    def _against_the_authors_runs(self, results: pd.DataFrame) -> None:
        both = bench.add_published(results, self.options.data / "published/srbench_runs.csv")
        both = both[both["method"].isin(["ours", "MAPMX-GP"])]
        for metric in ("r2_test", "r2_train"):
            show(f"Seed by seed on the small sets, {metric}", bench.win_tie_loss(both, metric))
        first = sorted(set(friedman_and_real(results)["Friedman"]["dataset"]))[:12]
        show("The first 12 Friedman sets", bench.summary(both[both["dataset"].isin(first)]))

    def macro(self) -> None:
        """Tables 2 and 3, Figure 6 and the success rates."""
        results = self.run(self.small, MACRO)
        show("Table 2", beside_paper(results, paper.TABLE_2, "r2_test"))
        # The search's score is its best fitness, the leave-one-out error, as an R2.
        show("Table 3", beside_paper(results, paper.TABLE_3, "search_score"))
        for name, part in friedman_and_real(results).items():
            show(f"Macro-crossovers, {name}", bench.summary(part, floor=0))
        self._by_width(results, "mapmx-p", "std-gp")
        self._success_rates(results)

    def _success_rates(self, runs: pd.DataFrame) -> None:
        rates = ["macro_success", "micro_success"]
        for rate in rates:
            runs[rate] = [pd.Series(h[rate][91:], dtype=float).mean() for h in runs["history"]]
        for name, part in friedman_and_real(runs).items():
            means = part.groupby("method", sort=False)[rates].mean()
            show(f"Success rates in generations 91-100, {name}", means)

    def _by_width(self, results: pd.DataFrame, first: str, second: str) -> None:
        widths = {file.name.split(".")[0]: shape(file)[1] for file in self.small}
        sets = bench.compare(results, first, second).reset_index()
        kinds = np.where(sets["dataset"].str.contains("_fri_"), "Friedman", "real")
        bands = pd.cut(sets["dataset"].map(widths), [0, 5, 10, 25, 50, np.inf]).rename("columns")
        table = pd.crosstab([bands, kinds], sets["outcome"].map({1: "win", 0: "tie", -1: "loss"}))
        show(f"Figure 6: {first} against {second}", table.reset_index(1, names=["columns", "sets"]))

    def micro(self) -> None:
        """Table 4."""
        results = self.run(self.subset, MICRO)
        show("Table 4", beside_paper(results, paper.TABLE_4, "r2_test"))
        show("Micro-crossovers", bench.summary(results, floor=0))

    def repeats(self) -> None:
        """Crossing a pair once, m/2 times (section 3.1) or m times (section 4.3.2)."""
        names = ("rix", "rix-half", "rix-all")
        results = self.run(self.subset, {n: method("mapmx-p", micro_crossover=n) for n in names})
        show("Crossovers for a pair", bench.win_tie_loss(results))
        show("Crossovers for a pair", bench.summary(results, floor=0))

    def rates(self) -> None:
        """Table 5."""
        results = self.run(self.subset, RATES)
        show("Table 5", beside_paper(results, paper.TABLE_5, "r2_test"))
        show("Rates", bench.summary(results, floor=0))

    def curves(self) -> None:
        """Figures 5, 9 and 10."""
        results = self.run(evenly_spaced(self.subset, CURVE_SETS), MACRO, curves=True)
        figure, grid = pyplot.subplots(3, CURVE_SETS, figsize=(12, 7.5), layout="constrained")
        for (name, runs), panels in zip(results.groupby("dataset"), grid.T, strict=True):
            for column, ax in zip(
                ("r2_test", "macro_success", "micro_success"), panels, strict=True
            ):
                plots.curves(runs, column, ax).get_legend().set_visible(ax is grid[0, 1])
            panels[0].set_title(name)
        self.save(figure, "curves")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "parts", nargs="+", choices=["ranking", "macro", "micro", "repeats", "rates", "curves"]
    )
    parser.add_argument("--store", default="bench-results")
    parser.add_argument("--images", type=Path, default=Path("docs/images"))
    parser.add_argument("--large-seeds", type=int, default=10, help="for 2,000 rows or more")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--scheduler")
    options = parser.parse_args()
    reproduction = Reproduction(options)
    for part in options.parts:
        getattr(reproduction, part)()


if __name__ == "__main__":
    main()
