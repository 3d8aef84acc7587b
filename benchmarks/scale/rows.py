"""The default search on a million rows under each loss, and `predict` on ten million."""

import time

import numpy as np
import pandas as pd
from common import friedman, in_new_process, peak_megabytes, show
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from evofeatures import EvolutionaryClassifier, EvolutionaryRegressor, EvolutionarySurvival

LOSSES = ("squared_error", "huber", "quantile", "poisson", "gamma", "tweedie", "log_loss", "cox")


def under(loss: str) -> dict[str, float]:
    """The table is part of the peak."""
    (X, y), random = friedman(1_000_000), np.random.default_rng(0)
    model = EvolutionaryRegressor(loss=loss)
    if loss == "log_loss":
        model, y = EvolutionaryClassifier(), y > np.median(y)
    elif loss == "cox":
        times = random.exponential(np.exp(-y / 5))
        model = EvolutionarySurvival()
        y = pd.DataFrame({"time": times, "event": random.random(len(y)) < 0.7})
    elif loss == "gamma":
        y = random.gamma(5, np.exp(y / 10))
    elif loss in ("poisson", "tweedie"):
        y = random.poisson(np.exp(y / 10))
    model.set_params(random_state=0, verbose=0).fit(X[:300], y[:300])  # Loads the kernels.
    started = time.process_time()
    model.fit(X, y)
    return {"CPU s": time.process_time() - started, "peak MB": peak_megabytes()}


def predictions() -> dict[str, dict[str, float]]:
    train, (X, y), rows = friedman(10_000), friedman(10_000_000, seed=1), {}
    for model in (EvolutionaryRegressor(random_state=0), HistGradientBoostingRegressor()):
        with threadpool_limits(1):
            score = model.fit(*train).score(X[:100_000], y[:100_000])
            started = time.process_time()
            model.predict(X)
            rows[type(model).__name__] = {"CPU s": time.process_time() - started, "test R2": score}
    return rows


if __name__ == "__main__":
    show({loss: in_new_process(under, loss) for loss in LOSSES})
    show(predictions())
