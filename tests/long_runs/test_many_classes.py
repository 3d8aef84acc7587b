import numpy as np

from evofeatures import EvolutionaryClassifier
from evofeatures._gp.auto.joint import Joint
from evofeatures._losses.classes import LogLoss
from tests.long_runs.subjects import scrambled


def test_work_after_max_time_does_not_grow_with_the_classes(monkeypatch):
    """Each of these calls is a pass over all classes, so one for each class would be quadratic."""
    calls, given, size = [], LogLoss.given, Joint.size.fget
    monkeypatch.setattr(LogLoss, "given", lambda *args: calls.append(0) or given(*args))
    monkeypatch.setattr(Joint, "size", property(lambda joint: calls.append(0) or size(joint)))
    model = EvolutionaryClassifier(max_time=1e-9).fit(scrambled(600, 3), np.arange(600) % 100)
    assert model.stop_reason_ == "max_time"
    assert len(calls) < 50
