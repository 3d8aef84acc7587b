"""The models as plain data, for a checkpoint or a warm start."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evofeatures._additive.bases import Design, make_basis
from evofeatures._additive.effect import Effect, Form, Key
from evofeatures._additive.forms.axes import widened
from evofeatures._additive.model import Context, Model
from evofeatures._additive.problem import Problem
from evofeatures._additive.settings import Price
from evofeatures._core.stored import stored
from evofeatures._model import formula
from evofeatures._trees.expression import Expression

for _part in (
    formula.Axis,
    formula.Effect,
    formula.Level,
    formula.Lookup,
    formula.Table,
    formula.Term,
):
    stored(f"formula-{_part.__name__.lower()}")(_part)


@stored("additive-effect")
class StoredEffect(NamedTuple):
    form: Form
    features: tuple[int, ...]
    design: Design
    root: np.ndarray
    price: tuple[float, float]
    subject: Expression | None
    is_fixed: bool
    weights: np.ndarray


@stored("additive-model")
class StoredModel(NamedTuple):
    effects: dict[Key, StoredEffect]
    intercept: float


def store(model: Model) -> StoredModel:
    effects = {
        key: StoredEffect(
            e.form,
            e.features,
            e.basis.design,
            np.array(e.root, order="C"),
            (float(e.price.nats), float(e.price.complexity)),
            e.subject,
            e.is_fixed,
            np.array(model.weights[key]),
        )
        for key, e in model.effects.items()
    }
    return StoredModel(effects, float(model.intercept))


def restore(outputs: Sequence[StoredModel], problem: Problem, context: Context) -> list[Model]:
    """The models on the rows of `context`, which may be more than they were found on."""
    models, columns = problem.null_models(context), context.columns
    is_longer = problem.is_sampled and context is problem.whole
    for model, (own, intercept) in zip(models, outputs, strict=True):
        effects, weights = {}, {}
        for key, (form, features, design, root, price, subject, is_fixed, _) in own.items():
            numbers = [subject, *design] if form == "plain" else [subject]
            if is_longer and not all(columns.is_sound(x) for x in numbers if x is not None):
                continue
            if is_longer and isinstance(design, tuple):
                design = tuple(widened(axis, columns) for axis in design)
            basis = make_basis(design, columns)
            weights[key] = own[key].weights
            if is_longer and form == "given":  # Its columns are orthogonal over its own rows.
                root, weights[key] = root[0, 0] * np.eye(basis.size), np.zeros(basis.size)
            effects[key] = Effect(form, features, basis, root, Price(*price), subject, is_fixed)
        model.put(effects, weights, intercept)
    for output, model in enumerate(models):
        problem.renew_loss(model, models, output)
    return models
