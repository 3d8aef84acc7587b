"""Times of the demo, of threads, and of `mapmx-p` beside its authors' package, on Linux.

    python benchmarks/speed/table.py 623_fri_c4_1000_10.tsv.gz [ROW ...]

The best of three runs counts. Wall times need a quiet machine with two cores. Finished rows are
kept in --store, so the script can be stopped and started again. A row that is named is measured
anew. The row `peer` needs --peer, the interpreter of an environment with evolutionary-forest, and
runs beside the rows of CPU time.
"""

import argparse
import contextlib
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1
from sklearn.model_selection import train_test_split

HERE = Path(__file__).resolve().parent
WALL_ROWS = ("demo", "cache", "mapmx-threads", "auto-threads", "cores")
CPU_ROWS = ("mapmx", "rows", "no-fma")
ROWS = WALL_ROWS + CPU_ROWS
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
NO_FMA = {
    "AVX": {"NUMBA_CPU_NAME": "sandybridge", "NUMBA_CPU_FEATURES": "+avx"},
    "SSE2": {"NUMBA_CPU_NAME": "generic"},
}
MAPMX = {"method": "mapmx-p"}
Result = dict[str, Any]


class Install:
    """A source tree with a kernel cache of its own."""

    def __init__(self, source: Path, cache: Path, **variables: str) -> None:
        self.source, self.cache = source, cache
        self.env = os.environ | ONE_THREAD | variables
        self.env |= {"PYTHONPATH": str(source), "NUMBA_CACHE_DIR": str(cache)}
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)

    def run(self, *arguments: str) -> Result:
        """The wall and CPU seconds of a command."""
        wall, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, *arguments], env=self.env, check=True, capture_output=True)
        cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu
        return {"wall": time.perf_counter() - wall, "cpu": cpu}

    def cold_demo(self) -> Result:
        shutil.rmtree(self.cache, ignore_errors=True)
        return self.run("-m", "evofeatures", "demo")

    def n_cached(self) -> int:
        return sum(path.is_file() for path in self.cache.rglob("*"))

    @contextlib.contextmanager
    def fitting(self, split: Path, **params: Any) -> Iterator[Any]:
        """A function that fits in one new process, whose kernels a short fit has loaded."""
        pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, HERE / "worker.py"], env=self.env, **pipes) as job:

            def fit(split: Path = split, **more: Any) -> Result:
                print(json.dumps([str(split), params | more]), file=job.stdin, flush=True)
                return json.loads(job.stdout.readline())

            fit(max_iter=2 if params else None)
            yield fit


