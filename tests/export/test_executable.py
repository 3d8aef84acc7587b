"""SQL and Python exports equal the model, by running them."""

import itertools
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from msgspec.structs import replace
from numpy.testing import assert_allclose

from evofeatures import EvolutionaryClassifier, EvolutionaryRegressor, EvolutionarySurvival
from evofeatures._export.python import to_python
from evofeatures._export.sql import to_sql
from evofeatures._model.formula import Input, Term
from evofeatures._tables.learn import learn_one_hot
from evofeatures._trees.primitives import BY_NAME, LIMIT, PRIMITIVES, TINY
from tests.export.engines import DIALECTS, ENGINES, run_export, run_module, run_sql
from tests.export.formulas import expected, formula_of, numeric_table, random_program, raw_inputs
from tests.model.subjects import fitted, policies, rating
from tests.tables.samples import AWKWARD_NAMES, mixed_table, surprising_rows

each_engine = pytest.mark.parametrize("engine", ENGINES)
each_dialect = pytest.mark.parametrize("dialect", DIALECTS)
SMALL = {"method": "mapmx-p", "population_size": 20, "max_iter": 3, "random_state": 0}


def assert_agrees(engine, formula, encoding, frame, atol=1e-9):
    actual = run_export(engine, formula, encoding, frame)
    assert_allclose(actual, expected(formula, encoding, frame), rtol=1e-9, atol=atol)


@each_engine
def test_every_operator_on_edge_values(engine):
    edges = [0.0, 5e-324, 1e-200, TINY / 2, TINY, 0.5, 1.0, 3.0, 1e8, LIMIT, 1e300]
    edges += [-edge for edge in edges]
    frame = pd.DataFrame(itertools.product(edges, edges), columns=["a", "b"])
    programs = [[*[0, 1, 0][: p.arity], p.name] for p in PRIMITIVES]
    programs += [[*[-2.0, 3.0, 0.5][: p.arity], p.name] for p in PRIMITIVES]
    formula, encoding = formula_of(programs, raw_inputs(2)), learn_one_hot(frame)
    # PostgreSQL's export rounds the tiniest values to zero, so that no product underflows.
    as_read = frame.mask(frame.abs() < 1e-146, 0.0) if engine == "postgresql" else frame
    actual = run_export(engine, formula, encoding, frame)
    assert_allclose(actual, expected(formula, encoding, as_read), rtol=1e-9, atol=1e-9)


@each_engine
def test_products_neither_overflow_nor_underflow(engine):
    frame = pd.DataFrame({"a": [1e-100, 1e-9, 0.3, 7.0, 1e15, -1e15, 0.0]})
    programs = [
        [0, *["square"] * 30],
        [0, *[0, "mul"] * 40],
        [0, *[1e15, "div"] * 40],
        [0, *[1e15, "aq"] * 40],
        [0, *[0.0, "div"] * 40],
        [0, 1e-300, "mul"],
    ]
    encoding = learn_one_hot(frame)
    assert_agrees(engine, formula_of(programs, raw_inputs(1)), encoding, frame)
    assert_agrees(engine, formula_of(programs, raw_inputs(1), [1e-300] * 6), encoding, frame)


@each_engine
def test_every_kind_of_encoded_feature(engine):
    encoding = learn_one_hot(mixed_table())
    kinds = {feature.kind for feature in encoding.features}
    assert kinds == {"value", "equals", "missing", "days", "month", "weekday", "hour"}
    count = len(encoding.features)
    formula = formula_of([[index] for index in range(count)], raw_inputs(count))
    assert_agrees(engine, formula, encoding, pd.concat([mixed_table(), surprising_rows()]))


@each_engine
def test_awkward_names_stay_text(engine):
    frame = numeric_table(len(AWKWARD_NAMES))[0].set_axis(AWKWARD_NAMES, axis=1)
    count = frame.shape[1]
    formula = formula_of([[i] for i in range(count)], raw_inputs(count), range(1, count + 1))
    assert_agrees(engine, formula, learn_one_hot(frame), frame)


@each_engine
def test_integer_columns_do_not_divide_as_integers(engine):
    frame = pd.DataFrame({"a": [1, 7, 2**40], "b": [2, 3, 2**40]})
    formula = formula_of([[0, 1, "div"], [0, 1, "mul"], [1.0, 2.0, "div"]], raw_inputs(2))
    assert_agrees(engine, formula, learn_one_hot(frame), frame)


@each_engine
@pytest.mark.parametrize(("n_terms", "n_nodes"), [(60, 17), (1, 1000), (400, 3)])
def test_large_random_formulas(engine, n_terms, n_nodes):
    rng = np.random.default_rng(n_terms)
    frame, encoding = numeric_table()
    # The sine of a huge number would magnify the last bit.
    tame = [p for p in PRIMITIVES if n_nodes < 100 or p.name not in ("sin", "cos")]
    programs = [random_program(rng, n_nodes, 4, tame) for _ in range(n_terms)]
    inputs = [Input(index, 0.1, 1.3, -2.0, 2.0) for index in range(4)]
    formula = formula_of(programs, inputs, rng.normal(size=n_terms).tolist())
    assert_agrees(engine, formula, encoding, frame)


