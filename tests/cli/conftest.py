import io
from typing import NamedTuple

import pandas as pd
import pytest

from evofeatures._cli.main import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def table(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out), keep_default_na=False)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run_command(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        return Result(stop.value.code, *capsys.readouterr())

    return run_command
