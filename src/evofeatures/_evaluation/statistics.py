"""Compares methods over a table of runs. A failed or missing run counts as the worst."""

import os
from itertools import combinations, permutations

import numpy as np
import pandas as pd
from scipy import stats

from evofeatures._core.settings import unknown_name
from evofeatures._evaluation.hypervolume import RATIO
from evofeatures._evaluation.uncertainty import corrected_error
from evofeatures._tables.read import read_table

_COSTS = ("rmse_", "model_size", "n_selected", "cpu_seconds", "wall_seconds", "n_iter")
TESTS = {"wilcoxon": "Wilcoxon", "t": "t-test", "corrected": "corrected t-test"}
_LABELS = ["dataset", "method", "seed", "fold"]


def choose_metric(results: pd.DataFrame, metric: str | None) -> str:
    """Validate `metric`. The default is test R2, or else test accuracy."""
    valid = [name for name in results.select_dtypes("number") if name not in _LABELS]
    if not valid:
        raise ValueError(f"Every run failed. The first: {results['error'].iloc[0]}")
    metric = metric or ("r2_test" if "r2_test" in valid else "accuracy_test")
    if metric not in valid:
        raise unknown_name("metric", metric, valid)
    return metric


def choose_test(results: pd.DataFrame, metric: str, test: str | None = None) -> str:
    """Validate `test`. The default is the one that suits the runs and the metric."""
    has_folds = results["fold"].max() > 0
    test = test or ("corrected" if has_folds else "t" if metric == RATIO else "wilcoxon")
    if test == "corrected" and not has_folds:
        raise ValueError("The test 'corrected' needs runs under k-fold.")
    if test not in TESTS:
        raise unknown_name("test", test, TESTS)
    return test


def medians(results: pd.DataFrame, metric: str | None = None) -> pd.DataFrame:
    """Tabulate the median of `metric` for each data set (row) and method (column).

    It is NaN where a method was not run, or where half of its runs or more failed.
    """
    metric = choose_metric(results, metric)
    merit = (
        _higher_is_better(results, metric).groupby([results["dataset"], results["method"]]).median()
    )
    table = _sign(metric) * merit.replace(-np.inf, np.nan).unstack()
    return table.reindex(index=results["dataset"].unique(), columns=results["method"].unique())


def summary(
    results: pd.DataFrame, metric: str | None = None, floor: float | None = None
) -> pd.DataFrame:
    """Summarise each method over the data sets in one row, the best mean rank first.

    `mean` is the mean over data sets of the median `metric`, each raised to `floor` if it is
    lower or missing. `normalised` is the median over data sets of that median, scaled so that the
    worst method on the data set has 0 and the best has 1.
    """
    metric = choose_metric(results, metric)
    scores = medians(results, metric)
    ranks = (_sign(metric) * scores).rank(axis=1, ascending=False, na_option="bottom")
    table = pd.DataFrame(
        {
            "mean_rank": ranks.mean(),
            "mean": (scores if floor is None else scores.fillna(floor).clip(lower=floor)).mean(),
            "normalised": _normalised(scores, metric).median(),
        }
    )
    for cost in ("model_size", "n_selected", "cpu_seconds"):
        if cost in results:
            table[cost] = medians(results, cost).median()
    table["sets"] = scores.count()
    table["runs"] = results.groupby("method").size()
    table["failed"] = results.groupby("method")["error"].count() if "error" in results else 0
    return table.rename_axis("method").sort_values("mean_rank", kind="stable")


def compare(
    results: pd.DataFrame,
    first: str,
    second: str,
    metric: str | None = None,
    alpha: float = 0.05,
    test: str | None = None,
) -> pd.DataFrame:
    """Test the method `first` against `second` on each data set, giving `p` and an `outcome`.

    The outcome is 1 for a win over `second`, 0 for a tie and -1 for a loss. `test` is `"wilcoxon"`,
    the signed-rank test of paired runs, `"t"`, Student's test of two samples, or `"corrected"`,
    Nadeau and Bengio's paired t-test for folds that share training rows. The default is the last
    under k-fold, else the first, or for `hypervolume_ratio` the second.
    """
    metric = choose_metric(results, metric)
    paired, test = _paired(results, metric), choose_test(results, metric, test)
    for method in (first, second):
        if method not in paired:
            raise unknown_name("method", method, paired.columns)
    return _compare(paired, first, second, alpha, test)


