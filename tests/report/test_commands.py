import json
import re
from pathlib import Path

import pandas as pd
import pytest

from evofeatures import save
from evofeatures._cli.main import main
from tests.evaluation.subjects import raw_table

pytest.importorskip("matplotlib")
SMALL = ["--method", "mapmx-p", "--max-iter", 3, "--population-size", 30, "--cv", 3]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = raw_table(90)
    X.assign(**{"yield": y}).to_csv("table.csv", index=False)

    def command(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        return stop.value.code, *capsys.readouterr()

    return command


def test_assess_prints_json_and_does_not_learn_from_the_groups(run):
    code, out, err = run("assess", "table.csv", "-t", "Yield", *SMALL, "--groups", "SITE", "--json")
    assert code == 0, err
    result = json.loads(out)
    assert set(result["baselines"]) == {"ridge", "histogram boosting", "SelectKBest", "chance"}
    assert result["interval"][0] < result["test_score"] < result["search_score"]
    assert "site" not in result["selection_frequency"]


def test_assess_in_time_order_prints_the_verdict(run):
    code, out, err = run("assess", "table.csv", "-t", "yield", *SMALL, "--time", "day")
    assert code == 0, err
    assert out.startswith("Evolution is ")


def test_report_on_a_saved_model_matches_columns_by_name(run, regressor, table):
    X, y = table
    save(regressor, "model.json")
    X.iloc[:, ::-1].assign(y=y, extra=1).to_csv("new.csv", index=False)
    code, _, err = run("report", "model.json", "new.csv", "-t", "y", "--cv", 2, "-o", "r.html")
    assert code == 0, err
    assert f"{regressor.model_size_} nodes" in Path("r.html").read_text(encoding="utf-8")
    assert "Held-out r2" in err


def test_a_saved_model_remembers_which_columns_are_categories(run):
    rows = [f"{i % 4},{i % 7},{[3, 9, 1, 5.5][i % 4]}" for i in range(60)]
    Path("wards.csv").write_text("\n".join(["ward,bed,stay", *rows]))
    flags = ["--categorical", "ward", "--operators", "add"]
    assert run("fit", "wards.csv", "-t", "stay", *SMALL[:-2], *flags, "-o", "m.json")[0] == 0
    code, out, err = run("assess", "m.json", "wards.csv", "-t", "stay", "--cv", 2, "--json")
    assert code == 0, err
    assert json.loads(out)["baselines"]["ridge"] > 0.99  # Only if the wards are categories.


def test_report_fits_a_constructor_and_scores_it_through_a_linear_model(run):
    search = ["--as", "construct", "--n-components", 2, "--max-iter", 5, "--cv", 2]
    code, _, err = run("report", "table.csv", "-t", "yield", *search)
    assert code == 0, err
    page = Path("report.html").read_text(encoding="utf-8")
    assert "Features for yield" in page
    scores = dict(re.findall(r"<tr><td>([a-z ]+)</td><td>(-?[\d.]+)</td>", page))
    assert scores["all columns"] == scores["ridge"]
    assert float(scores["evolution"]) > float(scores["ridge"]) + 0.3


def test_classes_get_the_classifier_and_a_table_for_each_score(run):
    code, _, err = run("report", "table.csv", "-t", "site", "--max-iter", 1, "--cv", 2)
    assert code == 0, err
    page = Path("report.html").read_text(encoding="utf-8")
    assert "EvolutionaryClassifier" in page
    assert page.count("<caption>score(") == pd.read_csv("table.csv").site.nunique()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["assess", "table.csv", "-t", "yield", "--groups", "ward"], "ward"),
        (["assess", "table.csv", "-t", "site", "--as", "fot"], "Did you mean 'fit'"),
        (["assess", "table.csv", "-t", "site", "--max-features", 2, "--max-size", 9], "--max-size"),
        (["assess", "model.json", "table.csv", "-t", "yield", "--max-iter", 9], "own settings"),
        (["report", "table.csv", "-t", "yield", "-o", "table.csv"], "is an input"),
    ],
)
def test_a_mistake_is_one_line(run, arguments, message):
    code, _, err = run(*arguments)
    assert (code, err.count("\n")) == (2, 1)
    assert message in err
