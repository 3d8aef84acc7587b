"""The standard error of a law's predictions, from its constants' covariance by the delta method."""

import numpy as np

from evofeatures._laws.equations.curve import Curve
from evofeatures._model.law import LawRecord
from evofeatures._tables.encoding import Encoding
from evofeatures._trees.expression import from_postfix


def curve_errors(law: LawRecord, encoding: Encoding, features: np.ndarray) -> np.ndarray:
    """The standard error at each row of encoded `features`, whose batches must all be known."""
    equation = law.equation
    assert equation
    if equation.covariance_root is None:
        return np.full(len(features), np.inf)
    batches = np.zeros(len(features), int)
    if law.batch_feature is not None:
        labels = encoding.categories[encoding.names[encoding.features[law.batch_feature].column]]
        places = np.array([law.batches.index(x) if x in law.batches else 0 for x in labels])
        batches = places[features[:, law.batch_feature].astype(int)]
    curve = Curve(
        from_postfix(equation.program),
        len(equation.features),
        tuple(c.name for c in equation.constants),
    )
    batch_of = [batches if c.by_batch else np.zeros_like(batches) for c in equation.constants]
    values = [
        np.array([estimate.value for estimate in c.estimates])[rows]
        for c, rows in zip(equation.constants, batch_of, strict=True)
    ]
    slopes = curve.evaluate(features[:, equation.features].T, values, range(len(equation.fitted)))[
        1
    ]
    root, first = np.array(equation.covariance_root, ndmin=2), 0
    spread = np.zeros((len(features), root.shape[1]))
    with np.errstate(over="ignore"):
        for k, constant in enumerate(equation.fitted):
            # The slope is NaN where the curve is only a limit, as `1/(1 + k/x)` is at x = 0.
            slope = np.where(np.isnan(slopes[k]), 0.0, slopes[k])
            spread += np.reshape(slope, (-1, 1)) * root[first + batch_of[k]]
            first += len(constant.estimates)
    return np.hypot.reduce(spread, axis=1, initial=0.0)
