"""The model files of earlier releases, and what each gives on the recorded inputs."""

from pathlib import Path

import numpy as np
import pandas as pd

from evofeatures import FeatureSelector, ImageClassifier

FIXTURES = Path(__file__).with_name("fixtures")
MODELS = sorted(path for path in FIXTURES.glob("v*/*.json") if path.stem != "expected")


def output(model, recorded):
    if isinstance(model, ImageClassifier):
        return model.decision_function(np.array(recorded["images"]))
    if isinstance(model, FeatureSelector):
        return model.get_support(indices=True)
    run = next(
        getattr(model, name)
        for name in ("decision_function", "predict", "transform")
        if hasattr(model, name)
    )
    return run(pd.DataFrame(recorded["rows"]))


def predictions(model, recorded):
    """The chances of survival or of each class, where it has them. A panel's are its model's."""
    rows = pd.DataFrame(recorded["rows"])
    if hasattr(model, "predict_survival"):
        return model.predict_survival(rows, [3, 12])
    names = ("predict_proba", "predict", "transform")
    return next(getattr(model, name) for name in names if hasattr(model, name))(rows)
