"""The benchmark runner: lists the runs, skips those already stored, and stores the rest."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from rich.console import Console

from evofeatures._evaluation.datasets import DataLike, Dataset, find_datasets, read_dataset
from evofeatures._evaluation.executors import Crash, Job, execute
from evofeatures._evaluation.measure import Trial, measure
from evofeatures._evaluation.methods import Method, prepare_methods
from evofeatures._evaluation.protocols import Protocol, ProtocolLike
from evofeatures._evaluation.store import FORMAT, Record, RunResult, Store, to_frame


def run(
    data: DataLike,
    methods: Mapping[str, Any] | Iterable[Any],
    *,
    seeds: int | Iterable[int] = 10,
    protocol: ProtocolLike = "srbench",
    store: str | os.PathLike[str] | None = None,
    target: str = "target",
    downstream: Any = None,
    fill_missing: float | None = None,
    curves: bool = False,
    score_front: bool = False,
    retry_failed: bool = False,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """Run every method on every data set with every seed, and return one row per run.

    Parameters
    ----------
    data : a folder of tables, a list of files, or a dict from name to a file or to `(X, y)`.
    methods : a list of estimators or of texts such as `"mapmx-p(max_iter=50)"`, or a dict from
        label to either.
    seeds : the seeds, or n for 0 to n - 1. A seed sets the split and every `random_state`.
    protocol : `"srbench"` (75:25, at most 10,000 training rows), `"80:20"`, a number of folds,
        or `{name: {"train": rows, "test": rows}}` as a dict or a JSON file.
    store : a folder that receives each run as it finishes. Runs found there are not repeated.
    target : the column to predict in each file.
    downstream : the learner that scores a method that only transforms, such as a selector.
    fill_missing : a number to put in every empty numeric cell.
    curves : add test scores to the history, by repeating each search in warm-started steps.
    score_front : add test scores to each row of a method's `pareto_front_`.
    retry_failed : repeat stored runs that failed.
    n_jobs : the number of worker processes; None runs in this process.
    scheduler : the address of a Dask scheduler to run on instead.
    verbose : print a line to stderr as each run finishes.
    """
    sources = find_datasets(data)
    plan = _Plan(
        prepare_methods(methods, downstream),
        _list_seeds(seeds),
        Protocol(protocol),
        None if store is None else Store(store),
        curves,
        score_front,
        retry_failed,
    )
    plan.protocol.check_covers(list(sources))
    if plan.store:
        plan.store.folder.mkdir(parents=True, exist_ok=True)
    readers = {
        name: partial(read_dataset, at, target, fill_missing) for name, at in sources.items()
    }
    jobs = (job for name, read in readers.items() for job in plan.missing_jobs(name, read))
    console = Console(stderr=True, quiet=not verbose, markup=False, highlight=False, soft_wrap=True)
    total = len(sources) * len(plan.methods) * len(plan.seeds) * plan.protocol.n_splits
    for trial, result in execute(measure, jobs, n_jobs, scheduler):
        outcome = RunResult(error=result.cause) if isinstance(result, Crash) else result
        record = plan.finish(trial.key, outcome)
        console.print(f"[{len(plan.outcomes)}/{total}] {_one_line(record)}")
    return to_frame(plan.records())


@dataclass
class _Plan:
    """The runs of a benchmark, and the outcomes of those that are finished or were stored."""

    methods: list[Method]
    seeds: list[int]
    protocol: Protocol
    store: Store | None
    curves: bool
    score_front: bool
    retry_failed: bool

    def __post_init__(self) -> None:
        self.outcomes: dict[str, RunResult] = {}
        self._listed: list[tuple[str, Record]] = []
        self._started: dict[str, Record] = {}

    def missing_jobs(self, name: str, read: Callable[[], Dataset]) -> Iterator[Job]:
        """List one data set's runs, and yield a job for each that has no stored outcome."""
        runs = list(product(self.methods, self.seeds))
        try:
            dataset = read()
            splits = [self.protocol.splits(name, dataset.y, s, m.classification) for m, s in runs]
        except (ValueError, OSError) as error:
            # Not stored: there is no content to key the runs by, and reading again is cheap.
            self.outcomes[name] = RunResult(error=f"Cannot use {name}: {error}")
            for (method, seed), fold in product(runs, range(self.protocol.n_splits)):
                self._list(name, name, method, seed, fold)
            return
        for (method, seed), folds in zip(runs, splits, strict=True):
            for fold, (train, test) in enumerate(folds):
                trial = self._trial(dataset, method, seed, train, test)
                record = self._list(trial.key, name, method, seed, fold)
                if trial.key not in self._started and not self._recall(trial.key):
                    self._started[trial.key] = record
                    yield dataset, trial

    def finish(self, key: str, outcome: RunResult) -> Record:
        """Record a run's outcome, in the store too."""
        record = msgspec.structs.replace(self._started[key], outcome=outcome)
        if self.store:
            self.store.put(key, record)
        self.outcomes[key] = outcome
        return record

    def records(self) -> list[Record]:
        return [msgspec.structs.replace(r, outcome=self.outcomes[key]) for key, r in self._listed]

    def _list(self, key: str, dataset: str, method: Method, seed: int, fold: int) -> Record:
        labels = (dataset, method.label, seed, fold, self.protocol.name)
        record = Record(FORMAT, *labels, method.settings, method.version, RunResult())
        self._listed.append((key, record))
        return record

    def _trial(
        self, dataset: Dataset, method: Method, seed: int, train: np.ndarray, test: np.ndarray
    ) -> Trial:
        """Describe one run, with a key that hashes everything that its result depends on."""
        options = (self.curves, self.score_front)
        identity = (dataset.digest, method.settings, method.version, seed, len(train), *options)
        rows = np.concatenate([train, test]).astype("<i8").tobytes()
        key = hashlib.sha256(repr(identity).encode() + rows).hexdigest()[:32]
        return Trial(key, method.estimator, method.downstream, seed, train, test, *options)

    def _recall(self, key: str) -> bool:
        """Take a run's outcome from the store, and return whether there was one to take."""
        stored = self.store.get(key) if self.store else None
        if stored is None or (stored.outcome.error and self.retry_failed):
            return False
        self.outcomes[key] = stored.outcome
        return True


def _list_seeds(seeds: int | Iterable[int]) -> list[int]:
    listed = list(dict.fromkeys(map(int, seeds if isinstance(seeds, Iterable) else range(seeds))))
    if not listed or not all(0 <= seed < 2**32 for seed in listed):
        raise ValueError(f"Give at least one seed, each from 0 to 2**32 - 1; got {seeds}.")
    return listed


def _one_line(record: Record) -> str:
    first = next(iter(record.outcome.measures.items()), None)
    result = f"{first[0]} {first[1]:.4f}" if first else f"failed: {record.outcome.error}"
    return f"{record.dataset}, {record.method}, seed {record.seed}: {result}"
