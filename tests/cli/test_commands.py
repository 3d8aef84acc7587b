import gzip
import io
import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose, assert_array_equal

import evofeatures
from evofeatures._cli.main import COMMANDS
from tests.export.engines import run_module, run_sql
from tests.tables.samples import mixed_table

X = mixed_table().drop(columns="waited").rename(columns={"visits": "=A1"})
Y = X.mass.fillna(50) * (1 + (X.island == "Dream")) + X["=A1"] ** 2
SMALL = "--method mapmx-p --population-size 20 --max-iter 3 --jobs 1"
PROGRAM = [sys.executable, "-m", "evofeatures"]


@pytest.fixture
def run(cli):
    X.assign(y=Y).to_csv("train.csv", index=False)
    return cli


@pytest.fixture
def model(run):
    result = run(f"fit train.csv --target Y -o model.json {SMALL}")
    assert result.status == 0, result.err
    model = evofeatures.load("model.json")
    assert model.score(X, Y) > 0.5  # Any two ways to run a constant would agree.
    return model


def test_fit_equals_the_python_api(run, model):
    same = evofeatures.EvolutionaryRegressor(**model.get_params()).fit(X, Y)
    result = run(f"fit train.csv -t y --json {SMALL}")
    assert json.loads(result.out)["formula"] == model.formula_ == same.formula_
    assert "Left out: name (identifier" in result.err
    assert "not saved" in result.err


def test_fit_prints_a_term_to_a_line(run, model):
    lines = run(f"fit train.csv -t y {SMALL}").out.split("\n\n")[0].splitlines()
    assert lines[0].startswith("y = ")
    assert len(lines) == 1 + len(model.expressions_)


def test_options_reach_the_estimator(run):
    options = "--seed 3 --param macro_rate=0.25 --operators add,mul --max-size 30 --ignore seen"
    assert run(f"fit train.csv -t y -o m.json {SMALL} {options}").status == 0
    model = evofeatures.load("m.json")
    assert (model.random_state, model.method_params) == (3, {"macro_rate": 0.25})
    assert (model.operators, model.max_size) == (["add", "mul"], 30)
    assert "seen" not in model.feature_names_in_


def test_predict_matches_columns_by_name(run, model):
    new = X.drop(columns="planet").assign(extra="1,2").iloc[:, ::-1].rename(columns=str.upper)
    new.to_csv("new.csv", sep=";", decimal=",", index=False)
    output = run("predict model.json new.csv --keep name").table()
    assert output.columns.tolist() == ["NAME", "prediction"]
    assert output.NAME.tolist() == X.name.tolist()
    assert_allclose(output.prediction, model.predict(X), rtol=1e-15)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.parquet"])
def test_transform_writes_files(run, model, name):
    assert run(f"transform model.json train.csv -o {name}") == (0, "", "")
    sep = "\t" if ".tsv" in name else ","
    output = pd.read_parquet(name) if "parquet" in name else pd.read_csv(name, sep=sep)
    assert output.columns.tolist() == model.get_feature_names_out().tolist()
    assert_allclose(output, model.transform(X), rtol=1e-12)


@pytest.mark.parametrize("passthrough", ["", "--passthrough"])
def test_construct_then_transform(run, passthrough):
    options = f"--n-components 2 --population-size 20 --max-iter 3 --jobs 1 {passthrough}"
    result = run(f"construct train.csv -t y -o features.json {options}")
    assert result.out.split()[:4] == ["feature", "importance", "expression", "f0"]
    model = evofeatures.load("features.json")
    output = run("transform features.json train.csv").table()
    assert output.columns.str.lstrip("'").tolist() == model.get_feature_names_out().tolist()
    assert ("mass" in output) == bool(passthrough)
    expected = pd.DataFrame(model.transform(X), columns=model.get_feature_names_out())
    assert_allclose(output[["f0", "f1"]], expected[["f0", "f1"]].astype(float), rtol=1e-12)
    names, rows = run_sql("duckdb", run("export features.json --to sql").out, X)
    assert_allclose(np.array(rows), output[names], rtol=1e-9, atol=1e-9)


