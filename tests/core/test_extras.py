"""Without an extra, the feature that needs it names it."""

import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from evofeatures import assess, plots
from evofeatures._image.files import read_image

X = np.random.default_rng(0).normal(size=(30, 2))


@pytest.mark.parametrize(
    ("module", "extra", "use"),
    [
        ("matplotlib", "plots", lambda: plots.residuals(X[:, 0], X[:, 1])),
        ("PIL.ImageOps", "images", lambda: read_image(Path("any.png"), None)),
        ("distributed", "dask", lambda: assess(Ridge(), X, X[:, 0], scheduler="unused")),
    ],
)
def test_the_extra_is_named(module, extra, use, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"evofeatures\[{extra}\]"):
        use()