def nested(name, depth):
    return [*[0] * depth * (BY_NAME[name].arity - 1), 1, *[name] * depth]


@each_engine
def test_deep_nesting_of_every_operator(engine):
    frame, encoding = numeric_table()
    # A long chain of logarithms is chaotic: it magnifies the last bit.
    programs = [nested(name, 8 if name == "log" else 60) for name in BY_NAME]
    formula = formula_of(programs, raw_inputs(2))
    assert_agrees(engine, formula, encoding, frame)


@pytest.mark.parametrize("name", BY_NAME)
def test_size_grows_linearly_with_depth(name):
    _, encoding = numeric_table()
    exports = [to_python, *(lambda f, e, d=d: to_sql(f, e, dialect=d) for d in DIALECTS)]
    for export in exports:
        formulas = (formula_of([nested(name, depth)], raw_inputs(2)) for depth in (12, 36, 60))
        small, medium, large = (len(export(formula, encoding)) for formula in formulas)
        assert large - medium <= 1.6 * (medium - small)


@each_engine
def test_formula_that_reads_no_column(engine):
    frame, encoding = numeric_table()
    assert_agrees(engine, formula_of([], [], []), encoding, frame)
    assert_agrees(engine, formula_of([[2.0, "sin"]], []), encoding, frame)


@each_engine
@pytest.mark.parametrize("scale", [1, 1e300, 1e-300])
def test_fitted_model_on_new_rows(engine, scale):
    X = mixed_table()
    y = (X.mass.fillna(50) * (1 + (X.island == "Dream")) + X.visits**2) * scale
    X, new = (frame.assign(visits=frame.visits * scale) for frame in (X, surprising_rows()))
    model = EvolutionaryRegressor(**SMALL, operators=list(BY_NAME)).fit(X, y)
    assert model.expressions_
    assert_agrees(engine, model._formula, model._encoding, new, atol=1e-9 * scale)


@each_dialect
def test_sql_keeps_columns_and_quotes_the_table(dialect):
    frame, encoding = numeric_table(n_rows=3)
    frame['the "id"'] = ["a", "b", "c"]
    formula = formula_of([nested("div", 3)], raw_inputs(2), [1.0])
    for table in ('my "table"; --', "step0"):
        query = to_sql(formula, encoding, table, dialect, keep=['the "id"'])
        names, rows = run_sql(dialect, query, frame, table)
        assert names == ['the "id"', "prediction"]
        assert [row[0] for row in rows] == ["a", "b", "c"]


def test_sql_table_may_have_a_schema():
    frame, encoding = numeric_table()
    formula = formula_of([[0]], raw_inputs(1))
    assert run_sql("sqlite", to_sql(formula, encoding, "temp.data", "sqlite"), frame)[0] == ["f0"]
    assert 'FROM "a.b" AS t' in to_sql(formula, encoding, '"a.b"')


@each_dialect
def test_sql_fails_on_an_absent_column(dialect):
    frame, encoding = numeric_table()
    query = to_sql(formula_of([[0]], raw_inputs(1)), encoding, dialect=dialect)
    with pytest.raises(Exception, match="c0"):
        run_sql(dialect, query, frame.drop(columns="c0"))


@pytest.mark.parametrize("engine", ["python", "duckdb", "sqlite"])
def test_numbers_loaded_as_text(engine):
    encoding = learn_one_hot(pd.DataFrame({"a": [1.0, 5.0, 9.0]}))
    frame = pd.DataFrame({"a": ["2.5", "NA", "", None, "-1e3"]})
    actual = run_export(engine, formula_of([[0]], raw_inputs(1)), encoding, frame)
    assert actual[:, 0].tolist() == [2.5, 5, 5, 5, -1000]


def test_sql_refusals():
    frame = pd.DataFrame({"a": [1.0, 2.0], "A": [4.0, 3.0]})
    formula, encoding = formula_of([[1]], raw_inputs(2)), learn_one_hot(frame)
    with pytest.raises(ValueError, match="only in letter case"):
        to_sql(formula, encoding)
    with pytest.raises(ValueError, match="Did you mean 'sqlite'"):
        to_sql(formula, encoding, dialect="sqllite")
    assert_agrees("postgresql", formula, encoding, frame)


def test_python_module_takes_other_containers():
    X, new = mixed_table(), surprising_rows()
    encoding = learn_one_hot(X)
    count = len(encoding.features)
    formula = formula_of([[index] for index in range(count)], raw_inputs(count))
    transform = run_module(to_python(formula, encoding))["transform"]
    tables = [pl.from_pandas(new), new.to_dict("list"), new.to_dict("records"), new.to_numpy()]
    for table in tables:
        assert_allclose(transform(table), expected(formula, encoding, new), rtol=1e-12)
    assert_allclose(transform(new.iloc[4].to_dict()), expected(formula, encoding, new)[[4]])


