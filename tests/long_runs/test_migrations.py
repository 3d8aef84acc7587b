"""Checkpoints of earlier releases resume, with their seed, their history and their best terms."""

import re
import shutil
import zlib
from pathlib import Path

import msgspec
import pytest

from evofeatures import EvolutionaryRegressor, FeatureSelector, load
from evofeatures._search.checkpoint import Checkpoint
from tests.long_runs import mixed, reread
from tests.long_runs.subjects import dated_subject

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FIXTURES = Path(__file__).with_name("fixtures")
MIXED = sorted(FIXTURES.glob("mixed-v*/*.ckpt"))
RESTARTED = ("law", "published", "swarm")
AUTO = [path for path in MIXED if path.stem not in (*RESTARTED, "selector")]
# The columns of some constructed features that the checkpoints hold.
HELD = {
    "mixed-v1/classifier": ["ac", "ab", "abc"],
    "mixed-v1/constructor": ["abc"],
    "mixed-v2/classifier": ["ac"],
    **{f"mixed-v2/{name}": ["abc"] for name in ("constructor", "knobs", "regressor", "steered")},
}


def named(path):
    return f"{path.parent.name}/{path.stem}"


def resuming(fixture, folder):
    if fixture.parent.name == "dated-v1":
        model, X, y, fitting = *dated_subject(fixture.stem), {}
    else:
        model, X, y, fitting = mixed.cases()[fixture.stem]
    if fixture.parent.name == "plain-v2":
        X = X.drop(columns=mixed.READ_OTHERWISE)
    if fixture.stem == "knobs":
        model.set_params(method_params={"generations": 2})
    model._checkpoint = Checkpoint(Path(shutil.copy(fixture, folder)), resume=True)
    return model, X, y, fitting


def stored_history(fixture):
    """The first iteration's fitness, found in the file without the migration."""
    envelope = msgspec.msgpack.decode(fixture.read_bytes().split(b"\n", 1)[1])
    state = msgspec.msgpack.decode(zlib.decompress(envelope["content"]))["state"]

    def fitnesses(part):
        match part:
            case ["tuple", "best_fitness", fitness]:
                yield fitness
            case list() | dict():
                for inner in part.values() if isinstance(part, dict) else part:
                    yield from fitnesses(inner)

    return next(fitnesses(state))


@pytest.mark.parametrize("fixture", AUTO, ids=named)
def test_the_default_fit_keeps_the_history_and_is_offered_the_terms(fixture, tmp_path):
    model, X, y, fitting = resuming(fixture, tmp_path)
    model.fit(X, y, **fitting)
    assert model.history_.best_fitness[0] == stored_history(fixture)
    inherited = model._warm.state.inherited
    assert {frozenset(re.findall(r"[a-z_]+", t)) & {*X} for t in inherited} >= {
        frozenset(columns) for columns in HELD.get(named(fixture), ())
    }
    assert model.stop_reason_ in ("max_iter", "converged")


@pytest.mark.parametrize("name", ["dated-v1/EvolutionaryRegressor", "mixed-v2/regressor"])
def test_an_inherited_term_computes_what_it_did(name, tmp_path):
    model, X, y, _ = resuming(FIXTURES / f"{name}.ckpt", tmp_path)
    terms = [*model.fit(X, y)._warm.state.inherited, "effect(size)"]
    assert EvolutionaryRegressor(fixed_features=terms, max_iter=0).fit(X, y).search_score_ > 0.99
    assert model.search_score_ > 0.99


def test_a_classifier_whose_dates_have_gained_a_season_since(tmp_path):
    model, X, y, _ = resuming(FIXTURES / "dated-v1/EvolutionaryClassifier.ckpt", tmp_path)
    assert model.fit(X, y).score(X, y) > 0.9


