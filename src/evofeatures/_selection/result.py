"""The result of a run in the user's own columns. This is what a model file stores."""

import math
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from evofeatures._model.check import check_formula
from evofeatures._model.classes import check_classes
from evofeatures._model.formula import Formula, Label, n_outputs
from evofeatures._model.survival import Baseline
from evofeatures._model.training import TrainingSummary
from evofeatures._selection import orders
from evofeatures._selection.auto.blend_criterion import BlendCriterion
from evofeatures._selection.dataset import Scaling
from evofeatures._selection.evaluator import Subset
from evofeatures._selection.run import Run

Column = Annotated[int, msgspec.Meta(ge=0)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
BRIER_SKILL = "d2_brier_score"  # scikit-learn's name for the R2 of probabilities.
FUNCTION = "objective"  # The kind of score that the user's own function gives.
NO_SEARCH = "deviance explained"  # The kind of score of a result that has no column to score.


class Marker(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A selected column, by its encoded feature of most effect on any one output."""

    feature: Column
    effect: float
    output: Column
    q_value: Share | None  # None for a fixed column.
    frequency: Share | None
    stand_ins: tuple[Column, ...]
    partner: Column | None  # The column that it matters only together with; itself if curved.


class Panel(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One subset of the front, with its score and its locked model."""

    columns: tuple[Column, ...]
    score: float
    cuts: tuple[tuple[Column, float], ...] | None = None  # (encoded feature, cut point)
    # A file of version 1 has neither, nor has a subset that was too large to fit.
    formula: Formula | None = None
    markers: tuple[Marker, ...] | None = None
    cost: float | None = None  # If the user gave costs or a budget.


class Learner(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The built-in learner that a search wrapped."""

    name: Literal["knn", "naive_bayes", "ridge", "tree", "svm", "boosting"]
    scaling: Scaling
    params: dict[Literal["n_neighbors", "p", "random_state"], int] = {}


class Result(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A selector's fitted state: a front of subsets, of which one is `chosen`."""

    front: tuple[Panel, ...]
    chosen: int
    classify: bool
    score_kind: str  # The name of the scorer or of the filter.
    hypervolume: float
    learner: Learner | None = None  # None for a filter, the user's own, or the locked model.
    weights: tuple[float | None, ...] | None = None  # One per column; None if it was not searched.
    # A file of version 1 has none of the rest.
    is_joint: bool = False  # Whether the front is the joint panel's first markers, not a search's.
    classes: tuple[Label, ...] = ()
    baselines: tuple[Baseline | None, ...] = ()  # For survival, one for each row of the front.
    covariates: tuple[Column, ...] = ()
    cautions: tuple[str, ...] = ()
    target_name: str = "y"
    training: TrainingSummary | None = None
    # Since version 3. The columns whose summed counts stand for a sample's sequencing depth.
    references: tuple[Column, ...] = ()

    def validate(self, n_columns: int, n_features: int) -> None:
        """Raise ValueError unless this result, read from a file, fits a table of that width."""
        if not 0 <= self.chosen < len(self.front):
            raise ValueError("the chosen subset is not on the front")
        if self.classes:
            check_classes(self.classes)
        if len(self.baselines) not in (0, len(self.front)):
            raise ValueError("the baselines do not match the front")
        for baseline in filter(None, self.baselines):
            baseline.validate()
        for row, panel in enumerate(self.front):
            is_ordered = list(panel.columns) == sorted(set(panel.columns))
            if not is_ordered or max(panel.columns, default=0) >= n_columns:
                raise ValueError("a subset names a column out of range or order")
            if not (panel.columns or self.is_joint) or set(self.covariates) - set(panel.columns):
                raise ValueError("a subset is empty, or lacks a covariate")
            if panel.formula:
                check_formula(panel.formula, n_features, n_outputs(len(self.classes)))
                if self.classify != bool(self.classes) or (
                    self.baselines and not self.baselines[row]
                ):
                    raise ValueError("a locked model lacks its classes or its baseline")
            for marker in panel.markers or ():
                is_known = marker.feature < n_features and marker.output < n_outputs(
                    len(self.classes)
                )
                if not is_known or max([marker.partner or 0, *marker.stand_ins]) >= n_columns:
                    raise ValueError("a marker names a column or a class out of range")
            if any(feature >= n_features for feature, _ in panel.cuts or ()):
                raise ValueError("a cut point names a feature out of range")
        if max(self.references, default=0) >= n_columns:
            raise ValueError("a reference gene is out of range")
        if self.weights is not None and len(self.weights) != n_columns:
            raise ValueError("its weights do not match its columns")


def empty_result(classify: bool) -> Result:
    return Result((Panel((), 0.0),), 0, classify, NO_SEARCH, 0.0, is_joint=True)


def make_result(run: Run, features: np.ndarray) -> Result:
    """The result of a finished run. `features` has the encoded feature of each of its features."""
    job, objective = run.job, run.plan.objective
    subsets, scored = zip(*run.scored_subsets(), strict=True)
    scores = np.array(scored)
    if not np.isfinite(scores[0]):
        raise ValueError(
            "The score is too large for a float: rescale the target, or score by 'r2'."
        )
    sizes = np.array([subset.size + job.space.n_fixed for subset in subsets])
    losses = np.nan_to_num((objective.ceiling - scores) / objective.scale, nan=np.inf)
    points = np.column_stack([sizes / len(job.space.unit_of_column), losses])
    costs = np.array([job.space.cost(subset.mask) for subset in subsets])
    on_front = orders.non_dominated(np.column_stack([costs, losses]))
    is_panel = run.state.search.is_panel
    # A method may choose a subset that another beats on these rows; it is listed all the same.
    is_listed = np.isfinite(scores) if is_panel else on_front
    listed = sorted(
        {0, *np.flatnonzero(is_listed).tolist()}, key=lambda i: (costs[i], sizes[i], scores[i])
    )
    return Result(
        front=tuple(_panel(subsets[i], float(scores[i]), run, features) for i in listed),
        chosen=listed.index(0),
        classify=job.data.classes is not None,
        score_kind=_score_kind(run),
        hypervolume=orders.hypervolume(points[orders.non_dominated(points)]),
        learner=_learner(run),
        weights=_column_weights(run),
        is_joint=is_panel,
    )


def _panel(subset: Subset, score: float, run: Run, features: np.ndarray) -> Panel:
    space = run.job.space
    columns = tuple(np.flatnonzero(space.support(subset.mask)).tolist())
    if subset.cuts is None:
        cost = None if space.costs is None else space.fixed_cost + space.cost(subset.mask)
        return Panel(columns, score, cost=cost)
    data = run.job.data
    of_unit = np.full(data.n_units + 1, np.nan)
    of_unit[:-1][subset.mask] = subset.cuts
    shares = np.where(
        data.unit_of == data.n_units, run.stats.entropy_cuts[0], of_unit[data.unit_of]
    )
    used = np.flatnonzero(~np.isnan(shares))
    low, high = data.columns[used].min(axis=1), data.columns[used].max(axis=1)
    cuts = low * (1 - shares[used]) + high * shares[used]
    return Panel(columns, score, tuple(zip(features[used].tolist(), cuts.tolist(), strict=True)))


def _score_kind(run: Run) -> str:
    data, asked = run.job.data, run.job.asked
    if data.survival is not None:
        return "r2 of martingale residuals"
    if isinstance(run.plan.objective, BlendCriterion):
        scoring: Any = asked.scoring or ("r2" if data.classes is None else BRIER_SKILL)
    elif run.plan.wrapping is None:
        return FUNCTION if callable(asked.objective) else asked.objective or "consistency"
    else:
        scoring = run.plan.wrapping.scoring
    return scoring if isinstance(scoring, str) else "custom"


def _learner(run: Run) -> Learner | None:
    wrapping, asked = run.plan.wrapping, run.job.asked
    if isinstance(criterion := run.plan.objective, BlendCriterion):
        is_linear = criterion.ridge_penalty(run.chosen.mask) is not None
        return (
            None if is_linear or run.job.data.survival is not None else Learner("boosting", "none")
        )
    if wrapping is None or asked.estimator is not None:
        return None
    params = wrapping.estimator.get_params()
    kept = {name: params[name] for name in ("n_neighbors", "p", "random_state") if name in params}
    fields = {"name": asked.objective or "knn", "scaling": wrapping.scaling, "params": kept}
    return msgspec.convert(fields, Learner)


def _column_weights(run: Run) -> tuple[float | None, ...] | None:
    weights = run.state.search.weights
    if weights is None:
        return None
    by_column = np.append(weights, [np.nan, np.nan])[run.job.space.unit_of_column]
    return tuple(None if math.isnan(weight) else weight for weight in by_column.tolist())
