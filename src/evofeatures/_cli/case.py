"""The table and the estimator that `assess` or `report` was given. Import it late: it is heavy."""

import copy
import dataclasses
import warnings
from typing import Any

import pandas as pd

import evofeatures
from evofeatures._cli import building
from evofeatures._cli.case_options import EstimatorOptions, FoldOptions
from evofeatures._cli.compiling import compile_notice
from evofeatures._cli.options import FormulaOptions, SearchOptions, TableOptions
from evofeatures._cli.training import TrainingRows, load_rows, named_in
from evofeatures._core.settings import unknown_name
from evofeatures._estimators.law import error_bars
from evofeatures._evaluation.assess import assess
from evofeatures._evaluation.assessment import Assessment
from evofeatures._evaluation.measure import fit_uninterrupted
from evofeatures._tables.encoding import Encoding
from evofeatures._tables.names import find_column, find_columns, listed, match_names
from evofeatures._tables.read import in_order, read_table, read_training_table

_TRANSFORMERS = {"construct": "FeatureConstructor", "select": "FeatureSelector"}


class Case:
    """Reads the table, and loads or builds the model, for `assess` and `report`."""

    def __init__(
        self,
        files: list[str],
        target: str,
        validation: FoldOptions,
        subject: EstimatorOptions,
        shape: FormulaOptions,
        search: SearchOptions,
        reading: TableOptions,
    ) -> None:
        if len(files) > 2:
            raise ValueError(f"Give a table, or a model and a table; got {len(files)} files.")
        self._validation, self._search = validation, search
        self.is_saved = len(files) == 2
        self.model: Any = None
        if self.is_saved:
            _refuse_settings(subject, shape, search)
            self.model = evofeatures.load(files[0])
            if isinstance(self.model, evofeatures.ImageClassifier):
                raise ValueError(f"{files[0]} holds a model of images; this command is for tables.")
            if hasattr(self.model, "predict_survival") and not validation.event:
                raise ValueError(f"{files[0]} is a survival model: name the --event column.")
        fitted = self.model._encoding if self.is_saved else None
        named = [
            validation.time,
            subject.exposure,
            subject.by,
            getattr(self.model, "exposure", None),
        ]
        also = [name for name in named if isinstance(name, str)] + named_in(subject.adjust)
        also += getattr(self.model, "_covariate_names", [])
        rows = load_rows(files[-1], target, reading, validation, also, fitted, subject.error)
        self._rows, self._source = rows, (files[-1], target, reading)
        self.y, self.groups, self.weights = rows.y, rows.groups, rows.sample_weight
        if rows.y_error is not None:  # The folds take error bars as weights.
            self.weights = error_bars(search.method, rows.y_error, self.y, self.weights)[1]
        self._time = validation.time and rows.X[find_column(validation.time, rows.X.columns)]
        if fitted:
            self.X = _columns_as_fitted(rows.X, fitted)
        else:
            self.model, self.X = _new_estimator(subject, shape, search, rows), rows.X

    def fit(self) -> None:
        """Fit the model to all rows, unless it was saved."""
        if self._rows.y_error is not None:
            self.model.fit(self.X, self.y, **self._rows.fit_params)
        elif not self.is_saved:
            fit_uninterrupted(self.model, self.X, self.y, self.groups, self.weights)

    def assess(self) -> Assessment:
        """Assess the model under the command's options."""
        validation = self._validation
        threads = 1 if validation.workers or validation.scheduler else self._search.jobs
        with compile_notice():
            return assess(
                # Not a clone, which would forget the loss that was chosen and the size picked.
                copy.copy(self.model).set_params(n_jobs=threads),
                self.X,
                self.y,
                validation.cv,
                self.groups,
                sample_weight=self.weights,
                time=self._time,
                auto_folds=not validation.no_auto_folds,
                row_info=None if validation.no_auto_folds else self._row_info(),
                n_repeats=validation.repeats,
                scoring=validation.scoring,
                baselines=not validation.no_baselines,
                selection_bias=validation.selection_bias,
                n_permutations=validation.permutations,
                random_state=self._search.seed,
                n_jobs=validation.workers,
                scheduler=validation.scheduler,
                verbose=0 if self._search.quiet else None,
            )

    def _row_info(self) -> pd.DataFrame | None:
        """The columns that the model does not get. An identifier or a date may be among them."""
        path, target, reading = self._source
        table = self._rows.X
        if path != "-" and (reading.labels or reading.ignore):  # Stdin can be read only once.
            table = _with_unused_columns(path, target, reading).reindex(table.index)
        roles = [self._validation.event, self._validation.weight]
        used = match_names(filter(None, roles), table.columns.tolist()).values()
        table = table.drop(columns=[*used, *getattr(self.X, "columns", table)], errors="ignore")
        return table if table.shape[1] else None


