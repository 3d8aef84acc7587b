"""`evofeatures demo`."""

import time

from evofeatures._cli.options import Jobs, Seed

_ROWS = 1000


def demo(seed: Seed = 0, jobs: Jobs = -1) -> None:
    """Evolve a formula for a built-in table, and compare it with ridge regression."""
    from evofeatures._cli.compiling import compile_ahead, compile_notice

    compile_ahead(jobs)

    import numpy as np
    import pandas as pd
    from sklearn.linear_model import RidgeCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from evofeatures import EvolutionaryRegressor
    from evofeatures._cli.formulas import print_formula
    from evofeatures._core.seeds import run_seed

    rng = np.random.default_rng(run_seed(seed))
    X = pd.DataFrame(
        {
            "mass": rng.uniform(1, 20, _ROWS),
            "speed": rng.uniform(-15, 15, _ROWS),
            "height": rng.uniform(0, 10, _ROWS),
            "temperature": rng.normal(15, 8, _ROWS),
            "humidity": rng.uniform(20, 90, _ROWS),
        }
    )
    y = X.mass * (X.speed**2 / 2 + 9.81 * X.height) + rng.normal(0, 50, _ROWS)
    cut = _ROWS * 3 // 4
    print(f"Simulated data: the energy of {_ROWS:,} moving bodies, measured with noise.")
    print(f"Columns: {', '.join(X)}. The last two are irrelevant.")
    print("The hidden law is mass*speed**2/2 + 9.81*mass*height.\n", flush=True)

    started = time.perf_counter()
    model = EvolutionaryRegressor(max_size=40, random_state=seed, n_jobs=jobs)
    with compile_notice():
        model.fit(X[:cut], y[:cut])
    seconds = time.perf_counter() - started
    ridge = make_pipeline(StandardScaler(), RidgeCV()).fit(X[:cut], y[:cut])

    print(f"Evolved from {cut} rows in {seconds:.1f} s:")
    print_formula(model, "energy")
    print(f"\nR2 on the {_ROWS - cut} held-out rows")
    print(f"  evolved formula   {model.score(X[cut:], y[cut:]):.3f}")
    print(f"  ridge regression  {ridge.score(X[cut:], y[cut:]):.3f}")
    print("\nNext: evofeatures fit YOUR_TABLE.csv --target COLUMN -o model.json")