def test_python_module_needs_only_numpy(tmp_path):
    encoding = learn_one_hot(np.array([[1.0, 2.0], [3.0, 5.0]]))
    source = to_python(formula_of([[0, 1, "mul"]], raw_inputs(2), [2.0]), encoding)
    (tmp_path / "model.py").write_text(source, encoding="ascii")
    script = (
        "import sys, model; print(model.predict([[3, 4]]), "
        "{'evofeatures', 'pandas', 'scipy'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert result.stdout.decode().strip() == "[24.5] set()"


@each_engine
@pytest.mark.parametrize(("link", "exposure"), [("log", True), ("log", False), ("identity", False)])
def test_tables_link_and_exposure(engine, link, exposure):
    new = policies(120, seed=1)
    new.loc[:3, "region"] = ["Atlantis", "NA", " north ", ""]
    new.loc[:2, "age"] = [-1e9, 1e9, 45.0]
    new.loc[:1, "sold"] = pd.NaT
    assert_agrees(engine, *rating(link, exposure), new, atol=1e-12)


@each_engine
@pytest.mark.parametrize("years", [0.0, -1.0, np.nan])
def test_an_exposure_that_is_not_above_zero_is_an_error(engine, years):
    new = policies(5)
    new.loc[3, "years"] = years
    with pytest.raises(Exception, match=r"exposure.* must be above 0"):
        run_export(engine, *rating(), new)


@each_dialect
def test_sql_names_each_term_and_reads_each_column_once(dialect):
    formula, encoding = rating()
    query = to_sql(formula, encoding, dialect=dialect)
    assert "WHEN cell_region IN ('north', 'o''ahu (west)') THEN 0.25" in query
    assert query.count("'n/a'") == query.count("'north'") == 1
    assert "1e-130" not in query
    assert 't."' not in query[query.index("inputs AS") :]
    names = "term_1_region, term_2_age_smoker, term_3_sold_age, term_4_age"
    terms = query[: query.rindex("SELECT")] + f"SELECT {names} FROM terms"
    explained = fitted(formula, encoding).explain(policies()).iloc[:, 1:5]
    assert_allclose(np.array(run_sql(dialect, terms, policies())[1], float), explained, atol=1e-12)


@pytest.fixture(scope="module")
def constrained():
    X, rng = policies(300).drop(columns="sold"), np.random.default_rng(0)
    risk = np.sin(X.age.fillna(50) / 9) + X.age.fillna(50) / 30 + (X.region == "north")
    time = rng.exponential(np.exp(-risk))
    targets = {
        EvolutionaryRegressor: rng.poisson(np.exp(risk) * X.years),
        EvolutionaryClassifier: time < np.median(time),
        EvolutionarySurvival: pd.DataFrame({"time": time, "event": rng.random(300) < 0.8}),
    }
    models = [kind(monotonic_cst={"age": 1}, max_iter=2, random_state=0) for kind in targets]
    models[0].set_params(loss="poisson", exposure="years")
    return X, [model.fit(X, y) for model, y in zip(models, targets.values(), strict=True)]


@each_engine
def test_constraints_hold_far_outside_the_training_range(engine, constrained):
    X, models = constrained
    ages = [-1e300, -1e6, *np.linspace(-20, 120, 57), 1e6, 1e300]
    new = X.iloc[np.repeat(range(4), len(ages))].assign(age=ages * 4)
    for model in models:
        has_classes = hasattr(model, "classes_")
        if engine == "python":
            module = run_module(model.to_python())
            actual = module["predict_proba"](new)[:, 1] if has_classes else module["predict"](new)
        else:
            actual = [row[-1] for row in run_sql(engine, model.to_sql(dialect=engine), new)[1]]
        with warnings.catch_warnings(action="ignore"):
            wanted = model.predict_proba(new)[:, 1] if has_classes else model.predict(new)
        assert_allclose(actual, wanted, rtol=1e-9, atol=1e-12)
        steps = np.diff(np.reshape(actual, (4, -1)))
        assert steps.min() >= 0 < steps.max()


def test_python_module_gives_survival_curves(constrained):
    X, (*_, model) = constrained
    times = [0, 0.01, 0.1, 0.3]
    actual = run_module(model.to_python())["predict_survival"](X, times)
    assert_allclose(actual, model.predict_survival(X, times), rtol=1e-9)


@each_engine
def test_a_table_times_input_one_is_not_a_table_times_the_number_one(engine):
    formula, encoding = rating()
    table = formula.terms[0].table
    terms = tuple(Term(program, 0.0, 99.0, 0.0, table) for program in [(1.0,), (1,), (0,)])
    formula = replace(formula, terms=terms, outputs=(), link="identity", exposure=None)
    wanted = expected(formula, encoding, policies())
    assert_allclose(run_export(engine, formula, encoding, policies()), wanted)
    assert (wanted[:, 0] != wanted[:, 1]).any()
