"""Files written by earlier releases open whole. Add a folder per format version; never edit one."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from evofeatures import FeatureSelector, load
from evofeatures._estimators.model_file import VERSION

FIXTURES = Path(__file__).with_name("fixtures")
MODELS = sorted(path for path in FIXTURES.glob("v*/*.json") if path.stem != "expected")


def test_every_version_has_fixtures():
    assert {path.parent.name for path in MODELS} == {f"v{n}" for n in range(1, VERSION + 1)}


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_file_gives_what_it_gave(path):
    recorded = json.loads(path.with_name("expected.json").read_bytes())
    rows, expected, model = (
        pd.DataFrame(recorded["rows"]),
        recorded["models"][path.stem],
        load(path),
    )
    if isinstance(model, FeatureSelector):
        output = model.get_support(indices=True)
    else:
        output = model.predict(rows) if hasattr(model, "predict") else model.transform(rows)
    np.testing.assert_allclose(output, expected["output"], rtol=1e-9, atol=1e-12)
    assert model.pareto_front_["size"].tolist() == expected["front_sizes"]
    assert list(model.history_.shape) == expected["history_shape"]
    assert model.method == expected["method"]
