"""The commands that give a table to sign, watch it, and renew it."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from evofeatures import load, save
from tests.effects.subjects import add_up, book, fitted


@pytest.fixture
def rating(cli):
    save(fitted("poisson", "bands"), "model.json")
    X, y = book("poisson", seed=1, shift=0.2)
    X.assign(claims=y).to_csv("new.csv", index=False)
    return X


def test_the_exported_table_alone_gives_the_predictions(cli, rating):
    result = cli("export model.json --to table")
    table = result.table().astype({"effect": float})
    assert "'=plain" in set(table.level)  # So that a spreadsheet keeps it as text.
    scores = add_up(table.replace("'=plain", "=plain"), rating)
    assert_allclose(
        rating.years * np.exp(scores), cli("predict model.json new.csv").table().prediction
    )
    assert "conditional on the formula's terms" in result.err


def test_the_exported_points_lead_to_the_probabilities(cli):
    model, X = fitted("two", "bands"), book("two", 200, seed=1)[0]
    save(model, "model.json")
    table = cli("export model.json --to points --points 500 --doubling 40").table()
    totals = table[table.term == "(total)"]
    scores = add_up(table.replace("'=plain", "=plain"), X, "points")
    chances = np.interp(scores, totals.points, totals.probability.astype(float))
    assert_allclose(chances, model.predict_proba(X)[:, 0], atol=0.015)


def test_a_refit_shows_what_moves(cli, rating):
    result = json.loads(cli("refit model.json new.csv -o new.json --json").out)
    old, new = (load(path) for path in ("model.json", "new.json"))
    assert_allclose(
        [row["old"] for row in result["effects"]], old.effect_table().effect, atol=1e-12
    )
    moves = {row["change"]: row["rows"] for row in result["moves"]}
    assert moves["up 20% or more"] == np.sum(new.predict(rating) / old.predict(rating) >= 1.2) > 0
    assert sum(moves.values()) == len(rating)
    assert "up 20% or more" in cli("refit model.json new.csv").out
    assert "(total)" in json.loads(cli("score model.json new.csv --json").out)["flags"]
    assert "(total)" not in json.loads(cli("score new.json new.csv --json").out)["flags"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("export model.json --to points", "needs two classes"),
        ("export model.json --to table --odds 3", "--odds is for --to points"),
        ("export model.json --to python --reasons 2", "--reasons is for --to sql"),
        ("explain model.json new.csv --reasons 1 --towards bad", "'higher' or 'lower'"),
        ("refit model.json short.csv", "lacks 'region'"),
        ("refit model.json new.csv -o model.json", "is an input"),
    ],
)
def test_a_mistake_is_one_line(cli, rating, line, cause):
    rating.drop(columns="region").assign(claims=1).to_csv("short.csv", index=False)
    result = cli(line)
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert cause in result.err