def win_tie_loss(
    results: pd.DataFrame, metric: str | None = None, alpha: float = 0.05, test: str | None = None
) -> pd.DataFrame:
    """Count the data sets on which the row's method beats, ties with and loses to the column's.

    `test` is as for `compare`.
    """
    metric = choose_metric(results, metric)
    paired, test = _paired(results, metric), choose_test(results, metric, test)
    table = pd.DataFrame("", index=paired.columns, columns=paired.columns)
    for first, second in combinations(paired.columns, 2):
        outcomes = _compare(paired, first, second, alpha, test)["outcome"]
        wins, ties, losses = (int((outcomes == outcome).sum()) for outcome in (1, 0, -1))
        table.loc[first, second] = f"{wins}/{ties}/{losses}"
        table.loc[second, first] = f"{losses}/{ties}/{wins}"
    return table


def significance(results: pd.DataFrame, metric: str | None = None) -> pd.DataFrame:
    """Test each pair of methods over all data sets, and return a table of p-values.

    The test is Wilcoxon's, on the data sets' normalised medians.

    They are corrected by Benjamini-Hochberg. Methods are in the order of `summary`.
    """
    metric = choose_metric(results, metric)
    scores = _normalised(medians(results, metric), metric)
    order = summary(results, metric).index
    table = pd.DataFrame(np.nan, index=order, columns=order)
    if pairs := list(combinations(order, 2)):
        raw = [_wilcoxon(scores[a].to_numpy(), scores[b].to_numpy())[0] for a, b in pairs]
        for (a, b), p in zip(pairs, stats.false_discovery_control(raw), strict=True):
            table.loc[a, b] = table.loc[b, a] = p
    return table


def significant_outcomes(results: pd.DataFrame, metric: str | None, alpha: float) -> pd.DataFrame:
    """`significance` as 1, 0 or -1: the row's method is better, not shown to differ, or worse."""
    metric = choose_metric(results, metric)
    scores = _normalised(medians(results, metric), metric)
    table = significance(results, metric)
    for a, b in permutations(table.index, 2):
        lead = _signed_ranks(scores[a].to_numpy(), scores[b].to_numpy()).sum()
        table.loc[a, b] = np.sign(lead) if table.loc[a, b] < alpha else 0
    return table


def add_published(results: pd.DataFrame, path: str | os.PathLike[str]) -> pd.DataFrame:
    """Append published results from the CSV file at `path`, for the data sets in `results`.

    It has the columns `dataset`, `method` (or `algorithm`), any of our measures, and `seed` if its
    rows are single runs. Times are dropped, as they come from other machines.
    """
    published = read_table(path).rename(columns={"algorithm": "method"})
    if missing := {"dataset", "method"} - set(published):
        raise ValueError(f"{os.fspath(path)} has no column {' or '.join(sorted(missing))}.")
    published = published.astype({"dataset": str, "method": str})
    published = published[published["dataset"].isin(results["dataset"])]
    if published.empty:
        raise ValueError(f"{os.fspath(path)} has no result on any of these data sets.")
    if both := set(published["method"]) & set(results["method"]):
        raise ValueError(f"{os.fspath(path)} also has a method {min(both)!r}: relabel yours.")
    published = published[[name for name in published if not name.endswith("seconds")]]
    return pd.concat([results, published.assign(fold=published.get("fold", 0))], ignore_index=True)


def _sign(metric: str) -> int:
    """-1 for a metric of which less is better, and otherwise 1."""
    return -1 if metric.startswith(_COSTS) else 1


