import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from evofeatures import save
from evofeatures._cli.main import main
from evofeatures._core.stored import pack, unpack
from evofeatures._search import checkpoint
from evofeatures._search.checkpoint import Checkpoint
from evofeatures._trees.nodes import NODE
from tests.long_runs.subjects import METHODS, fit_with_checkpoint, scrambled, subject

pytestmark = pytest.mark.filterwarnings("ignore:No column has a cut point", "ignore:A filter count")
FIXTURES = Path(__file__).with_name("fixtures")
PAPER = "EvolutionaryRegressor-mapmx-p"


def as_saved(model, folder):
    save(model, folder / "model.json")
    return (folder / "model.json").read_bytes()


@pytest.fixture
def written(monkeypatch):
    """The content of the checkpoint after each iteration."""
    contents = []
    monkeypatch.setattr(checkpoint, "_LEAST_INTERVAL", 0.0)
    monkeypatch.setattr(checkpoint, "_MOST_OVERHEAD", float("inf"))
    monkeypatch.setattr(checkpoint, "write_atomically", lambda _, content: contents.append(content))
    return contents


@pytest.mark.parametrize("key", METHODS)
def test_a_resumed_run_is_the_uninterrupted_one(key, written, tmp_path):
    path = tmp_path / "run.ckpt"
    whole = as_saved(fit_with_checkpoint(key, path), tmp_path)
    moments = list(written)
    for done in sorted({0, len(moments) // 2, len(moments) - 1}):
        path.write_bytes(moments[done])
        written.clear()
        assert as_saved(fit_with_checkpoint(key, path), tmp_path) == whole
        assert len(written) == len(moments) - done - 1


def test_every_method_has_a_fixture_of_this_version():
    assert {path.stem for path in FIXTURES.glob(f"v{checkpoint.VERSION}/*.ckpt")} == set(METHODS)


@pytest.mark.parametrize(
    "fixture", sorted(FIXTURES.glob("v*/*.ckpt")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
def test_a_released_checkpoint_is_continued(fixture, written, tmp_path):
    path = Path(shutil.copy(fixture, tmp_path))
    model = fit_with_checkpoint(fixture.stem, path)
    n_resumed = len(written)
    fit_with_checkpoint(fixture.stem, tmp_path / "fresh.ckpt")
    assert model.stop_reason_ in ("max_iter", "converged")
    assert n_resumed < len(written) - n_resumed


def test_other_data_settings_or_estimator_are_refused(tmp_path):
    path = tmp_path / "run.ckpt"
    fit_with_checkpoint(PAPER, path)
    before = path.read_bytes()
    for params, cause in [
        ({"random_state": 1}, "random_state was 0"),
        ({"max_iter": 5}, "max_iter was 4"),
        ({"max_size": 50}, "max_size was the default"),
    ]:
        with pytest.raises(ValueError, match=f"other settings: {cause}"):
            fit_with_checkpoint(PAPER, path, **params)
    with pytest.raises(ValueError, match="estimator was EvolutionaryRegressor"):
        fit_with_checkpoint("FeatureSelector-ga", path)
    model, X, y = subject(PAPER)
    model._checkpoint = Checkpoint(path, resume=True)
    X[7, 3] += 1e-9
    with pytest.raises(ValueError, match="other data"):
        model.fit(X, y)
    assert path.read_bytes() == before
    assert fit_with_checkpoint(PAPER, path, n_jobs=2, max_time=100).n_iter_ == 4


def test_a_damaged_or_foreign_file_is_refused_and_kept(tmp_path):
    path = tmp_path / "run.ckpt"
    fit_with_checkpoint(PAPER, path)
    good, random = path.read_bytes(), np.random.default_rng(0)
    damaged = [good[:length] for length in (0, 10, 23, 40, len(good) - 1)]
    for place in [*range(23, 60), *random.integers(len(good), size=20)]:
        damaged.append(good[:place] + bytes([good[place] ^ 0x55]) + good[place + 1 :])
    for content in [b"a,b\n1,2\n", *damaged]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"not an evofeatures checkpoint|damaged|newer"):
            fit_with_checkpoint(PAPER, path)
        assert path.read_bytes() == content


def test_a_full_disk_keeps_the_last_checkpoint_and_the_search(tmp_path, monkeypatch):
    real_fsync, path, calls = os.fsync, tmp_path / "run.ckpt", []

    def fsync(descriptor):
        calls.append(descriptor)
        if len(calls) > 1:
            raise OSError(errno.ENOSPC, "No space left on device")
        real_fsync(descriptor)

    monkeypatch.setattr(checkpoint, "_LEAST_INTERVAL", 0.0)
    monkeypatch.setattr(checkpoint, "_MOST_OVERHEAD", float("inf"))
    with monkeypatch.context() as full, pytest.warns(match="No space left"):
        full.setattr(os, "fsync", fsync)
        whole = fit_with_checkpoint(PAPER, path)
    assert list(tmp_path.iterdir()) == [path]
    assert fit_with_checkpoint(PAPER, path).formula_ == whole.formula_


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(scrambled(300, 4), columns=list("abcy"))
    table.to_csv("train.csv", index=False)
    return [
        "fit",
        "train.csv",
        "-t",
        "y",
        "--method",
        "mapmx-p",
        "--population-size",
        "30",
        "--max-iter",
        "150",
        "-j",
        "1",
    ]


def status(arguments):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    return stop.value.code


def test_kill_9_then_resume(command):
    assert status([*command, "-o", "whole.json"]) == 0
    resumable = [*command, "-o", "resumed.json", "--checkpoint", "run.ckpt", "--resume"]
    eager = (
        "from evofeatures._search import checkpoint; checkpoint._LEAST_INTERVAL = 0.0; "
        "from evofeatures._cli.main import main; main()"
    )
    path = Path("run.ckpt")
    for pause in np.random.default_rng(0).uniform(0, 0.05, 2):
        before = path.exists() and path.read_bytes()
        with subprocess.Popen([sys.executable, "-c", eager, *resumable]) as process:
            while process.poll() is None and (path.exists() and path.read_bytes()) == before:
                time.sleep(0.005)
            time.sleep(pause)
            process.send_signal(signal.SIGKILL)
    assert status(resumable) == 0
    assert Path("resumed.json").read_bytes() == Path("whole.json").read_bytes()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--resume", "--resume needs --checkpoint"),
        ("--checkpoint train.csv", "Pass --resume"),
        ("--checkpoint train.csv --resume", "not an evofeatures checkpoint"),
        ("--checkpoint same -o same", "different files"),
        ("--checkpoint nowhere/run.ckpt", "Cannot write"),
    ],
)
def test_mistaken_flags(command, flags, message, capsys):
    before = Path("train.csv").read_bytes()
    assert status([*command, *flags.split()]) == 2
    assert message in capsys.readouterr().err
    assert Path("train.csv").read_bytes() == before


leaves = st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats() | st.text()
leaves |= arrays(st.sampled_from(["?", "<f4", "<u8", NODE]), array_shapes(min_dims=0, min_side=0))


@given(
    st.recursive(
        leaves,
        lambda inner: (
            st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.integers(0, 9), inner)
        ),
        max_leaves=8,
    )
)
def test_state_comes_back_as_it_was(state):
    assert repr(unpack(*msgspec.msgpack.decode(msgspec.msgpack.encode(pack(state))))) == repr(state)