def _with_unused_columns(path: str, target: str, reading: TableOptions) -> pd.DataFrame:
    """Read the table again, with all columns of its sample sheet, or else those it ignores."""
    options, also = dataclasses.asdict(reading), []
    with warnings.catch_warnings(action="ignore"):  # They were given at the first reading.
        if reading.labels:
            also = read_table(reading.labels, known=[target]).columns.tolist()
        else:  # As labels, since what is ignored may not be readable as anything else.
            texts = [*(reading.categorical or ()), *(reading.ignore or ())]
            options |= {"ignore": None, "categorical": texts}
        table, y = read_training_table(path, target, also=also, **options)
    labels = dict.fromkeys(table.select_dtypes("category"), object)
    return table.astype(labels).drop(columns=y.name, errors="ignore")


def _refuse_settings(
    subject: EstimatorOptions, shape: FormulaOptions, search: SearchOptions
) -> None:
    """Raise ValueError if options that configure a search come with a saved model."""
    plain = SearchOptions(seed=search.seed, jobs=search.jobs, quiet=search.quiet)
    if (subject, shape, search) != (EstimatorOptions(), FormulaOptions(), plain):
        raise ValueError("A saved model has its own settings: drop it or the search options.")


def _columns_as_fitted(table: pd.DataFrame, encoding: Encoding) -> Any:
    """Give the table the names, order and category types of the columns of a saved model."""
    if not encoding.named:
        return table.to_numpy()
    found = match_names(encoding.names, table.columns.tolist())
    if missing := [name for name in encoding.names if name not in found]:
        raise ValueError(f"The table lacks {listed(missing)}, which the model was fitted with.")
    table = table[[found[name] for name in encoding.names]].set_axis(encoding.names, axis=1)
    roles = zip(encoding.names, encoding.roles, strict=True)
    table = table.astype({name: "category" for name, role in roles if role == "code"})
    for name, levels in encoding.orders.items():
        if not getattr(table[name].dtype, "ordered", False):
            table[name] = in_order(table[name], levels)
    return table


def _new_estimator(
    subject: EstimatorOptions, shape: FormulaOptions, search: SearchOptions, rows: TrainingRows
) -> Any:
    """Build the predictor, constructor or selector that the options ask for."""
    asked = subject.kind or ("construct" if subject.estimator else None)
    task = building.find_task(rows.y, subject, search.method, is_constructing=asked == "construct")
    estimators = {"fit": building.PREDICTORS[task], **_TRANSFORMERS}
    owners = {m.estimator for m in evofeatures.list_methods() if m.name == search.method}
    usual = next((kind for kind, name in estimators.items() if name in owners), "fit")
    panel = {
        "max_features": subject.max_features,
        "fdr": subject.fdr,
        "covariates": find_columns(subject.adjust, rows.X.columns) or None,
    }
    kind = asked or ("select" if any(v is not None for v in panel.values()) else usual)
    if kind not in estimators:
        raise unknown_name("--as command", kind, estimators)
    more = panel | {"task": None if kind == "fit" else task, "estimator": subject.estimator}
    if subject.estimator and kind != "construct":
        raise ValueError(f"--estimator does not apply with --as {kind}.")
    return building.new_estimator(estimators[kind], rows, subject, shape, search, **more)
