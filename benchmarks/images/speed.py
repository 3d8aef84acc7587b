"""One `gp-hog` population, evaluated by the kernels and by the tests' NumPy oracle.

    python -m benchmarks.images.speed IMAGES.npz

Both start from the pixels, and measure a region once however many trees read it.
"""

import sys
import time

import numpy as np

from evofeatures._core.threads import Threads
from evofeatures._image.arrays import pixel_range
from evofeatures._image.job import ImageJob
from evofeatures._image.population import Breeder
from evofeatures._image.recipes import RECIPES
from evofeatures._image.regions import from_row
from evofeatures._search.loop import Budget
from tests.image.oracles import tree_outputs

N_IMAGES, POPULATION = 128, 500


def main() -> None:
    images, recipe = np.load(sys.argv[1])["X"][:N_IMAGES], RECIPES["gp-hog"]
    low, high = pixel_range(images)
    data = images, np.arange(N_IMAGES) % 2, np.ones(N_IMAGES), 2, (low, high)
    job = ImageJob(
        *data, recipe.language, recipe.defaults, POPULATION, 1, 0, Budget(), Threads(), 0
    )
    trees, rows = Breeder(job).offspring(None, 0)
    for _ in range(2):  # The first pass loads the kernels.
        started, stack = time.perf_counter(), job.stack()
        ours = np.hstack([stack.outputs(stack.chunk(part), trees, rows) for part in stack.parts])
        our_seconds = time.perf_counter() - started
    started = time.perf_counter()
    theirs = tree_outputs(trees, list(map(from_row, rows)), (images - low) / (high - low))
    seconds = time.perf_counter() - started
    print(f"{POPULATION} trees, {len(rows):,} measurements, {N_IMAGES} images")
    print(f"kernels {our_seconds:.3f} s, oracle {seconds:.1f} s: {seconds / our_seconds:.0f}x")
    print(f"The same label in {np.mean((ours > 0) == (theirs > 0)):.3%} of cases.")


if __name__ == "__main__":
    main()
