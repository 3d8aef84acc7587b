"""Many columns that each add too little for a line of their own may still pay together."""

import numpy as np

from evofeatures._additive import settings
from evofeatures._additive.bases import Basis, Dense, Grid
from evofeatures._additive.effect import RIDGE, Effect
from evofeatures._additive.forms.axes import middle_axis
from evofeatures._additive.model import Model
from evofeatures._additive.prices import cost_of
from evofeatures._additive.search import Search
from evofeatures._additive.settings import Price
from evofeatures._trees.expression import Var


def add_ridge(search: Search) -> None:
    """Try a ridge beside the columns that have lines, and on a short table also in their place.

    There, the few columns that got a line may only have been the luckiest of many.
    """
    model, columns = search.model, search.model.columns
    is_narrow = len(columns.numbers) * model.context.n_outputs <= 3 * settings.RIDGE_LINES
    if not is_narrow or model.context.settings.shape == "bands":
        return
    if search.revise(RIDGE, search.forms.of_ridge):
        search.refit()
        search.sweep(2)
    own = [
        key
        for key, effect in model.effects.items()
        if isinstance(effect.subject, Var)
        and not columns.direction(key[1][0])
        and not effect.is_fixed
    ]
    if not own or len(columns) > settings.RIDGE_ROWS * len(columns.numbers):
        return
    before = model.copy()
    model.posterior = model.posterior.without([*own, RIDGE])
    if search.revise(RIDGE, search.forms.of_ridge):
        model.update()
        search.revise(RIDGE, search.forms.of_ridge)
        search.sweep(2)
    if RIDGE not in model.effects or _cautious_cost(before) < _cautious_cost(model):
        model.put(before.effects, before.weights, before.intercept)
        search.kept = model.copy()


def as_lines(model: Model) -> Model:
    """Each column of the ridge becomes an effect of its own, with the variance that they share."""
    if not (ridge := model.effects.get(RIDGE)):
        return model
    model, columns, joint = model.copy(), model.columns, ridge.basis
    assert isinstance(joint, Dense)
    scale = np.linalg.norm(ridge.root[:, -1])
    coefficients = ridge.coefficients(model.weights[RIDGE])
    read = np.array([columns.features_of(expression)[0] for expression in joint.design])
    effects = {key: effect for key, effect in model.effects.items() if key != RIDGE}
    weights = {key: model.weights[key] for key in effects}
    for feature in ridge.features:
        if (key := ("line", (feature,))) in effects:
            continue
        places, root = np.flatnonzero(read == feature), np.ones((1, 1))
        basis: Basis = Dense([Var(feature)], columns)
        if len(places) == 2 and (axis := middle_axis(Var(feature), columns)):
            basis, knots = Grid((axis,), columns), np.array(axis.knots)
            at_knots = np.column_stack([knots, np.abs(knots - knots[1])])
            root = np.zeros((basis.size, 2))
            root[:3] = (at_knots - joint.means[places]) / joint.spreads[places]
        effects[key] = Effect("ridge", (feature,), basis, scale * root, Price(), Var(feature))
        weights[key] = coefficients[places[: root.shape[1]]] / scale
    model.put(effects, weights, model.intercept)
    model.update(2)
    return model


def _cautious_cost(model: Model) -> float:
    return cost_of(model) + settings.OWN_VARIANCE * len(model.effects)