def test_construct_for_classes(run):
    X.assign(y=np.where(Y.median() < Y, "high", "low")).to_csv("classes.csv", index=False)
    result = run("construct classes.csv -t y --population-size 20 --max-iter 3 --jobs 1 --json")
    assert result.status == 0, result.err
    assert any("=A1" in text for text in json.loads(result.out)["expressions"])


def test_a_selector_needs_only_its_columns_and_text_stays_text(run):
    selector = evofeatures.FeatureSelector(
        fixed_features=["=A1", "island"], max_features=2, population_size=4, max_iter=1
    )
    evofeatures.save(selector.fit(X, Y), "panel.json")
    pd.DataFrame({"island": ["=1+1", "NA"], "=A1": [-3, 4]}).to_csv("new.csv", index=False)
    assert run("transform panel.json new.csv").out == "'=A1,island\n-3,'=1+1\n4,NA\n"
    assert len(run("predict panel.json new.csv").table()) == 2
    assert '"=A1"' in run("export panel.json --to sql").out


def test_a_model_of_unnamed_columns_reads_by_position(run):
    rows = np.random.default_rng(0).normal(size=(30, 2))
    model = evofeatures.EvolutionaryRegressor("mapmx-p", population_size=20, max_iter=1)
    evofeatures.save(model.fit(rows, rows.prod(axis=1)), "m.json")
    assert model.score(rows, rows.prod(axis=1)) > 0.5
    for header in ("", "a,b"):
        np.savetxt("new.csv", rows, delimiter=",", header=header, comments="")
        assert_allclose(run("predict m.json new.csv").table().prediction, model.predict(rows))


def test_omics_layout_from_fit_to_predict(run):
    numbers = X.set_index("name")[["mass", "=A1"]]
    numbers.T.to_csv("matrix.tsv", sep="\t")
    pd.DataFrame({"sample": X.name, "y": Y})[::-1].to_csv("labels.csv", index=False)
    assert run(f"fit matrix.tsv --transpose --labels labels.csv -t y -o m.json {SMALL}").status == 0
    output = run("predict m.json matrix.tsv --transpose").table()
    same = evofeatures.EvolutionaryRegressor(**evofeatures.load("m.json").get_params())
    assert output["sample"].tolist() == X.name.tolist()
    assert_allclose(output.prediction, same.fit(numbers, Y).predict(numbers))
    assert same.score(numbers, Y) > 0.5


def test_exports(run, model):
    query = run("export model.json --to sql --dialect sqlite --table birds --keep name").out
    names, rows = run_sql("sqlite", query, X, "birds")
    assert names == ["name", "prediction"]
    assert_allclose([row[1] for row in rows], model.predict(X), rtol=1e-9)
    module = run_module(run("export model.json --to python").out)
    assert_allclose(module["predict"](X), model.predict(X), rtol=1e-9)
    expression = sympy.parse_expr(run("export model.json --to sympy").out, evaluate=False)
    assert expression.free_symbols == model.to_sympy().free_symbols
    assert run("export model.json --to latex").out == model.to_latex() + "\n"


def test_inspect(run):
    X.assign(y=Y, double=2 * Y).to_csv("leaky.csv", index=False)
    text = run("inspect leaky.csv -t y").out
    assert "Target 'y': regression" in text
    assert re.search(r"^seen +date +10 +days, month", text, re.MULTILINE)
    assert "'double' may leak the target" in text
    columns = json.loads(run("inspect leaky.csv --json").out)["columns"]
    assert {"name": "planet", "role": "ignored", "missing": 0, "detail": "constant"} in columns


def test_methods(run):
    names = [method.name for method in evofeatures.list_methods()]
    assert [record["name"] for record in json.loads(run("methods --json").out)] == names
    assert [line.split()[0] for line in run("methods").out.splitlines()[1:]] == names


