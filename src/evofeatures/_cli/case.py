"""The table and the estimator that `assess` or `report` was given. Import it late: it is heavy."""

import dataclasses
from typing import Any

import pandas as pd
from sklearn.base import clone

import evofeatures
from evofeatures._cli.assess import Subject, Validation
from evofeatures._cli.compiling import compile_notice
from evofeatures._cli.options import FormulaOptions, Reading, SearchOptions
from evofeatures._cli.training import implied_task
from evofeatures._core.settings import unknown_name
from evofeatures._evaluation.assess import assess
from evofeatures._evaluation.verdict import Assessment
from evofeatures._tables.encoding import Encoding
from evofeatures._tables.names import find_column, listed, match_names
from evofeatures._tables.read import read_training_table
from evofeatures._tables.target import read_target

_TRANSFORMERS = {"construct": "FeatureConstructor", "select": "FeatureSelector"}
_PREDICTORS = {"regression": "EvolutionaryRegressor", "classification": "EvolutionaryClassifier"}


class Case:
    def __init__(
        self,
        files: list[str],
        target: str,
        validation: Validation,
        subject: Subject,
        shape: FormulaOptions,
        search: SearchOptions,
        reading: Reading,
    ) -> None:
        if len(files) > 2:
            raise ValueError(f"Give a table, or a model and a table; got {len(files)} files.")
        self._validation, self._search = validation, search
        self.is_saved = len(files) == 2
        if self.is_saved:
            _refuse_settings(subject, shape, search)
            self.model = evofeatures.load(files[0])
            if isinstance(self.model, evofeatures.ImageClassifier):
                raise ValueError(f"{files[0]} holds a model of images; this command is for tables.")
            reading = _read_as_fitted(reading, self.model._encoding)
        named = (validation.groups, validation.time)
        table, self.y = read_training_table(files[-1], target, also=named, **vars(reading))
        self.groups, self._time = (
            None if name is None else table[find_column(name, table.columns)] for name in named
        )
        if self.is_saved:
            self.X = _columns_as_fitted(table, self.model._encoding)
        else:
            self.model = _new_estimator(subject, shape, search, self.y)
            self.X = table if self.groups is None else table.drop(columns=self.groups.name)

    def assess(self) -> Assessment:
        validation = self._validation
        threads = 1 if validation.workers or validation.scheduler else self._search.jobs
        with compile_notice():
            return assess(
                clone(self.model).set_params(n_jobs=threads),
                self.X,
                self.y,
                validation.cv,
                self.groups,
                time=self._time,
                n_repeats=validation.repeats,
                scoring=validation.scoring,
                n_permutations=validation.permutations,
                random_state=self._search.seed,
                n_jobs=validation.workers,
                scheduler=validation.scheduler,
                verbose=0 if self._search.quiet else None,
            )


def _refuse_settings(subject: Subject, shape: FormulaOptions, search: SearchOptions) -> None:
    plain = SearchOptions(seed=search.seed, jobs=search.jobs, quiet=search.quiet)
    if (subject, shape, search) != (Subject(), FormulaOptions(), plain):
        raise ValueError("A saved model has its own settings: drop it or the search options.")


def _read_as_fitted(reading: Reading, encoding: Encoding) -> Reading:
    """So that the fit's --categorical need not be repeated."""
    roles = zip(encoding.names, encoding.roles, strict=True)
    texts = [name for name, role in roles if role == "category" and encoding.named]
    return dataclasses.replace(reading, categorical=[*(reading.categorical or ()), *texts])


def _columns_as_fitted(table: pd.DataFrame, encoding: Encoding) -> Any:
    if not encoding.named:
        return table.to_numpy()
    found = match_names(encoding.names, table.columns.tolist())
    if missing := [name for name in encoding.names if name not in found]:
        raise ValueError(f"The table lacks {listed(missing)}, which the model was fitted with.")
    table = table[[found[name] for name in encoding.names]].set_axis(encoding.names, axis=1)
    roles = zip(encoding.names, encoding.roles, strict=True)
    return table.astype({name: "category" for name, role in roles if role == "code"})


def _new_estimator(
    subject: Subject, shape: FormulaOptions, search: SearchOptions, y: pd.Series
) -> Any:
    task = read_target(y, implied_task(subject.task, search.method)).task
    estimators = {"fit": _PREDICTORS[task], **_TRANSFORMERS}
    owners = {m.estimator for m in evofeatures.list_methods() if m.name == search.method}
    usual = next((kind for kind, name in estimators.items() if name in owners), "fit")
    kind = subject.kind or ("select" if subject.max_features is not None else usual)
    if kind not in estimators:
        raise unknown_name("--as command", kind, estimators)
    model = getattr(evofeatures, estimators[kind])(**search.params())
    for name, value in (shape.params() | {"max_features": subject.max_features}).items():
        if value is not None:
            if name not in model.get_params():
                flag = name.replace("initial_features", "initial_feature").replace("_", "-")
                raise ValueError(f"--{flag} does not apply with --as {kind}.")
            model.set_params(**{name: value})
    return model if kind == "fit" else model.set_params(task=task)