class Table:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        self.install = Install(HERE.parents[1] / "src", options.store / "kernels")
        table = pd.read_csv(options.table, sep="\t")
        y = table.pop("target").to_numpy()
        self.paper = self._save("paper", table.to_numpy(), y, train_size=0.75)

    def demo(self) -> list[str]:
        self.install.run("-m", "compileall", "-q", str(self.install.source))  # As at install time.
        (run,) = self._best("wall", self.install.cold_demo)
        return ["`demo`, empty cache", f"{run['wall']:.1f} s"]

    def cache(self) -> list[str]:
        if not self.install.n_cached():
            self.install.cold_demo()
        moved, before = (
            shutil.copytree(self.install.source, self.folder / "moved"),
            self.install.n_cached(),
        )
        seconds = Install(moved, self.install.cache).run("-m", "evofeatures", "demo")["wall"]
        result = f"{seconds:.1f} s, {self.install.n_cached() - before} new cache files"
        return ["`demo` from another install path, same cache", result]

    def mapmx(self) -> list[str]:
        with self.install.fitting(self.paper, **MAPMX) as fit:
            (run,) = self._best("cpu", fit)
        return ["`mapmx-p`, one thread", f"{run['cpu']:.2f} s"]

    def mapmx_threads(self) -> list[str]:
        return ["`mapmx-p`, two threads against one", self._threads(MAPMX)]

    def cores(self) -> list[str]:
        """What the machine allows: two cores may share caches, or be one core's two threads."""
        with (
            self.install.fitting(self.paper, **MAPMX) as a,
            self.install.fitting(self.paper, **MAPMX) as b,
            ThreadPoolExecutor(1) as pool,
        ):

            def both() -> Result:
                other = pool.submit(b)
                return {"wall": (a()["wall"] + other.result()["wall"]) / 2}

            alone, together = self._best("wall", a, both)
        gain = f"{2 * alone['wall'] / together['wall']:.2f} times the work"
        return ["The machine's limit: two separate fits at once against one", gain]

    def auto_threads(self) -> list[str]:
        return ["`auto`, two threads against one", self._threads({})]

    def rows(self) -> list[str]:
        small, large = (
            self._save(f"{n}", *make_friedman1(n + 20_000, 20, noise=1, random_state=0), n)
            for n in (10_000, 1_000_000)
        )
        with self.install.fitting(small) as fit:
            few, many = self._best("cpu", fit, lambda: fit(large))
        return [
            "`auto`, 1,000,000 x 20 against 10,000 x 20",
            f"{many['cpu']:.1f} / {few['cpu']:.1f} s = {many['cpu'] / few['cpu']:.1f}; "
            f"{many['peak']} MB; R² {many['r2']:.4f} and {few['r2']:.4f}",
        ]

    def no_fma(self) -> list[str]:
        short = MAPMX | {"max_iter": 20}
        older = [Install(self.install.source, self.install.cache, **cpu) for cpu in NO_FMA.values()]
        with contextlib.ExitStack() as jobs:
            fits = [
                jobs.enter_context(i.fitting(self.paper, **short)) for i in (self.install, *older)
            ]
            native, *slow = (result["cpu"] for result in self._best("cpu", *fits))
        ratios = (f"{s / native:.1f} times with {n}" for n, s in zip(NO_FMA, slow, strict=True))
        return ["`mapmx-p` without FMA, time against native", ", ".join(ratios)]

    def peer(self) -> list[str]:
        """We fit every half minute while the peer runs, so that a drift in speed hits both."""
        command = [self.options.peer, HERE / "peer.py", self.paper, "100"]
        with self.install.fitting(self.paper, **MAPMX) as fit, tempfile.TemporaryFile() as output:
            ours, env = [], os.environ | ONE_THREAD
            process = subprocess.Popen(command, cwd=self.folder, env=env, stdout=output)
            while process.poll() is None:
                ours.append(fit(random_state=len(ours)))
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(30)
            if process.returncode:
                raise subprocess.CalledProcessError(process.returncode, command)
            output.seek(0)
            peer = json.loads(output.read().splitlines()[-1])
        cpu, r2 = (statistics.median(run[key] for run in ours) for key in ("cpu", "r2"))
        times = f"{cpu:.2f} s against {peer['seconds']:.0f}: {peer['seconds'] / cpu:.0f} times"
        return ["`mapmx-p` against its authors'", f"{times}; R² {r2:.3f} and {peer['r2']:.3f}"]

    def _threads(self, params: dict[str, Any]) -> str:
        with self.install.fitting(self.paper, **params) as fit:
            one, two = self._best("wall", fit, lambda: fit(n_jobs=2))
        model = "the same model" if one["formula"] == two["formula"] else "ANOTHER MODEL"
        return f"{one['wall'] / two['wall']:.2f} times as fast, {model}"

    def _best(self, clock: str, *measures: Any) -> list[Result]:
        passes = [[measure() for measure in measures] for _ in range(self.options.repeats)]
        return [min(runs, key=lambda run: run[clock]) for runs in zip(*passes, strict=True)]

    def _save(self, name: str, X: np.ndarray, y: np.ndarray, train_size: float) -> Path:
        parts = train_test_split(X, y, train_size=train_size, random_state=860)
        names = ("X_train", "X_test", "y_train", "y_test")
        np.savez(self.folder / name, **dict(zip(names, parts, strict=True)))
        return self.folder / f"{name}.npz"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("table", type=Path)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join([*ROWS, "peer"]))
    parser.add_argument("--peer", type=os.path.abspath)
    parser.add_argument("--store", type=Path, default=Path("bench-results/speed"))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_intermixed_args()
    options.store = options.store.resolve()
    known = [*ROWS, *(["peer"] if options.peer else [])]
    if unknown := set(options.rows) - set(known):
        parser.error(f"choose rows from {known}, not {sorted(unknown)}")
    options.store.mkdir(parents=True, exist_ok=True)
    kept = {row: options.store / f"{row}.md" for row in (*ROWS, "peer")}
    wanted = options.rows or [row for row in known if not kept[row].exists()]

    def measure(*rows: str) -> None:
        for row in rows:
            if row in wanted:
                print(f"Measuring {row}", file=sys.stderr)
                cells = getattr(table, row.replace("-", "_"))()
                kept[row].write_text(f"| {' | '.join(cells)} |\n", encoding="utf-8")

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
        table = Table(options, Path(folder))
        measure(*WALL_ROWS)
        peer = pool.submit(measure, "peer")
        measure(*CPU_ROWS)
        peer.result()
    lines = (path.read_text(encoding="utf-8") for path in kept.values() if path.exists())
    print("| Work | Result |\n|---|---|\n" + "".join(lines), end="")


if __name__ == "__main__":
    main()
