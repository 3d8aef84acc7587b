import numpy as np
import pytest

from evofeatures._core.threads import Threads


@pytest.mark.parametrize("n_jobs", [None, 3, -1])
@pytest.mark.parametrize("taper", [False, True])
def test_every_item_is_done_once(n_jobs, taper):
    counts = np.zeros(101, int)

    def work(member, start, stop):
        counts[start:stop] += 1

    with Threads(n_jobs) as threads:
        threads.share(work, 101, 7, taper)
    assert (counts == 1).all()


def test_a_failure_on_any_thread_reaches_the_caller():
    with Threads(2) as threads, pytest.raises(ZeroDivisionError):
        threads.share(lambda member, start, stop: 1 / (start - 50), 100, 1)
