"""What `loss="auto"` means: the loss that suits how the target scatters about its mean."""

import numpy as np

from evofeatures._losses.by_name import LossChoice


def choose_loss(
    features: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    exposure: int | None = None,
    groups: np.ndarray | None = None,
) -> LossChoice:
    return LossChoice()
