"""What `loss="auto"` takes for a price or a count, and what it does not."""

import numpy as np
import pytest

from evofeatures._losses.choose import choose_loss

N = 600
RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(1, 5, (N, 4))
A, B, C, _ = X.T
MEAN, NOISE = np.exp(0.5 * A - 0.3 * B), RANDOM.normal(size=N)
TARGETS = {
    "gamma": {
        "a price": 100 * RANDOM.gamma(10, MEAN / 10),
        "a price in whole units": np.round(5000 * MEAN * np.exp(0.2 * NOISE)),
        "a cost that nothing predicts": RANDOM.gamma(1.5, 900, N),
    },
    "poisson": {
        "rare events": RANDOM.poisson(0.1 * MEAN),
        "common events": RANDOM.poisson(5 * MEAN),
        "overdispersed": RANDOM.poisson(4 * RANDOM.gamma(1, MEAN)),
    },
    "tweedie": {"claims": RANDOM.gamma(2, 500, N) * RANDOM.poisson(0.3 * MEAN)},
    "squared_error": {
        "negative": MEAN * NOISE,
        "constant": np.full(N, 3.0),
        "additive noise": 10 + 2 * A + B + NOISE,
        "additive noise, rounded": np.round(5 + 3 * A + B + NOISE),
        "additive noise on growth": 3 + np.exp(A) + NOISE,
        "additive noise on a ratio": 3 + A * B**2 / C + NOISE / 2,
        "skewed additive noise": 3 * A + RANDOM.exponential(2, N),
        "noise cut off at zero": np.maximum(A - 2 + NOISE / 2, 0),
        "a clean product": A * B / C**2,
        "a clean decay": 5 * np.exp(-0.7 * A * B),
        "a rating": np.clip(np.round(A + NOISE), 1, 5),
    },
}
CASES = [pytest.param(y, loss, id=name) for loss in TARGETS for name, y in TARGETS[loss].items()]


def choose(y, features=X, **more):
    return choose_loss(features, y.astype(float), np.ones(len(y)), **more)


@pytest.mark.parametrize(("y", "loss"), CASES)
def test_the_choice_suits_the_target_and_gives_its_reason(y, loss):
    choice = choose(y)
    assert choice.name == loss
    assert "because" in choice.reason
    choice.on(y.astype(float), np.ones(N)).check()


@pytest.mark.parametrize("seed", range(100, 108))
def test_a_heavy_tail_with_zeros_is_a_count_or_an_amount_unless_the_noise_is_additive(seed):
    random = np.random.default_rng(seed)
    features = random.normal(size=(N, 4))
    growth, noise = np.exp(1 + 1.5 * features[:, 0]), random.normal(size=N)
    amounts = growth * np.exp(1.2 * noise)
    assert choose(random.poisson(amounts), features).name == "poisson"
    assert choose(amounts * (random.random(N) < 0.5), features).name == "tweedie"
    assert choose(np.maximum(3 + 2 * growth + 10 * noise, 0), features).name == "squared_error"


@pytest.mark.parametrize("seed", range(4))
def test_noise_in_proportion_to_the_mean_needs_no_long_tail(seed):
    y = np.random.default_rng(seed).gamma(50, (1 + A) * (1 + (B > 2)) / 50)
    assert choose(y).name == "gamma"


@pytest.mark.parametrize("unit", [1e-300, 1e-6, 1e23, 1e300])
def test_units_do_not_matter(unit):
    assert choose(TARGETS["gamma"]["a price"] * unit, X * unit).name == "gamma"
    assert choose((10 + A + NOISE) * unit, X * unit).name == "squared_error"


def test_a_count_with_an_exposure_needs_no_more_evidence():
    assert choose(np.arange(10) % 3, X[:10], exposure=0).name == "poisson"


def test_one_event_in_a_long_table():
    assert choose(np.arange(6000) == 17, np.tile(X, (10, 1))).name in ("poisson", "squared_error")
