"""A checkpoint of the first default search goes on from the best formula that it holds."""

import shutil
from pathlib import Path

import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from evofeatures._gp.auto import search
from evofeatures._search.checkpoint import Checkpoint
from tests.long_runs.subjects import dated_subject

FIXTURES = Path(__file__).with_name("fixtures") / "dated-v1"


def resuming(name, folder):
    model, X, y = dated_subject(name)
    model._checkpoint = Checkpoint(Path(shutil.copy(FIXTURES / f"{name}.ckpt", folder)), True)
    return model, X, y


@pytest.mark.parametrize(
    ("name", "head", "least"),
    [
        ("EvolutionaryRegressor", LinearRegression(), 0.9999),
        # A checkpoint holds the formula from before distillation.
        ("EvolutionaryClassifier", LogisticRegression(C=1e4, max_iter=1000), 0.93),
    ],
)
def test_its_terms_mean_what_they_meant(name, head, least, tmp_path, monkeypatch):
    offered, released_terms = [], search.released_terms

    def watched(state, problem):
        (terms,), history = released_terms(state, problem)
        offered.append(problem.rows.values(terms)[:, : problem.rows.n_rows].T.astype(float))
        return [terms], history

    monkeypatch.setattr(search, "released_terms", watched)
    model, X, y = resuming(name, tmp_path)
    assert model.fit(X, y).score(X, y) > least - 0.03
    assert head.fit(offered[0], y).score(offered[0], y) > least


def test_other_data_is_still_refused(tmp_path):
    model, X, y = resuming("EvolutionaryRegressor", tmp_path)
    with pytest.raises(ValueError, match="other data"):
        model.fit(X.assign(a=X.a + 1), y)
