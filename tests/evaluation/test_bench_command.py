import json

import pandas as pd
import pytest

from evofeatures._cli.main import main
from tests.evaluation.subjects import linear_table

PROBE = "a|$b$=tests.evaluation.subjects.Probe(mishap='raise')"


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["bench", *map(str, arguments)])
    return stop.value.code, *capsys.readouterr()


def test_from_tables_to_markdown_csv_and_plots(tmp_path, capsys, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.syspath_prepend(".")
    for index in range(2):
        linear_table(index).to_csv(tmp_path / f"set{index}.csv", index=False)
    arguments = [tmp_path, "-m", "DummyRegressor", "-m", "Ridge", "-m", PROBE, "-j", 1]
    arguments += ["--seeds", "0-5,860", "--store", tmp_path / "store"]

    code, out, err = command(capsys, *arguments, "--curves", "-o", tmp_path / "out")
    assert code == 0, err
    assert "[42/42]" in err
    assert "ArithmeticError: no luck" in out
    assert r"| a\|$b$ " in out
    runs = pd.read_csv(tmp_path / "out" / "runs.csv")
    assert set(runs.seed) == {0, 1, 2, 3, 4, 5, 860}
    pictures = {path.stem for path in (tmp_path / "out").glob("*.png")}
    assert pictures >= {"curve_r2_test", "curve_macro_success", "model_size", "significance"}

    code, out, err = command(capsys, *arguments, "--curves", "--json")
    assert (code, err) == (0, "")
    assert json.loads(out)["win_tie_loss"]["Ridge"]["DummyRegressor"] == "2/0/0"


def test_a_mistake_is_one_line(tmp_path, capsys):
    linear_table(0).to_csv(tmp_path / "set.csv", index=False)
    store = ["--store", tmp_path / "store"]
    code, _, err = command(capsys, tmp_path, "-m", "Ridge", "--target", "price", *store)
    assert (code, err.count("\n")) == (2, 1)
    assert "price" in err


@pytest.mark.parametrize("flags", [[], ["--score-front"]])
def test_fronts_are_compared_and_csv_cells_stay_text(flags, tmp_path, capsys):
    linear_table(0).to_csv(tmp_path / "=1+1.csv", index=False)
    methods = ["-m", "nsga2(max_iter=2)", "-m", "paes(max_iter=1)", "--downstream", "Ridge"]
    where = ["--store", tmp_path / "store", "-o", tmp_path / "out", "-j", 1, "--seeds", 2]
    code, out, err = command(
        capsys, tmp_path, *methods, *where, "--metric", "hypervolume_ratio", *flags
    )
    assert code == 0, err
    assert "t-test" in out
    runs = pd.read_csv(tmp_path / "out" / "runs.csv")
    assert runs["hypervolume_ratio"].between(0.1, 1).all()
    assert set(runs["dataset"]) == {"'=1+1"}
