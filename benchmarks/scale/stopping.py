"""How long a fit takes with `max_time`, and after Ctrl-C. Run it on an idle machine.

python benchmarks/scale/stopping.py EvolutionaryRegressor:auto EvolutionaryRegressor:mapmx-p
"""

import math
import os
import signal
import sys
import threading
import time
import warnings

from common import compiled_subject, show

SHAPES = [(1_000, 20), (1_000_000, 20), (200, 100_000)]
LONG = 10**6  # Iterations.
INTERRUPT_AFTER = 3.0


def timed_fit(name: str, shape: tuple[int, int], max_time: float | None = None) -> float:
    model, X, y = compiled_subject(name, *shape, max_time=max_time, max_iter=LONG)
    started = time.perf_counter()
    interrupt = threading.Timer(INTERRUPT_AFTER, os.kill, (os.getpid(), signal.SIGINT))
    if max_time is None:
        interrupt.start()
        started += INTERRUPT_AFTER
    model.fit(X, y)
    interrupt.cancel()
    seconds = time.perf_counter() - started
    return seconds if seconds > 0 else math.nan  # The fit ended before the interrupt.


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs start ignoring it.
    show(
        {
            f"{name}, {shape[0]:,} x {shape[1]:,}": {
                "max_time=1": timed_fit(name, shape, 1),
                "max_time=3": timed_fit(name, shape, 3),
                "after Ctrl-C": timed_fit(name, shape),
            }
            for name in sys.argv[1:]
            for shape in SHAPES
        }
    )
