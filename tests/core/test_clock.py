import time

from numba.core import event

from evofeatures._core.clock import search_clock


def test_compiling_takes_no_time_from_a_search():
    started, on_the_wall = search_clock(), time.perf_counter()
    with event.trigger_event("numba:compile"):
        time.sleep(0.05)
    counted = search_clock() - started
    assert 0 <= counted < time.perf_counter() - on_the_wall - 0.04
