"""From a wide table to a 10-marker panel, with a report that says how far to trust it.

    python examples/marker_panel.py [FOLDER]

The study is simulated, so that the answer is known: of 1,000 genes measured in 120 samples, the
ten in MARKERS differ between cases and controls. Needs the `plots` extra.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from evofeatures import FeatureSelector, assess, plots, save

MARKERS = [f"GENE{number}" for number in range(50, 1000, 100)]


def simulate_study(folder):
    """Write the study as an instrument does: genes in rows, and labels in a file of their own."""
    rng = np.random.default_rng(0)
    samples = [f"S{number:03}" for number in range(120)]
    genes = pd.Index([f"GENE{number}" for number in range(1000)], name="gene")
    is_case = rng.permutation(120) < 60
    expression = pd.DataFrame(rng.normal(8, 1, (1000, 120)), genes, samples)
    expression.loc[MARKERS] += np.outer(rng.choice([-1, 1], 10), is_case)
    expression.round(2).to_csv(folder / "expression.csv")
    labels = pd.DataFrame({"sample": samples, "status": np.where(is_case, "case", "control")})
    labels.sample(frac=1, random_state=0).to_csv(folder / "labels.csv", index=False)


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    simulate_study(folder)
    X = pd.read_csv(folder / "expression.csv", index_col="gene").T
    y = pd.read_csv(folder / "labels.csv", index_col="sample").loc[X.index, "status"]

    selector = FeatureSelector(max_features=10, random_state=0).fit(X, y)
    panel = list(selector.get_feature_names_out())
    print(f"Panel: {', '.join(panel)}")
    print(f"True markers in it: {len(set(panel) & set(MARKERS))} of {len(panel)}\n")

    # The panel was chosen on all samples, so only a new search in each fold can say how good it is.
    assessment = assess(selector, X, y)
    print(assessment)

    save(selector, folder / "panel.json")
    plots.write_report(selector, X, y, folder / "report.html", assessment)
    print(f"\nWrote {folder / 'report.html'}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "marker-panel"))
