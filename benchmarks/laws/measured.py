"""Whether the front holds a formula as good as the published one, on 19 measured curves.

    python benchmarks/laws/measured.py DATA [NAME ...]

DATA holds measured/index.csv. A formula counts if its residual sum of squares is within 10% of the
reference's, and it has at most one more fitted constant. Every number in a formula counts as one,
but for the whole and half exponents, and the 1s, that the reference would not count either.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import pandas as pd
import sympy

from evofeatures import EvolutionaryRegressor


def n_constants(node: sympy.Expr) -> int:
    if node.is_Pow and node.exp.is_number and float(2 * node.exp).is_integer():
        return n_constants(node.base)
    if node.is_number:
        return int(abs(float(node)) != 1)
    return sum(map(n_constants, node.args))


def main() -> None:
    folder, names, met = Path(sys.argv[1]) / "measured", sys.argv[2:], []
    warnings.simplefilter("ignore")
    for row in pd.read_csv(folder / "index.csv").itertuples():
        if names and not any(name in row.name for name in names):
            continue
        X = pd.read_csv(folder / f"{row.name}.tsv", sep="\t")
        y, started = X.pop("target"), time.process_time()
        model = EvolutionaryRegressor("law", random_state=0, n_jobs=1, verbose=0).fit(X, y)
        seconds, allowed = time.process_time() - started, len(json.loads(row.params)) + 1
        picks = map(model.pick, range(len(model.pareto_front_)))
        ratio, text = min(
            (
                (((y - own.predict(X)) ** 2).sum() / row.rss, own.formula_)
                for own in picks
                if n_constants(own.to_sympy()) <= allowed
            ),
            default=(float("inf"), ""),
        )
        met.append(ratio <= 1.1)
        print(f"{row.name}: {ratio:.3f} of the reference's, in {seconds:.1f} s: {text}")
        print(f"    chosen ({model.law_.verdict}): {model.law_.equation}", flush=True)
    print(f"{sum(met)} of {len(met)}")


if __name__ == "__main__":
    main()
