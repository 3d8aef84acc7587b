"""What a user must be told about a panel: that it is empty, full, chance or confounded."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import linalg, stats
from scipy.spatial.distance import cdist

from evofeatures._selection.panel.adjusted import MOST_BATCHES
from evofeatures._selection.panel.study import FIRST_SHARE, USUAL_LEVEL, PanelStudy

_HELD_OUT_Z = 2.5  # Folds share rows, so chance gives more spread than a normal deviate has.
_NEIGHBOURS, _NEIGHBOUR_ROWS = 5, 2000
_CONFOUNDED, _INSEPARABLE = 0.1, 0.9  # Shares of the target that a covariate explains.


class PanelWarning(UserWarning):
    """A panel is empty, cut short, no better than chance, or confounded."""


def nothing_found(study: PanelStudy) -> str:
    q_values = study.adjusted.q_values
    if not study.adjusted.targets.any():
        return "The panel is empty: the covariates leave nothing of the target to explain."
    beyond = " beyond the covariates" if study.adjusted.n_fitted else ""
    return (
        f"No marker passes fdr={study.fdr:g}, so the panel is empty: these rows show no column to "
        f"be related to the target{beyond}. The smallest q-value is {q_values.min():.2g}, and a "
        f"first marker needs {FIRST_SHARE * (study.fdr or 0):.2g}."
    )


def cut_short(study: PanelStudy) -> str:
    return (
        f"The panel stops at its limit of {len(study.panel):,} markers, and more may pass "
        f"fdr={study.fdr:g}. For a small panel, which may also predict better, set max_features "
        "(--max-features) too."
    )


def no_better_than_chance(
    study: PanelStudy, features: Sequence[int], held_out_z: float
) -> str | None:
    """A warning, unless a test, the inner folds or the nearest neighbours support the markers."""
    adjusted = study.adjusted
    markers = [feature for feature in features if adjusted.is_candidate[feature]]
    if not markers or held_out_z > _HELD_OUT_Z or adjusted.q_values[markers].min() <= USUAL_LEVEL:
        return None
    # The best of all subsets of noise of this size has a z score of about the root of this.
    by_chance = 2 * (len(markers) * math.log(adjusted.is_candidate.sum()) + _HELD_OUT_Z**2)
    if any(pick.partner is not None for pick in study.discoveries):
        return None
    if _neighbour_z(study, markers) > math.sqrt(by_chance):
        return None
    rival = "the covariates alone" if adjusted.n_fitted else "chance"
    what = "no better than chance" + (f" beside {rival}" if adjusted.n_fitted else "")
    return (
        f"This panel is {what}, as far as these rows can show: no marker is significant, and "
        "choosing again on part of the rows does not predict the rest. Do not rely on it. With "
        "fdr set, only markers that pass a test are kept."
    )


def confounded(study: PanelStudy, name: str, features: np.ndarray) -> str | None:
    """A warning if the covariate of this name, with these features, largely predicts the target."""
    adjusted, columns = study.adjusted, study.data.columns[features]
    if len(features) == 0:
        return None
    ranks = stats.rankdata(columns, axis=1)
    is_batch = len(np.unique(ranks[0])) <= MOST_BATCHES
    if len(features) == 1 and is_batch:
        ranks = ranks == np.unique(ranks)[:, None]
    basis = linalg.orth(np.vstack([np.ones(ranks.shape[1]), ranks]).T * adjusted.roots[:, None])
    share = float(np.square(adjusted.unadjusted @ basis).sum(axis=1).max())
    n_levels, n_free = basis.shape[1] - 1, adjusted.design.n_independent - basis.shape[1]
    if min(n_levels, n_free) < 1 or share < (_CONFOUNDED if is_batch else _INSEPARABLE):
        return None
    if stats.beta.sf(share, n_levels / 2, n_free / 2) * len(adjusted.targets) > 0.01:
        return None
    outcome = (
        "A marker of the target cannot be told from an effect of it."
        if share >= _INSEPARABLE
        else "Markers are judged by what they add to it, so real ones may be missed, and the "
        "model's score owes something to it."
    )
    return f"{name!r} is confounded with the target: it alone explains {share:.0%}. {outcome}"


def _neighbour_z(study: PanelStudy, markers: list[int]) -> float:
    """The z score of the correlation between each row's target and its nearest neighbours'."""
    adjusted, groups = study.adjusted, study.data.groups
    step = -(-adjusted.design.n_rows // _NEIGHBOUR_ROWS)
    points = (adjusted.columns[markers] / adjusted.roots).T[::step]
    codes = np.arange(len(points)) if groups is None else groups[::step]
    distances = np.where(codes[:, None] == codes, np.inf, cdist(points, points))
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :_NEIGHBOURS]
    targets = adjusted.targets[:, ::step]
    votes = targets[:, nearest].mean(axis=2)
    agreement = (votes * targets).sum() / (np.linalg.norm(votes) * np.linalg.norm(targets) + 1e-300)
    return float(agreement * min(len(points), adjusted.design.n_independent) ** 0.5)
