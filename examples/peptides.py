"""Predicts from its sequence whether a mass spectrometer will detect a peptide.

    python examples/peptides.py [TABLE]

Needs `pip install pyteomics`. TABLE is a TSV file with the columns `peptide` and `target`, which
is 1 for a peptide that was observed. Without it, the peptides and their labels are simulated.
"""

import sys

import numpy as np
import pandas as pd
from pyteomics import electrochem, mass, parser
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evofeatures import EvolutionaryClassifier

RESIDUES = sorted(parser.std_amino_acids)


def properties(peptides):
    return pd.DataFrame(
        {
            "length": len(peptide),
            "mass": mass.fast_mass(peptide),
            "charge": electrochem.charge(peptide, 7.0),
            "hydropathy": electrochem.gravy(peptide),
            **{residue: peptide.count(residue) for residue in RESIDUES},
        }
        for peptide in peptides
    )


def simulate(count=1200):
    """A made-up instrument, which favours a middling length and no missed cleavage."""
    random = np.random.default_rng(0)
    stems = ["".join(random.choice(RESIDUES, size)) for size in random.integers(4, 35, count)]
    log_odds = [1 - ((len(s) - 15) / 5) ** 2 - 1.5 * (s.count("K") + s.count("R")) for s in stems]
    is_seen = random.logistic(size=count) < log_odds
    return pd.DataFrame({"peptide": [stem + "K" for stem in stems], "target": is_seen.astype(int)})


def main(path=None):
    table = pd.read_csv(path, sep="\t", keep_default_na=False) if path else simulate()
    X, y = properties(table["peptide"]), table["target"]
    print(f"{len(y):,} {'' if path else 'simulated '}peptides, {y.mean():.0%} of them observed.")
    logistic = LogisticRegression(class_weight="balanced", max_iter=1000)
    models = {
        "logistic regression": make_pipeline(StandardScaler(), logistic),
        "single-tree": EvolutionaryClassifier("single-tree", random_state=0),
        "auto": EvolutionaryClassifier(class_weight="balanced", max_iter=3, random_state=0),
    }
    folds, scores = StratifiedKFold(5 if path else 2, shuffle=True, random_state=0), {}
    for name, model in models.items():
        scores[name] = cross_val_score(model, X, y, cv=folds, scoring="balanced_accuracy").mean()
        print(f"{name}: balanced accuracy {scores[name]:.3f} on held-out peptides")
    print(models["auto"].fit(X, y).pareto_front_.query("chosen")["formula"].item())
    return scores


if __name__ == "__main__":
    main(*sys.argv[1:])
