"""Chooses the loss for `loss="auto"`, from how the target's variance depends on its mean.

Squared error is used unless there is clear evidence against it. docs/losses.md sums up the rules.
"""

from typing import NamedTuple

import numpy as np

from evofeatures._losses.by_name import LossChoice
from evofeatures._losses.pilot import pilot_factors, pilot_fit

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 30, 1500, 4_000_000
_PILE_SHARE, _FEW = 0.05, 8
_POWERS = np.arange(0, 2.6, 0.25)
_LEAST_NOISE, _WIDE_NOISE = 0.05, 0.35  # Relative to the mean.
_LEAST_GAIN, _LEAST_EVIDENCE = 0.03, 2.0  # In log likelihood: for a row, and for all.
_HEAVY_TAIL = 2.5  # A skew. An exponential's is 2.
_GAMMA_POWER = 1.4


class NoiseEstimate(NamedTuple):
    """The distribution of a target about its mean, as a pilot fit estimates it."""

    power: float  # The variance grows as the mean to this power.
    gain: float  # The log likelihood that a row gains by a power of 1 or more, over 0.
    noise: float  # The spread of target / mean.
    skew: float  # Of target / mean.
    target_skew: float
    dispersion: float  # The variance over the mean, which is 1 for Poisson counts.
    n_rows: int  # The number of independent rows.

    @property
    def variance_grows(self) -> bool:
        """Whether the variance clearly grows with the mean."""
        return self.gain >= max(_LEAST_GAIN, _LEAST_EVIDENCE / self.n_rows)

    @property
    def variance_may_grow(self) -> bool:
        return self.gain > -1 / self.n_rows

    @property
    def is_wide_and_long_tailed(self) -> bool:
        """Whether the noise is large and skewed. A heavy tail distorts the pilot, and so `gain`."""
        is_heavy = min(self.skew, self.target_skew) >= _HEAVY_TAIL
        return self.noise >= _WIDE_NOISE and (
            is_heavy or (self.variance_may_grow and self.skew >= 1)
        )

    def is_poisson(self, is_small: bool) -> bool:
        """Whether the variance is about the mean. Large counts need more evidence than small."""
        has_evidence = self.variance_may_grow if is_small else self.gain > 2 / self.n_rows
        return has_evidence and self.skew > 0 and 0.75 < self.dispersion < 1.25


def choose_loss(
    features: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    exposure: int | None = None,
    groups: np.ndarray | None = None,
    is_outlier: np.ndarray | None = None,
) -> LossChoice:
    """Choose a regression loss, and give the reason.

    `exposure` is one of the encoded `features`, and `groups` has a code for each row. `is_outlier`
    marks the rows whose target looks like a typing error.
    """
    if is_outlier is not None and is_outlier.any():
        rest = ~is_outlier
        without_outliers = choose_loss(
            features[rest],
            target[rest],
            weights[rest],
            None,
            None if groups is None else groups[rest],
        )
        # Among counts and amounts a huge value may be real, and then belongs in the mean.
        if without_outliers.name != "squared_error" and target[is_outlier].min() > 0:
            return without_outliers
        if np.ptp(target[rest]) > 0:
            count = f"{is_outlier.sum():,} of {len(target):,} rows"
            return _chosen("huber", f"the target is far out in {count}, as if mistyped")
    top = target.max()
    if target.min() < 0:
        return _chosen("squared_error", "the target has negative values")
    if top == target.min():
        return _chosen("squared_error", "the target is constant")
    is_whole = bool((target % 1 == 0).all())
    # Counts reach down to a few. Prices in whole units do not.
    is_count = is_whole and np.quantile(target[target > 0], 0.02) <= _FEW
    if exposure is not None and (is_count or (is_whole and target.min() > 0)):
        return _chosen("poisson", "the target is a count with an exposure")
    if len(target) < _FEWEST_ROWS:
        return _chosen("squared_error", "there are too few rows to show that another suits")
    if np.mean(target == top) >= _PILE_SHARE and np.sum(target == top) > 2:
        return _chosen("squared_error", "many rows lie at the target's upper end, as on a scale")
    estimate = _estimate_noise(features, target, weights, groups)
    if is_whole and estimate.is_poisson(is_count):
        return _chosen("poisson", "the target is a count whose variance is about its mean")
    return _choose_by_noise(estimate, is_count, has_zeros=target.min() == 0)


