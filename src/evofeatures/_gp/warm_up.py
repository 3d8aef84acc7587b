"""Compiles the kernels that a default fit needs last, while the fit compiles the others.

Run as a program. It imports no scikit-learn, and so is at work before the fit has started.
"""

import dataclasses
import gc

import numpy as np

from evofeatures._core.threads import Threads
from evofeatures._gp.multi_tree.breeding import SizePressure
from evofeatures._gp.multi_tree.evolution import Evolution, make_dataset
from evofeatures._gp.multi_tree.plan import Shape, make_plan
from evofeatures._gp.multi_tree.recipes import MapElitesSettings
from evofeatures._model.sample import make_sample
from evofeatures._model.scaling import standard_inputs
from evofeatures._search.loop import Budget


def warm_up() -> None:
    features, weights = np.arange(8.0)[:, None], np.ones(8)
    sample = make_sample(standard_inputs(features, weights, 0), features, features[:, 0], weights)
    plan = make_plan(MapElitesSettings(), False, Shape(4, 2, ("add",)), np.ones(2))
    plan = dataclasses.replace(plan, pressure=SizePressure(tournament_size=2))
    with Threads() as threads:
        evolution = Evolution(plan, make_dataset(sample, (1.0,)), 0, threads, Budget())
        for _ in range(2):
            evolution.step()
    sample.values(evolution.expressions(0))


if __name__ == "__main__":
    gc.disable()
    warm_up()