def _higher_is_better(results: pd.DataFrame, metric: str) -> pd.Series:
    """The metric, signed so that higher is better. A failed run has minus infinity."""
    return (_sign(metric) * results[metric]).fillna(-np.inf)


def _normalised(scores: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Scale each data set's scores from 0 for the worst method to 1 for the best."""
    merit = _sign(metric) * scores
    behind = merit.rsub(merit.max(axis=1), axis=0)
    return (1 - behind.div(behind.max(axis=1).replace(0, 1), axis=0)).fillna(0)


def _paired(results: pd.DataFrame, metric: str) -> pd.DataFrame:
    """A column per method and a row per (data set, seed, fold). Published medians have no seed."""
    runs = results.assign(merit=_higher_is_better(results, metric)).dropna(subset="seed")
    if (repeated := runs.duplicated(_LABELS)).any():
        dataset, method, seed, _ = runs.loc[repeated, _LABELS].iloc[0]
        raise ValueError(
            f"{method} has several runs on {dataset} with seed {seed}: "
            "keep one protocol, version and setting per label."
        )
    paired = runs.pivot(index=["dataset", "seed", "fold"], columns="method", values="merit")
    return paired[runs["method"].unique()]


def _compare(
    paired: pd.DataFrame, first: str, second: str, alpha: float, test: str
) -> pd.DataFrame:
    rows = []
    for dataset, runs in paired[[first, second]].dropna().groupby(level="dataset"):
        n_folds = len(runs.index.unique("fold"))
        if test == "corrected" and n_folds > 1:
            p, direction = _corrected(runs.to_numpy(), n_folds)
        else:
            p, direction = (_student if test == "t" else _wilcoxon)(*runs.to_numpy().T)
        rows.append((dataset, p, direction if p < alpha else 0))
    return pd.DataFrame(rows, columns=["dataset", "p", "outcome"]).set_index("dataset")


def _wilcoxon(first: np.ndarray, second: np.ndarray) -> tuple[float, int]:
    """The signed-rank test's two-sided p-value, and 1 or -1 for the side that it favours."""
    ranks = _signed_ranks(first, second)
    if not len(ranks):
        return 1.0, 0
    return float(stats.wilcoxon(ranks).pvalue), int(np.sign(ranks.sum()))


def _signed_ranks(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The signed ranks of the nonzero differences. They are finite even where a run failed."""
    differ = first != second
    differences = first[differ] - second[differ]
    return np.sign(differences) * stats.rankdata(np.abs(differences))


def _student(first: np.ndarray, second: np.ndarray) -> tuple[float, int]:
    """The two-sample t-test's two-sided p-value, and 1 or -1 for the side with the higher mean."""
    both = np.stack([first, second])
    if both.shape[1] < 2 or not np.isfinite(both).any():
        return 1.0, 0
    both = np.maximum(both, both[np.isfinite(both)].min())  # A failed run is as the worst other.
    means, spreads = both.mean(axis=1), both.std(axis=1, ddof=1)
    if np.isclose(means[0], means[1], rtol=1e-12, atol=0):
        return 1.0, 0
    count = both.shape[1]
    found = stats.ttest_ind_from_stats(means[0], spreads[0], count, means[1], spreads[1], count)
    return float(found.pvalue), int(np.sign(means[0] - means[1]))


def _corrected(pairs: np.ndarray, n_folds: int) -> tuple[float, int]:
    """Nadeau and Bengio's t-test of paired scores from `n_folds` folds, perhaps repeated."""
    if not np.isfinite(pairs).any():
        return 1.0, 0
    leads = np.subtract(*np.maximum(pairs, pairs[np.isfinite(pairs)].min()).T)
    if not leads.any():
        return 1.0, 0
    error = corrected_error(leads, 1 / (n_folds - 1))
    p = 2 * stats.t.sf(abs(leads.mean()) / error, len(leads) - 1) if error else 0.0
    return float(p), int(np.sign(leads.mean()))