def test_demo_beats_ridge(run):
    result = run("demo --jobs 1")
    evolved, ridge = map(
        float, re.findall(r"(?:formula|regression) +(-?[\d.]+)$", result.out, re.M)
    )
    assert "energy = " in result.out
    assert evolved > 0.9 > ridge


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv -t y", "absent.csv: No such file"),
        ("fit . -t y", "--target is for tables"),
        ("fit train.csv -t mas", "Did you mean 'mass'"),
        ("fit train.csv -t island --method mapmx-p", "must be numeric"),
        ("fit train.csv -t y --balanced", "is for classes"),
        ("fit train.csv -t y --resize 9x9", "folder of images"),
        ("predict model.json train.csv --probabilities", "holds a regressor"),
        ("fit train.csv -t y --method mapmx", "Unknown method 'mapmx'"),
        ("fit train.csv -t y --param oops", "KEY=VALUE"),
        ("fit train.csv -t y --max-iter 0", "max_iter must be"),
        ("fit train.csv -t y --max-iter many", "--max-iter"),
        ("fit train.csv", "--target"),
        ("fit train.csv -t y --ignore nothing", "no column 'nothing'"),
        ("fit absent.csv -t y -o absent/m.json", "Cannot write absent/m.json"),
        ("fit train.csv -t y -o train.csv", "is an input of this command"),
        ("predict train.csv model.json", "not an evofeatures model"),
        ("predict model.json short.csv", "lacks 'mass', which the model needs"),
        ("predict model.json train.csv -o out.xlsx", "CSV, TSV or Parquet"),
        ("export model.json --to sequel", "Unknown format"),
        ("fitt", "fitt"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(run, model, line, message):
    X.drop(columns="mass").to_csv("short.csv", index=False)
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_failed_run_leaves_the_output_alone(run, model, tmp_path):
    (tmp_path / "out.csv").write_text("old")
    X.assign(mass="heavy").to_csv("bad.csv", index=False)
    result = run("predict model.json bad.csv -o out.csv")
    assert "Row 2, column 'mass': 'heavy' is not a number" in result.err
    assert (tmp_path / "out.csv").read_text() == "old"
    assert not list(tmp_path.glob(".*"))


def test_gzip_on_stdin_in_an_ascii_locale(model):
    content = gzip.compress(X.to_csv(index=False).encode())
    result = subprocess.run(
        [*PROGRAM, "predict", "model.json", "-", "--keep", "island"],
        input=content,
        capture_output=True,
        env={**os.environ, "PYTHONIOENCODING": "ascii"},
    )
    output = pd.read_csv(io.BytesIO(result.stdout))
    assert "São" in output.island.tolist()
    assert_allclose(output.prediction, model.predict(X), rtol=1e-15)


def test_ctrl_c_saves_the_best_model_so_far(run, monkeypatch):
    from evofeatures._search.progress import Progress

    monkeypatch.setattr(Progress, "advance", lambda _: signal.raise_signal(signal.SIGINT))
    result = run(f"fit train.csv -t y -o m.json {SMALL}")
    assert "Interrupted" in result.err
    model = evofeatures.load("m.json")
    assert model.stop_reason_ == "interrupted"
    assert_array_equal(np.isfinite(model.predict(X)), True)


def test_compiling_is_announced_once(capsys, monkeypatch):
    import numba

    from evofeatures._cli import compiling

    monkeypatch.setattr(compiling._Notice, "shown", False)
    with compiling.compile_notice():
        double = numba.njit(lambda x: 2 * x)
        assert (double(1), double(1.5)) == (2, 3.0)
    assert capsys.readouterr().err.count("Compiling") == 1


def test_predict_does_not_import_scikit_learn(model):
    command = [
        sys.executable,
        "-X",
        "importtime",
        *PROGRAM[1:],
        "predict",
        "model.json",
        "train.csv",
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "sklearn" not in result.stderr


def test_help_imports_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *PROGRAM[1:], "--help"], capture_output=True, text=True
    )
    assert all(f"\n  {name} " in result.stdout for name in COMMANDS)
    assert not re.search(r"\| +(numpy|pandas|sklearn|numba|rich)$", result.stderr, re.MULTILINE)


def test_construct_for_a_named_learner(run):
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (200, 2)), columns=["a", "b"])
    table.assign(y=np.where(table.a > table.b, "over", "under")).to_csv("two.csv", index=False)
    options = "two.csv -t y --estimator tree --population-size 20 --max-iter 1 --jobs 1"
    assert run(f"construct {options} -o features.json").status == 0
    assert list(run("transform features.json two.csv").table()) == ["a", "b", "f0"]
    assert run(f"construct {options} --no-passthrough -o features.json").status == 0
    assert list(run("transform features.json two.csv").table()) == ["f0"]
    assert "all columns" in run(f"assess {options} --cv 2").out
    assert "--estimator does not apply" in run(f"assess {options} --as fit").err
