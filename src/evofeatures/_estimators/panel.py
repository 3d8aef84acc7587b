"""A fitted selector as a marker panel: the evidence for each marker, and its locked model.

A marker is a selected column. The locked model is fitted to the selected columns at the end of
`fit`, and is then applied to new rows unchanged.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.metaestimators import available_if

from evofeatures._estimators.classifier import EvolutionaryClassifier
from evofeatures._estimators.notes import Note
from evofeatures._estimators.regressor import EvolutionaryRegressor
from evofeatures._estimators.subsets import SubsetEstimator
from evofeatures._estimators.survival import EvolutionarySurvival
from evofeatures._losses.by_name import LOSS_OF_TASK, LossChoice
from evofeatures._model.assemble import Scored
from evofeatures._model.classes import case_class, label_array
from evofeatures._model.formula import Formula, Level, Term
from evofeatures._model.surprises import used_columns
from evofeatures._selection.result import Marker, Result
from evofeatures._tables.encoding import Encoding, quote_level
from evofeatures._tables.frames import as_table, column_names
from evofeatures._tables.names import listed

_PREDICTORS: dict[str, Any] = {
    "regression": EvolutionaryRegressor,
    "classification": EvolutionaryClassifier,
    "survival": EvolutionarySurvival,
}


def _for_task(task: str) -> Callable[["PanelEstimator"], bool]:
    """A test, for `available_if`, of whether a selector is or may yet be fitted to `task`."""
    return lambda self: (
        self._task == task if self.__sklearn_is_fitted__() else self.task in (task, "auto")
    )


class PanelEstimator(SubsetEstimator):
    """Adds to a selector the table of markers, and prediction by the locked model.

    A frame given to the locked model needs only markers, covariates and reference genes.
    """

    task: str
    method: Any  # A name, or a search of the user's.
    objective: Any
    classes_: np.ndarray

    @property
    def markers_(self) -> pd.DataFrame:
        """A table of the markers, the strongest first: the selected columns, without covariates.

        `effect` is the locked model's change in log odds, log hazard or the target, for a standard
        deviation of the marker. `stand_ins` lists columns that are highly correlated with it.
        """
        if (markers := self._panel.markers) is None:
            raise AttributeError(f"There is no markers_: {_NOT_LOCKED}")
        names, sources = self._encoding.names, self._encoding.sources
        return pd.DataFrame(
            {
                "effect": np.array([self._effect(marker) for marker in markers]),
                "direction": np.array([self._direction(marker) for marker in markers], object),
                "q_value": np.array([marker.q_value for marker in markers], float),
                "selection_frequency": np.array([marker.frequency for marker in markers], float),
                "stand_ins": [[names[column] for column in m.stand_ins] for m in markers],
            },
            pd.Index([names[sources[marker.feature]] for marker in markers], object, name="marker"),
        )

    @property
    def reference_genes_(self) -> list[str]:
        """The columns whose summed counts estimate a sample's sequencing depth.

        It is empty unless counts were normalised. New rows need the raw counts of these columns, as
        well as those of the markers.
        """
        return [self._encoding.names[column] for column in self._reference_columns]

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's class, number or survival risk score with the locked model."""
        model, table = self._locked_on(X)
        return model.predict(table)

    @available_if(_for_task("classification"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each class, with a column for each of `classes_`."""
        model, table = self._locked_on(X)
        return model.predict_proba(table)

    @available_if(_for_task("classification"))
    def decision_function(self, X: Any) -> np.ndarray:
        """Compute a column of scores per class; for two classes, the log-odds of the second."""
        model, table = self._locked_on(X)
        return model.decision_function(table)

    @available_if(_for_task("survival"))
    def predict_survival(self, X: Any, times: Any) -> np.ndarray:
        """Predict the probability of no event by each of `times`, with a column for each."""
        model, table = self._locked_on(X)
        return model.predict_survival(table, times)

    @property
    def follow_up_(self) -> float:
        """For survival, the longest time in training. Survival beyond it is unknown."""
        return self._locked(only_own_columns=True).follow_up_

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute the locked model's accuracy, R2 or concordance."""
        model, table = self._locked_on(X)
        return model.score(table, y, sample_weight=sample_weight)

    def explain(self, X: Any, reasons: int = 0, towards: Any = None) -> pd.DataFrame:
        """Compute each term's contribution to the locked model's score for each row.

        `reasons` and `towards` are as for the `explain` of `EvolutionaryRegressor`.
        """
        model, table = self._locked_on(X)
        return model.explain(table, reasons, towards)

    def summary(self) -> str:
        """Describe the markers, any cautions and the locked model, as text."""
        return f"{self._evidence.text()}\n\n{self._locked().summary()}"

    @property
    def formula_(self) -> str:
        """The locked model's formula as text, without its range guards."""
        if self._panel.formula is None:
            raise AttributeError(f"There is no formula_: {_NOT_LOCKED}")
        return self._locked().formula_

    def to_sympy(self) -> Any:
        """Export the locked model to SymPy, without its range guards."""
        return self._locked().to_sympy()

    def to_latex(self) -> str:
        """Export the locked model as LaTeX, with rounded constants."""
        return self._locked().to_latex()

    def to_python(self) -> str:
        """Export the source of a module that computes the locked model with NumPy alone."""
        return self._locked().to_python()

    def to_sql(
        self,
        table: str = "data",
        dialect: str = "duckdb",
        keep: Sequence[str] = (),
        reasons: int = 0,
        towards: Any = None,
    ) -> str:
        """Export a SELECT that computes the locked model from `table`, after the `keep` columns.

        `dialect` is "duckdb", "postgresql" or "sqlite". `reasons` and `towards` are as for
        `explain`.
        """
        return self._locked().to_sql(table, dialect, keep, reasons, towards)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags()
        if hasattr(self, "classes_"):  # Or scorers would not ask for probabilities.
            tags.estimator_type = "classifier"
        return tags

    @property
    def _task(self) -> str:
        result = self._result
        if result.classify:
            return "classification"
        return "survival" if result.baselines else "regression"

    @property
    def _is_for_locked_model(self) -> bool:
        """Whether the columns were chosen for the locked model, and not for some learner."""
        is_own = self.estimator is None and self.objective is None
        result = self._result
        is_linear = self.method == "auto" and result.learner is None
        is_for_it = result.is_joint or is_linear or bool(result.references)
        return is_own and is_for_it and self._panel.formula is not None

    @property
    def _evidence(self) -> Note:
        return markers_note(self)

    @property
    def _covariate_names(self) -> list[str]:
        return [self._encoding.names[column] for column in self._result.covariates]

    def _locked(self, only_own_columns: bool = False) -> Any:
        """Wrap the locked model in a fitted regressor, classifier or survival estimator.

        That reuses their code to predict and export. With `only_own_columns`, the estimator takes a
        table of just the columns that the model reads.
        """
        result, formula, encoding = self._result, self._panel.formula, self._encoding
        if formula is None:
            raise ValueError(f"There is no locked model: {_NOT_LOCKED}")
        if only_own_columns:
            formula, encoding = _narrowed(formula, encoding, self._own_columns)
        model = _PREDICTORS[self._task]()
        own: dict[str, Any] = {"training": result.training}
        if result.classes:
            own["classes"] = result.classes
        if result.baselines:
            own["baselines"] = (result.baselines[result.chosen],)
        loss, front = LossChoice(LOSS_OF_TASK[self._task]), (Scored(formula, self._panel.score),)
        model._adopt_encoding(encoding)
        model._restore_state(
            model._State(front, 0, result.score_kind, loss, result.target_name, **own)
        )
        model._history, model.n_iter_, model.stop_reason_ = self._history, 0, self.stop_reason_
        if result.classes:
            model.classes_ = self.classes_
        return model

    @property
    def _reference_columns(self) -> list[int]:
        """The reference genes, if the locked model reads any counts."""
        formula, references = self._panel.formula, self._result.references
        if formula is None or not references:
            return []
        is_read = set(references) <= used_columns(formula, self._encoding)
        return list(references) * is_read

    @property
    def _own_columns(self) -> list[int]:
        """The columns that the locked model reads, or any one if none: an encoding needs one."""
        columns = [*self._panel.columns, *self._reference_columns]
        used = np.intersect1d(columns, self._encoding.sources).tolist()
        return used or [int(self._encoding.sources[0])]

    def _locked_on(self, X: Any) -> tuple[Any, Any]:
        """The locked model on its own columns, and those columns of `X`."""
        is_empty, columns, encoding = not self._panel.columns, self._own_columns, self._encoding
        model, table = self._locked(only_own_columns=True), as_table(X)
        names = [encoding.names[column] for column in columns]
        if encoding.named and isinstance(table, pd.DataFrame):
            given = set(column_names(table) or ())
            if is_empty and given != set(encoding.names):
                return model, table.reindex(columns=names)
            if given.issuperset(names):
                return model, table[names]
            if given:
                lacking = listed([name for name in names if name not in given])
                raise ValueError(f"X lacks {lacking}, which the panel's model needs.")
        table = self._check_table(X)
        own = (
            pd.DataFrame(table[:, columns])
            if isinstance(table, np.ndarray)
            else table.iloc[:, columns]
        )
        return model, own.set_axis(names, axis=1)

    def _effect(self, marker: Marker) -> float:
        """A marker's effect; of two classes, on the log-odds of the case, whichever that is."""
        classes = self._result.classes
        return -marker.effect if len(classes) == 2 and case_class(classes) == 0 else marker.effect

    def _direction(self, marker: Marker) -> str:
        """Which way the marker goes in a class, or as the target or the risk rises."""
        encoding, classes = self._encoding, self._result.classes
        if marker.partner == encoding.sources[marker.feature]:
            return "curved"
        if encoding.features[marker.feature].kind == "level":
            return "by level"
        if marker.partner is not None:
            return f"with {encoding.names[marker.partner]}"
        feature, way = (
            encoding.features[marker.feature],
            "up" if self._effect(marker) >= 0 else "down",
        )
        parts = {"value": "", "equals": f"{quote_level(feature.value)} "}
        where = ""
        if classes:
            where = f" in {classes[case_class(classes) if len(classes) == 2 else marker.output]}"
        return f"{parts.get(feature.kind, f'{feature.kind} ')}{way}{where}"

    def _adopt_result(self, result: Result, classes: np.ndarray | None) -> None:
        self._result = result
        self.__dict__.pop("classes_", None)
        if classes is not None:
            self.classes_ = classes

    def _restore_state(self, state: Result) -> None:
        super()._restore_state(state)
        self._adopt_result(state, label_array(state.classes) if state.classes else None)


_NOT_LOCKED = "this subset is too large for one, or the first release saved it. Fit it again."


def markers_note(panel: Any, with_cautions: bool = True) -> Note:
    """`markers_` as text, with what its columns mean."""
    result, markers = panel._result, getattr(panel, "markers_", None)
    cautions = list(result.cautions) * with_cautions
    if markers is None or markers.empty:
        return Note("", cautions)
    target, labels = result.target_name, result.classes
    measure, rises = {
        "regression": (target, f"as {target} rises"),
        "survival": ("the log hazard", "in those with an earlier event"),
        "classification": ("the score of the class named", "in the class named"),
    }[panel._task]
    if len(labels) == 2:
        case, other = labels[case_class(labels)], labels[1 - case_class(labels)]
        measure, rises = f"the log odds of {case!r}", f"in {case!r} than in {other!r}"
    covariates = ", ".join(panel._covariate_names)
    kinds = {panel._encoding.features[marker.feature].kind for marker in panel._panel.markers}
    label = ", or for having the label or gap shown" * bool(kinds & {"equals", "missing"})
    sentences = [
        f"Up means higher {rises}. The effect is the model's change in {measure} for one standard "
        f"deviation{label}{f', adjusted for {covariates}' if covariates else ''}. Frequency is the "
        "share of half-samples that chose the marker. Stand-ins are highly correlated with it."
    ]
    if references := panel.reference_genes_:
        sentences.append(
            "The columns were taken as raw counts, and normalised for depth. A new cohort needs "
            f"the raw counts of the markers and of {len(references)} reference genes, whose sum "
            f"stands for a sample's depth: {', '.join(references)}."
        )
    rows = [
        (
            name,
            f"{effect:+.3g}",
            direction,
            "" if np.isnan(q_value) else f"{q_value:.2g}",
            "" if np.isnan(frequency) else f"{frequency:.0%}",
            ", ".join(stand_ins),
        )
        for name, effect, direction, q_value, frequency, stand_ins in markers.itertuples()
    ]
    header = ("marker", "effect", "direction", "q-value", "frequency", "stand-ins")
    return Note("", [*cautions, *sentences], header, rows)


def _narrowed(formula: Formula, encoding: Encoding, columns: list[int]) -> tuple[Formula, Encoding]:
    """Renumber a formula and its encoding for a table of only these columns."""
    kept = np.flatnonzero(np.isin(encoding.sources, columns)).tolist()
    if not used_columns(formula, encoding) <= set(columns):
        raise ValueError("This panel is damaged: its model reads a column that it did not select.")
    place = {column: index for index, column in enumerate(columns)}
    features = (encoding.features[index] for index in kept)
    names = tuple(encoding.names[column] for column in columns)
    narrow = replace(
        encoding,
        names=names,
        named=True,
        roles=tuple(encoding.roles[column] for column in columns),
        features=tuple(replace(feature, column=place[feature.column]) for feature in features),
        ignored={},
        categories={name: own for name, own in encoding.categories.items() if name in names},
    )
    inputs = tuple(replace(source, feature=kept.index(source.feature)) for source in formula.inputs)
    terms = tuple(_renumbered(term, kept) for term in formula.terms)
    return replace(formula, inputs=inputs, terms=terms), narrow


def _renumbered(term: Term, kept: list[int]) -> Term:
    """A term whose lookup, if it has one, names each feature by its place in `kept`."""
    if term.lookup is None:
        return term

    def moved(group: tuple[Level, ...]) -> tuple[Level, ...]:
        return tuple(Level(kept.index(level.feature), level.value) for level in group)

    axes = (replace(axis, groups=tuple(map(moved, axis.groups))) for axis in term.lookup.axes)
    return replace(term, lookup=replace(term.lookup, axes=tuple(axes)))
