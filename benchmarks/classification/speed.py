"""The single-tree methods beside gplearn: 500 trees for 50 generations, on one thread.

python benchmarks/classification/speed.py DATA
"""

import time

import pandas as pd
from common import load, parser, show
from gplearn.genetic import SymbolicClassifier
from sklearn.preprocessing import scale

from evofeatures import EvolutionaryClassifier, FeatureConstructor, FeatureSelector

POPULATION, GENERATIONS = 500, 50
OURS = {
    "single-tree classifier": EvolutionaryClassifier("single-tree"),
    "gp": FeatureSelector("gp"),
    "single-tree constructor": FeatureConstructor("single-tree"),
    "subtrees": FeatureConstructor("subtrees"),
    "class-interval (a run per class)": FeatureConstructor("class-interval"),
}


def seconds(model: object, X: object, y: object) -> float:
    started = time.process_time()
    model.fit(X, y)
    return time.process_time() - started


def main() -> None:
    arguments, table = parser(__doc__).parse_args(), {}
    for name in arguments.sets or ("ionosphere", "german", "musk1"):
        X, y = load(arguments.data, name)
        X = scale(X)
        peer = SymbolicClassifier(population_size=POPULATION, generations=GENERATIONS)
        theirs = seconds(peer.set_params(tournament_size=7, random_state=0), X, y)
        table[name] = {"gplearn": f"{theirs:.1f} s"}
        for label, model in OURS.items():
            model.set_params(population_size=POPULATION, random_state=0, verbose=0, max_iter=1)
            model.fit(X, y)  # Loads the kernels.
            ours = seconds(model.set_params(max_iter=GENERATIONS), X, y)
            ours *= GENERATIONS / model.n_iter_  # A perfect tree ends a run early.
            table[name][label] = f"{ours:.2f} s, {theirs / ours:.0f}x"
    show("CPU time of a fit", pd.DataFrame(table))


if __name__ == "__main__":
    main()
