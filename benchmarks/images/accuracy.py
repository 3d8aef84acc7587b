"""The image methods beside dense HoG and a linear SVM, on a stratified 50/50 split with seed 0.

    python benchmarks/images/accuracy.py IMAGES.npz [--surf-budget POPULATION GENERATIONS]

The file holds the arrays `X` and `y`. Needs scikit-image.
"""

import argparse
import time

import numpy as np
from skimage.feature import hog
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

from evofeatures import ImageClassifier
from evofeatures._image.recipes import RECIPES


def dense_hog(images: np.ndarray) -> np.ndarray:
    return np.array([hog(image, cells_per_block=(2, 2)) for image in images])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images")
    parser.add_argument("--methods", nargs="+", default=list(RECIPES))
    parser.add_argument("--seeds", type=int, default=3, help="of the search; the split stays")
    parser.add_argument("--surf-budget", type=int, nargs=2)
    options = parser.parse_args()
    X, y = (np.load(options.images)[name] for name in "Xy")
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.5, stratify=y, random_state=0)
    peer = make_pipeline(FunctionTransformer(dense_hog), LinearSVC()).fit(X, y)
    print(f"dense HoG + SVM: {peer.score(X_test, y_test):.1%}")
    for method in options.methods:
        for seed in range(options.seeds):
            model = ImageClassifier(method, random_state=seed, verbose=0)
            if method == "gp-surf" and options.surf_budget:
                model.population_size, model.max_iter = options.surf_budget
            started = time.process_time()
            model.fit(X, y)
            cost = f"{len(model.regions_)} regions, {time.process_time() - started:.1f} CPU s"
            print(f"{method}, seed {seed}: {model.score(X_test, y_test):.1%}, {cost}", flush=True)


if __name__ == "__main__":
    main()
