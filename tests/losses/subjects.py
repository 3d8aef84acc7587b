"""A simulated book of insurance policies, with a target for each kind of loss."""

import numpy as np
import pandas as pd

N = 400
QUICK = {"max_iter": 1, "random_state": 0}

_random = np.random.default_rng(0)
POLICIES = pd.DataFrame(
    {
        "age": _random.integers(18, 80, N),
        "power": _random.uniform(40, 200, N).round(1),
        "area": _random.choice(["city", "town", "rural"], N),
        "years": _random.uniform(0.1, 3, N).round(2),
    }
)
X = POLICIES.drop(columns="years")
RISK = 0.012 * X.power - 0.025 * X.age + 0.7 * (X.area == "city")
CLAIMS = pd.Series(_random.poisson(POLICIES.years * np.exp(RISK)), name="claims")
COST = pd.Series(_random.gamma(8, 100 * np.exp(RISK)).round(2), name="cost")
WEIGHTS, HOUSEHOLD = _random.uniform(0.5, 2, N).round(2), np.arange(N) // 4
_event, _censoring = _random.exponential([12 * np.exp(-RISK), np.full(N, 25.0)])
LAPSES = pd.DataFrame(
    {"time": np.ceil(np.minimum(_event, _censoring)), "event": _event < _censoring}
)
