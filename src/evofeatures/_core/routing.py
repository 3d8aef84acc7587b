"""Passes sample weights and groups to any estimator, including pipelines and wrappers."""

import inspect
from typing import Any

from sklearn import config_context
from sklearn.feature_selection import RFECV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter


def fit_routed(estimator: Any, X: Any, y: Any, **by_row: Any) -> Any:
    """Fit, giving each of `by_row` that is not None to every part that takes it.

    scikit-learn's own routing is a global switch that worker processes do not inherit, and it
    needs a request on every step. So the keywords are spelt out, with the switch on or off.
    """
    arguments = {
        keyword: values
        for name, values in by_row.items()
        if values is not None
        for keyword in keywords_for(estimator, name)
    }
    with config_context(**({"enable_metadata_routing": False} if arguments else {})):
        estimator.fit(X, y, **arguments)
    return estimator


def score_routed(scorer: Any, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    if sample_weight is None:
        return float(scorer(estimator, X, y))
    with config_context(enable_metadata_routing=False):
        return float(scorer(estimator, X, y, sample_weight=sample_weight))


def keywords_for(estimator: Any, name: str) -> list[str]:
    """The keywords of `estimator.fit` that carry "sample_weight" or "groups" to its parts."""
    if isinstance(estimator, Pipeline):
        steps = estimator.steps
        return [f"{step}__{inner}" for step, part in steps for inner in keywords_for(part, name)]
    if not hasattr(estimator, "fit"):
        return []
    if has_fit_parameter(estimator, name):
        return [] if _declines(estimator, name) else [name]
    kinds = [parameter.kind for parameter in inspect.signature(estimator.fit).parameters.values()]
    if inspect.Parameter.VAR_KEYWORD not in kinds:
        return []
    # A wrapper such as GridSearchCV or TransformedTargetRegressor, which passes keywords on.
    inner = keywords_for(
        getattr(estimator, "regressor", getattr(estimator, "estimator", None)), name
    )
    # Others with a `cv`, such as RidgeCV, refuse groups while scikit-learn's routing is off.
    is_search = hasattr(estimator, "refit") and hasattr(estimator, "estimator")
    is_for_splitter = name == "groups" and (is_search or isinstance(estimator, RFECV))
    return list(dict.fromkeys([name] * is_for_splitter + inner))


def _declines(estimator: Any, name: str) -> bool:
    """Whether it opts out of `name`: by `set_fit_request(name=False)`, or in our `_unsupported`."""
    try:
        routing = getattr(estimator, "get_metadata_routing", lambda: None)()
    except RecursionError:  # RidgeCV's, in scikit-learn 1.9.
        routing = None
    requests = getattr(getattr(routing, "fit", None), "requests", {})
    return requests.get(name) is False or name in getattr(estimator, "_unsupported", ())
