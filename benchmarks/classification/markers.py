"""How many of the known apple markers each ranking puts first.

    python benchmarks/classification/markers.py DATA

DATA/wide also holds NAME_features.csv, whose column `is_marker` flags the spiked compounds.
"""

import numpy as np
import pandas as pd
from common import load, parser, show

from evofeatures import FeatureConstructor, FeatureSelector
from evofeatures._evaluation.fitted import used_columns
from evofeatures._selection.dataset import SelectionData
from evofeatures._selection.statistics import Statistics

SEEDS, RUNS = 5, 30
TOP = {"apple_small": (10,), "apple_pos": (10, 30)}


def rankings(X: pd.DataFrame, y: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    gains = Statistics(SelectionData.plain(X.to_numpy(), y)).entropy_cuts[1]
    trees = (FeatureConstructor("subtrees", random_state=seed * RUNS + run) for run in range(RUNS))
    return {
        "gp-rank": FeatureSelector("gp-rank", random_state=seed).fit(X, y).scores_,
        # The runs that use a column, with ties broken as in gp-rank.
        "subtrees": sum(used_columns(tree.fit(X, y)) for tree in trees) + gains / (1 + gains),
        "information gain": gains,
        "relieff": FeatureSelector("relieff").fit(X, y).scores_,
    }


def main() -> None:
    arguments = parser(__doc__).parse_args()
    for name in arguments.sets or TOP:
        X, y = load(arguments.data, name)
        flags = pd.read_csv(arguments.data / "wide" / f"{name}_features.csv")["is_marker"]
        found = pd.DataFrame(
            (method, f"top {top}", int(flags[np.argsort(-scores, kind="stable")[:top]].sum()))
            for seed in range(SEEDS)
            for method, scores in rankings(X, y, seed).items()
            for top in TOP[name]
        )
        table = found.groupby([0, 1], sort=False)[2].agg(lambda counts: " ".join(map(str, counts)))
        show(f"{name}: of {flags.sum()} markers, in each of {SEEDS} seeds", table.unstack())


if __name__ == "__main__":
    main()
