"""An edit that comes with a fresh checksum is refused or harmless, in every kind of model."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evofeatures import load
from evofeatures._estimators.model_file import checksum
from tests.storage.released import MODELS, output

OTHERS = [None, -1, 0, 3, 10**6, 2**70, 0.0, -1e308, 1e308, "", "add", "equals", "date", [], {}]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("source", MODELS, ids=lambda path: path.stem)
@settings(max_examples=60)
@given(st.data())
def test_any_edit(source, tmp_path_factory, data):
    document = json.loads(source.read_bytes())
    parent = content = document["model"]
    key = data.draw(st.sampled_from(["encoding", "state", "state", "state", *content]))
    while isinstance(parent[key], dict | list) and parent[key] and data.draw(st.integers(0, 9)):
        parent = parent[key]
        keys = list(parent if isinstance(parent, dict) else range(len(parent)))
        key = data.draw(st.sampled_from(keys))
    if data.draw(st.integers(0, 4)):
        parent[key] = data.draw(st.sampled_from(OTHERS))
    else:
        del parent[key]
    path = tmp_path_factory.getbasetemp() / "fuzzed.json"
    path.write_text(json.dumps({**document, "checksum": checksum(content)}))
    try:
        result = output(load(path), json.loads(source.with_name("expected.json").read_bytes()))
    except ValueError:
        return
    assert np.isfinite(result).all()
