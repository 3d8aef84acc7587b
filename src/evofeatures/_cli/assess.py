"""`evofeatures assess`: how well a search does on rows that it never saw."""

import dataclasses
from typing import Annotated, Any

from typer import Argument, Option

from evofeatures._cli import options
from evofeatures._cli.bench import Scheduler
from evofeatures._cli.options import Json, Reading, Search, Target, grouped
from evofeatures._cli.output import emit, print_json

Files = Annotated[
    list[str],
    Argument(metavar="[MODEL] TABLE", help="The table, after a saved model if you have one."),
]
_ESTIMATORS = {
    "fit": "EvolutionaryRegressor",
    "construct": "FeatureConstructor",
    "select": "FeatureSelector",
}


@dataclasses.dataclass(frozen=True)
class Subject:
    """Which search to run when there is no saved model."""

    kind: Annotated[
        str | None,
        Option(
            "--as",
            metavar="COMMAND",
            help="fit, construct or select. Default: fit for a quantity, select for classes.",
        ),
    ] = None
    task: options.Task = "auto"
    max_features: Annotated[
        int | None, Option(metavar="N", help="Select at most this many columns.")
    ] = None
    n_components: options.Components = None
    max_size: options.MaxSize = None
    operators: options.Operators = None


@dataclasses.dataclass(frozen=True)
class Validation:
    cv: Annotated[int, Option(metavar="N", help="Outer folds.")] = 5
    repeats: Annotated[int, Option(metavar="N", help="Draw the folds this many times.")] = 1
    groups: Annotated[
        str | None, Option(metavar="COLUMN", help="Keep rows that share this on one side.")
    ] = None
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="Train on the past and test on what follows.")
    ] = None
    scoring: Annotated[
        str | None, Option(metavar="NAME", help="A scikit-learn scoring, such as roc_auc.")
    ] = None
    permutations: Annotated[
        int, Option(metavar="N", help="Shuffled targets to run, for a p-value.")
    ] = 0
    workers: Annotated[
        int | None, Option(metavar="N", help="Run the folds in this many processes.")
    ] = None
    scheduler: Scheduler = None


@grouped
def assess(
    files: Files,
    target: Target,
    validation: Validation,
    subject: Subject,
    search: Search,
    reading: Reading,
    as_json: Json = False,
) -> None:
    """Repeat a search inside outer folds, and say whether it beats simple baselines."""
    from evofeatures._evaluation.verdict import to_plain_data

    result = Case(files, target, validation, subject, search, reading).assess()
    if as_json:
        print_json(to_plain_data(result))
    else:
        emit(f"{result}\n")


class Case:
    """The table and the estimator that `assess` or `report` was given."""

    def __init__(
        self,
        files: list[str],
        target: str,
        validation: Validation,
        subject: Subject,
        search: Search,
        reading: Reading,
    ) -> None:
        from evofeatures._estimators.storage import load
        from evofeatures._tables.names import find_column
        from evofeatures._tables.read import read_training_table

        if len(files) > 2:
            raise ValueError(f"Give a table, or a model and a table; got {len(files)} files.")
        self._validation, self._search = validation, search
        self.is_saved = len(files) == 2
        if self.is_saved:
            _refuse_settings(subject, search)
        saved = load(files[0]) if self.is_saved else None
        named = (validation.groups, validation.time)
        table, self.y = read_training_table(files[-1], target, also=named, **vars(reading))
        self.groups, self._time = (
            None if name is None else table[find_column(name, table.columns)] for name in named
        )
        if saved is not None:
            self.model, self.X = saved, _columns_of(saved, table)
        else:
            self.model = _new_estimator(subject, search, self.y)
            self.X = table if self.groups is None else table.drop(columns=self.groups.name)

    def assess(self) -> Any:
        from sklearn.base import clone

        from evofeatures._cli.compiling import compile_notice
        from evofeatures._evaluation import assess as api

        v = self._validation
        threads = 1 if v.workers or v.scheduler else self._search.jobs
        with compile_notice():
            return api.assess(
                clone(self.model).set_params(n_jobs=threads),
                self.X,
                self.y,
                v.cv,
                self.groups,
                time=self._time,
                n_repeats=v.repeats,
                scoring=v.scoring,
                n_permutations=v.permutations,
                random_state=self._search.seed,
                n_jobs=v.workers,
                scheduler=v.scheduler,
                verbose=0 if self._search.quiet else None,
            )


def _refuse_settings(subject: Subject, search: Search) -> None:
    if (subject, search) != (
        Subject(),
        Search(seed=search.seed, jobs=search.jobs, quiet=search.quiet),
    ):
        raise ValueError(
            "A saved model has its own settings: drop the model or the search options."
        )


def _columns_of(model: Any, table: Any) -> Any:
    """The table's columns under the names, and in the order, that the model was fitted with."""
    from evofeatures._tables.names import listed, match_names

    if not hasattr(model, "feature_names_in_"):
        return table.to_numpy()
    wanted = model.feature_names_in_.tolist()
    found = match_names(wanted, table.columns.tolist())
    if missing := [name for name in wanted if name not in found]:
        raise ValueError(
            f"The table lacks columns that the model was fitted to: {listed(missing)}."
        )
    return table[[found[name] for name in wanted]].set_axis(wanted, axis=1)


def _new_estimator(subject: Subject, search: Search, y: Any) -> Any:
    import evofeatures
    from evofeatures._core.settings import unknown_name
    from evofeatures._tables.target import read_target

    task = read_target(y, subject.task).task
    owners = {m.estimator for m in evofeatures.list_methods() if m.name == search.method}
    selects = subject.max_features is not None or owners == {"FeatureSelector"}
    kind = subject.kind or ("select" if selects or task == "classification" else "fit")
    if kind not in _ESTIMATORS:
        raise unknown_name("--as command", kind, _ESTIMATORS)
    if kind == "fit" and task == "classification":
        raise ValueError("The target looks like classes: use --as select, or --task regression.")
    model = getattr(evofeatures, _ESTIMATORS[kind])(**search.params())
    settings = vars(subject) | {"operators": subject.operators and subject.operators.split(",")}
    for name in ("max_features", "n_components", "max_size", "operators"):
        if settings[name] is not None:
            if name not in model.get_params():
                raise ValueError(f"--{name.replace('_', '-')} does not apply with --as {kind}.")
            model.set_params(**{name: settings[name]})
    return model if kind == "fit" else model.set_params(task=task)
