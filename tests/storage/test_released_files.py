"""Files written by earlier releases open whole. Add a folder per format version; never edit one."""

import json

import numpy as np
import pytest

from evofeatures import load
from evofeatures._estimators.model_file import VERSION
from tests.storage.released import MODELS, output, predictions

pytestmark = pytest.mark.filterwarnings("ignore:Of 6 new rows")


def test_every_version_has_fixtures():
    assert {path.parent.name for path in MODELS} == {f"v{n}" for n in range(1, VERSION + 1)}


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_file_gives_what_it_gave(path):
    recorded = json.loads(path.with_name("expected.json").read_bytes())
    expected, model = recorded["models"][path.stem], load(path)
    np.testing.assert_allclose(output(model, recorded), expected["output"], rtol=1e-9, atol=1e-12)
    if "predictions" in expected:
        np.testing.assert_allclose(predictions(model, recorded), expected["predictions"], 1e-9)
    if "front_sizes" in expected:
        assert model.pareto_front_["size"].tolist() == expected["front_sizes"]
    if "classes" in expected:
        assert model.classes_.tolist() == expected["classes"]
    assert list(model.history_.shape) == expected["history_shape"]
    assert model.method == expected["method"]
