"""Whether `method="auto"` finds exactly the columns that matter, where none does so alone."""

import pandas as pd
from common import parser, path_of, show

from evofeatures import FeatureSelector

ANSWERS = {
    "epistasis": {"P1", "P2"},
    "parity5_5": {"Bit 2", "Bit 3", "Bit 4", "Bit 6", "Bit 8"},
}

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, default=10)
    given, rows = options.parse_args(), {}
    for name, answer in ANSWERS.items():
        X = pd.read_csv(path_of(given.data, name), sep="\t")
        y = X.pop("target")
        fits = (FeatureSelector(random_state=seed).fit(X, y) for seed in range(given.seeds))
        exact = sum(set(fit.get_feature_names_out()) == answer for fit in fits)
        rows[name] = {"rows": len(X), "columns": X.shape[1], "runs": given.seeds, "exact": exact}
    show("Runs that give exactly the right columns", pd.DataFrame(rows).T.rename_axis("set"))
