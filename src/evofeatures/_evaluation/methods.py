"""The methods of a benchmark: each an estimator with a label and, if it needs one, a learner."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone, is_classifier

from evofeatures._evaluation.describe import describe, seeded, versions
from evofeatures._evaluation.fitted import predicts
from evofeatures._evaluation.specs import parse_method


@dataclass(frozen=True)
class Method:
    """A method to benchmark. `settings` and `version` identify it in the store."""

    label: str
    estimator: Any
    downstream: Any
    classification: bool
    settings: str
    version: str


def prepare_methods(methods: Any, downstream: Any) -> list[Method]:
    """Validate and label the `methods` argument of `bench.run`."""
    if isinstance(methods, Mapping):
        pairs = [(str(label), _labelled(method)[1]) for label, method in methods.items()]
    else:
        single = isinstance(methods, str) or hasattr(methods, "fit")
        pairs = [_labelled(method) for method in ([methods] if single else methods)]
    labels = [label for label, _ in pairs]
    if not labels or len(set(labels)) < len(labels):
        raise ValueError(f"Give at least one method, each under its own label; got {labels}.")
    learner = None if downstream is None else _labelled(downstream)[1]
    return [_method(label, estimator, learner) for label, estimator in pairs]


def _labelled(method: Any) -> tuple[str, Any]:
    label, estimator = parse_method(method) if isinstance(method, str) else (None, method)
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise ValueError(f"{method!r} is not an instance of a scikit-learn estimator.")
    return label or " ".join(repr(estimator).split()), estimator


def _method(label: str, estimator: Any, downstream: Any) -> Method:
    if predicts(estimator):
        downstream = None
    elif downstream is None:
        raise ValueError(
            f"{label} only transforms, so it needs a downstream learner to score it, "
            "such as KNeighborsClassifier or RidgeCV."
        )
    classification = is_classifier(estimator if downstream is None else downstream)
    if downstream is not None and estimator.get_params().get("task") == "auto":
        task = "classification" if classification else "regression"
        estimator = clone(estimator).set_params(task=task)
    steps = [step for step in (estimator, downstream) if step is not None]
    settings = " -> ".join(describe(seeded(step, None)) for step in steps)
    return Method(label, estimator, downstream, classification, settings, versions(*steps))
