"""Makes the estimator that a command's options describe. Import it inside the command."""

import re
from typing import Any

import evofeatures
from evofeatures._cli.laws import law_params
from evofeatures._cli.options import FormulaOptions, ProblemOptions, SearchOptions
from evofeatures._cli.output import note
from evofeatures._cli.training import TrainingRows, implied_task
from evofeatures._tables.encoding import quote_name
from evofeatures._tables.names import find_column, find_columns, match_names
from evofeatures._tables.survival import is_survival
from evofeatures._tables.target import read_target

PREDICTORS = {
    "regression": "EvolutionaryRegressor",
    "classification": "EvolutionaryClassifier",
    "survival": "EvolutionarySurvival",
}
# A label in quotes, or a column's name. A name in front of a bracket is a function's.
_FORMULA_TOKEN = re.compile(
    r"'(?:[^']|'')*'|`(?P<quoted>(?:[^`]|``)*)`|(?<![\w.])(?P<plain>[^\W\d]\w*+)(?!\s*\()"
)
_FLAGS = {
    "class_weight": "--balanced",
    "covariates": "--adjust",
    "fixed_features": "--fixed-feature",
    "initial_features": "--initial-feature",
    "monotonic_cst": "--increasing or --decreasing",
}


def find_task(y: Any, problem: ProblemOptions, method: str, is_constructing: bool = False) -> str:
    """The task that the options, the method and the target imply.

    A loss or an exposure means regression, however few values the target has.
    """
    task = problem.task
    if is_survival(y):
        if task not in ("auto", "survival"):
            raise ValueError(f"--event is for survival, and not for --task {task}.")
        return "survival"
    if task == "survival":
        raise ValueError("Survival needs --event COLUMN, beside the time as --target.")
    if task == "auto" and (problem.loss or problem.exposure):
        return "regression"
    target = read_target(y, implied_task(task, method, is_constructing))
    if task == "auto" and target.classes is not None and target.classes.dtype.kind in "iuf":
        note(
            f"Fitting the {len(target.classes)} values of {y.name!r} as classes. For a quantity, "
            "pass --task regression."
        )
    return target.task


def new_estimator(
    name: str,
    rows: TrainingRows,
    problem: ProblemOptions,
    shape: FormulaOptions,
    search: SearchOptions,
    **more: Any,
) -> Any:
    """Build the estimator `name` from the options. Raise for one that it has no argument for."""
    model = getattr(evofeatures, name)(**search.params())
    given = shape.params() | _problem_params(problem, list(rows.X.columns)) | more
    for argument in ("fixed_features", "initial_features"):
        if given[argument]:
            given[argument] = [_with_own_names(text, list(rows.X)) for text in given[argument]]
    for argument, value in given.items():
        if value is not None:
            if argument not in model.get_params():
                raise _misplaced(argument, name)
            model.set_params(**{argument: value})
    if law := law_params(problem, search.method, list(rows.X.columns), rows.target_name):
        model.set_params(method_params=(model.method_params or {}) | law)
    return model


def _with_own_names(formula: str, columns: list[str]) -> str:
    """Respell a formula's columns as in the table, ignoring case and spacing as options do."""

    def respelt(token: re.Match[str]) -> str:
        name = token["plain"] or (token["quoted"] or "").replace("``", "`")
        own = match_names([name], columns).get(name, name) if name else name
        return token[0] if own == name else quote_name(own)

    return _FORMULA_TOKEN.sub(respelt, formula)


def _misplaced(argument: str, estimator: str) -> ValueError:
    """The error for an option that does not apply to this estimator."""
    flag = _FLAGS.get(argument, f"--{argument.replace('_', '-')}")
    if argument == "class_weight" and estimator == PREDICTORS["regression"]:
        return ValueError(
            "--balanced is for classes. To fit the target as such, pass --task classification."
        )
    uses = {name: f"to {task}" for task, name in PREDICTORS.items()}
    uses |= {"FeatureConstructor": "with --as construct", "FeatureSelector": "with --as select"}
    is_selecting = (
        argument in ("max_features", "fdr", "covariates") and estimator in PREDICTORS.values()
    )
    return ValueError(
        f"{flag} does not apply {'with --as fit' if is_selecting else uses[estimator]}."
    )


def _problem_params(problem: ProblemOptions, columns: list[str]) -> dict[str, Any]:
    """The estimator's arguments for the loss, the exposure and the constraints."""
    for flag, loss in (("power", "tweedie"), ("quantile", "quantile")):
        if getattr(problem, flag) is not None and problem.loss != loss:
            raise ValueError(f"--{flag} is for --loss {loss}.")
    rising = find_columns(problem.increasing, columns)
    falling = find_columns(problem.decreasing, columns)
    if both := [name for name in rising if name in falling]:
        raise ValueError(f"Column {both[0]!r} cannot be both --increasing and --decreasing.")
    return {
        "loss": problem.loss,
        "power": problem.power,
        "quantile": problem.quantile,
        "exposure": problem.exposure and find_column(problem.exposure, columns),
        "monotonic_cst": dict.fromkeys(rising, 1) | dict.fromkeys(falling, -1) or None,
        "fixed_features": problem.fixed_feature,
        "class_weight": "balanced" if problem.balanced else None,
    }
