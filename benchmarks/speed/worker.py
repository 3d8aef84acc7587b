"""Times the fits that `table.py` asks for, a line each, with whichever evofeatures it is given."""

import json
import re
import sys
import time
from pathlib import Path

import numpy as np

from evofeatures import EvolutionaryRegressor

for line in sys.stdin:
    path, params = json.loads(line)
    with np.load(path) as split:
        X, y, X_test, y_test = (split[name] for name in ("X_train", "y_train", "X_test", "y_test"))
    model = EvolutionaryRegressor(**{"random_state": 0, "verbose": 0} | params)
    wall, cpu = time.perf_counter(), time.process_time()
    model.fit(X, y)
    result = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
    # `getrusage` would report the parent's peak.
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) // 1024
    result |= {"r2": model.score(X_test, y_test), "formula": model.formula_, "peak": peak}
    print(json.dumps(result), flush=True)
    del X, y, model
