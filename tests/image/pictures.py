"""Small image sets with known answers."""

import numpy as np

from evofeatures import ImageClassifier

PATCH = (slice(3, 9), slice(14, 20))


def patched(count=60, labels=("dark", "lit"), seed=0):
    """Noise, in which one patch is brighter and has a steeper ramp from class to class."""
    codes = np.arange(count) % len(labels)
    images = np.random.default_rng(seed).uniform(0, 60, (count, 20, 24))
    images[:, *PATCH] += codes[:, None, None] * np.linspace(20, 90, 6)
    return images.astype(np.uint8), np.array(labels)[codes]


def striped(count=60, seed=0):
    """Stripes across or down, of the same mean and deviation."""
    random, codes = np.random.default_rng(seed), np.arange(count) % 2
    waves = np.sin(np.arange(16) * np.pi / 2 + random.uniform(0, 7, (count, 1)))
    images = np.where(codes[:, None, None], waves[:, :, None], waves[:, None, :])
    return images + random.normal(0, 0.1, images.shape), codes


def quick(method, **params):
    budget = {"population_size": 20 if method == "gp-surf" else 150, "max_iter": 8}
    return ImageClassifier(method, **{"random_state": 0, **budget, **params})