def test_the_new_checkpoint_resumes_in_its_turn(tmp_path):
    fixture = FIXTURES / "mixed-v2/classifier.ckpt"
    model, X, y, _ = resuming(fixture, tmp_path)
    first = model.fit(X, y).formula_
    assert model._checkpoint.path.read_bytes() != fixture.read_bytes()
    assert model.fit(X, y).formula_ == first


@pytest.mark.parametrize("name", ["law", "published"])
def test_trees_go_on_over_columns_that_are_read_as_they_were(name, tmp_path):
    fixture = FIXTURES / f"plain-v2/{name}.ckpt"
    model, X, y, _ = resuming(fixture, tmp_path)
    assert model.fit(X, y).history_.best_fitness[0] == stored_history(fixture)


@pytest.mark.parametrize("fixture", [p for p in MIXED if p.stem in RESTARTED], ids=named)
def test_a_search_of_columns_that_are_now_read_otherwise_starts_again(fixture, tmp_path):
    model, X, y, _ = resuming(fixture, tmp_path)
    with pytest.warns(match="starts again, with the checkpoint's seed"):
        model.fit(X, y)
    assert model.stop_reason_ in ("max_iter", "converged")


@pytest.mark.parametrize("fixture", MIXED, ids=named)
@pytest.mark.parametrize("column", ["a", "area", "sold"])
def test_other_data_is_refused(fixture, column, tmp_path):
    model, X, y, fitting = resuming(fixture, tmp_path)
    X.loc[1, column] = X[column][4]
    with pytest.raises(ValueError, match="other data"):
        model.fit(X, y, **fitting)


@pytest.mark.parametrize("case", reread.CASES)
def test_times_with_offsets_and_classes_that_are_now_merged_resume(case, tmp_path, capsys):
    fixture, frame = FIXTURES / f"reread-v2/{case}.ckpt", reread.table(case)
    assert reread.run(case, frame, tmp_path, shutil.copy(fixture, tmp_path)) == 0
    is_named = "--method" in reread.CASES[case]
    assert ("starts again" in capsys.readouterr().err) == is_named
    model = load(tmp_path / "model.json")
    if isinstance(model, FeatureSelector):
        assert {"a", "b", "c"} <= set(model.get_feature_names_out())
    elif not is_named:
        assert model.history_.best_fitness[0] == stored_history(fixture)
        assert model.search_score_ > 0.7


@pytest.mark.parametrize("case", reread.CASES)
def test_another_offset_or_spelling_is_other_data(case, tmp_path, capsys):
    fixture, frame = FIXTURES / f"reread-v2/{case}.ckpt", reread.table(case)
    if "seen" in frame:
        frame.loc[1, "seen"] = frame.seen[1][:-6] + "+05:00"
    else:
        frame.loc[1, "y"] = frame.y[1].upper()
    assert reread.run(case, frame, tmp_path, shutil.copy(fixture, tmp_path)) == 2
    assert "other data" in capsys.readouterr().err


def test_the_default_selector_resumes(tmp_path):
    model, X, y, _ = resuming(FIXTURES / "mixed-v2/selector.ckpt", tmp_path)
    assert {"a", "b", "c"} <= set(model.fit(X, y).get_feature_names_out())


def test_the_knobs_that_remain_must_still_agree(tmp_path):
    model, X, y, _ = resuming(FIXTURES / "mixed-v2/knobs.ckpt", tmp_path)
    with pytest.raises(ValueError, match=r"method_params was \{'generations': 2\}"):
        model.set_params(method_params=None).fit(X, y)


@pytest.mark.parametrize(
    "model",
    [
        EvolutionaryRegressor(method_params={"polish": False}),
        EvolutionaryRegressor(method_params={"distil": True}),
        FeatureSelector("pso-be", method_params={"divisions": 2}),
    ],
)
def test_a_removed_knob_is_said_to_be_gone(model):
    with pytest.raises(ValueError, match=r"is gone since 0\.3: .* Leave it out"):
        model.fit(mixed.table(1)[["b", "c"]], mixed.ROW % 2)
