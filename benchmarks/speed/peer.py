"""Fits the GSMX authors' package on a saved split. Run by `table.py` in the peer's environment."""

import json
import random
import sys
import time

import numpy as np
from evolutionary_forest.forest import EvolutionaryForestRegressor
from sklearn.metrics import r2_score

split = np.load(sys.argv[1])
random.seed(0)
np.random.seed(0)
model = EvolutionaryForestRegressor(
    n_gen=int(sys.argv[2]),
    n_pop=min(300, 30 * split["X_train"].shape[1]),
    gene_num=20,
    ensemble_size=1,
    select="AutomaticLexicase",
    base_learner="RidgeCV",
    cross_pb=0.9,
    mutation_pb=0.1,
    max_height=8,
    initial_tree_size="0-2",
    mutation_scheme="EDA-Terminal-PM",
    basic_primitives="optimal",
    normalize=True,
    external_archive=1,
    semantic_crossover_probability=0.2,
    semantic_selection_mode="MAPElites",
    semantic_crossover_mode="Independent",
)
started = time.process_time()
model.fit(split["X_train"], split["y_train"])
seconds = time.process_time() - started
print(
    json.dumps(
        {"seconds": seconds, "r2": r2_score(split["y_test"], model.predict(split["X_test"]))}
    )
)
