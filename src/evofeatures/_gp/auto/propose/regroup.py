"""Merges a category's like levels into the groups of one table of effects."""

import numpy as np

from evofeatures._gp.auto.propose.scan import LevelSums


def regroup(
    sums: LevelSums, current: np.ndarray, noise: float, least_gain: float, most_groups: int
) -> tuple[list[tuple[tuple[int, ...], float]], float]:
    """Each group's codes and effect, and the forecast change in the summed deviance.

    `current` is each code's effect now. Levels are shrunk towards their mean by how little they
    show, and neighbours then merge until keeping a pair apart gains `least_gain`. The group of the
    last code, which any unseen level joins, is the base: it is left out, and its effect is zero.
    """
    curvature = sums.curvature + 1e-12 * sums.curvature.sum() + 1e-300
    observed = current + sums.pull / curvature
    is_alone = sums.curve == 1.0  # Then the intercept can move, to take up the base's effect.
    mean = curvature @ observed / curvature.sum() if is_alone else 0.0
    n_seen = np.count_nonzero(sums.curvature)
    spread = (curvature @ (observed - mean) ** 2 - noise * (n_seen - 1)) / curvature.sum()
    weights = curvature + noise / max(spread, 1e-6 * noise / curvature.sum(), 1e-300)
    shrunk = mean + (observed - mean) * curvature / weights
    # A level that few rows have should not pull a group away from where its rows are.
    weights = np.minimum(weights, 2 * curvature)
    if not is_alone:
        shrunk[-1], weights[-1] = 0.0, 1e6 * weights.sum()
    order = shrunk.argsort(kind="stable")
    groups, effects, weights = [[code] for code in order.tolist()], shrunk[order], weights[order]
    while len(groups) > 1:
        gains = np.diff(effects) ** 2 / (1 / weights[:-1] + 1 / weights[1:])
        j = int(gains.argmin())
        if gains[j] >= least_gain and len(groups) - 1 <= most_groups:
            break
        joint = weights[j] + weights[j + 1]
        effects[j], weights[j] = effects[j : j + 2] @ weights[j : j + 2] / joint, joint
        groups[j] += groups.pop(j + 1)
        effects, weights = np.delete(effects, j + 1), np.delete(weights, j + 1)
    proposed = np.zeros(len(current))
    for group, effect in zip(groups, effects, strict=True):
        proposed[group] = effect
    change = curvature @ ((observed - proposed) ** 2 - (observed - current) ** 2)
    kept = [group for group in groups if len(current) - 1 not in group]
    return [(tuple(sorted(g)), float(proposed[g[0]] - proposed[-1])) for g in kept], float(change)