def _choose_by_noise(estimate: NoiseEstimate, is_count: bool, has_zeros: bool) -> LossChoice:
    """Choose among squared error, Poisson, Tweedie and gamma, by the estimated noise."""
    if estimate.noise < _LEAST_NOISE:
        return _chosen("squared_error", "the target's noise is small beside its size")
    if estimate.variance_grows:
        cause = f"its variance grows about as its mean to the power {max(estimate.power, 1):.2g}"
    elif estimate.is_wide_and_long_tailed:
        cause = "it scatters widely, with a long upper tail"
    else:
        return _chosen("squared_error", "the target's noise does not plainly grow with its size")
    if is_count:
        return _chosen("poisson", f"the target is a count, and {cause}")
    if has_zeros:
        return _chosen("tweedie", f"the target is an amount with zeros, and {cause}", power=1.5)
    if estimate.variance_grows and estimate.power < _GAMMA_POWER:
        return _chosen("poisson", f"the target is above 0, and {cause}")
    return _chosen("gamma", f"the target is above 0, and {cause}")


def _chosen(name: str, cause: str, **parameters: float) -> LossChoice:
    return LossChoice(name, parameters, f"The loss was chosen because {cause}.")


def _estimate_noise(
    features: np.ndarray, target: np.ndarray, weights: np.ndarray, groups: np.ndarray | None
) -> NoiseEstimate:
    """Estimate the variance power on a sample, with the better pilot: of the target or its log."""
    n_rows = int(np.clip(_MOST_CELLS // features.shape[1], 200, _MOST_ROWS))
    rows = np.random.default_rng(0).choice(len(target), min(n_rows, len(target)), replace=False)
    rows[0] = rows[0] if target[rows].any() else target.argmax()
    n_independent = len(rows if groups is None else np.unique(groups[rows]))
    weights, top = weights[rows] / weights[rows].sum(), target[rows].max()
    unit = top * (weights @ (target[rows] / top))
    y = target[rows] / unit
    factors, shift = pilot_factors(features[rows], y), 0.0 if y.min() > 0 else 0.1
    logs = pilot_fit(factors, np.log(y + shift), weights, n_independent)
    from_logs = np.exp(logs)
    from_logs = from_logs * (1 + shift) / (weights @ from_logs) - shift
    pilots = np.array([pilot_fit(factors, y, weights, n_independent), from_logs])
    errors, means = np.abs(y - pilots) + 1e-12, np.maximum(pilots, max(y.min(), shift / 2, 1e-50))
    if shift:  # Noise that is cut off at zero shrinks there, whatever its kind.
        weights = weights * (means.mean(axis=0) >= 0.5)
        weights /= weights.sum()
    # Laplace's likelihood, with its scale profiled out, since a few large errors must not decide.
    scales = means ** (_POWERS[:, None, None] / 2)
    likelihoods = -np.log((errors / scales) @ weights) - np.log(scales) @ weights
    best = likelihoods.max(axis=0).argmax()
    ratios = (y - pilots[best]) / means[best]
    spread = np.quantile(np.abs(ratios), 0.5, weights=weights, method="inverted_cdf")
    return NoiseEstimate(
        # Least squares follows the largest rows too closely to show their noise.
        power=float(_POWERS[likelihoods[:, 1].argmax()]),
        gain=float(likelihoods[_POWERS >= 1].max() - likelihoods[0].max()),
        noise=1.48 * float(spread),
        skew=_skew(ratios, weights),
        target_skew=_skew(y, weights),
        dispersion=float(weights @ (errors[best] ** 2 / means[best])) * float(unit),
        n_rows=n_independent,
    )


def _skew(values: np.ndarray, weights: np.ndarray) -> float:
    centred = values - weights @ values
    return float(weights @ centred**3 / ((weights @ centred**2) ** 1.5 + 1e-300))
