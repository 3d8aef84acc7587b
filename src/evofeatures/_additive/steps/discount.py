"""An effect that only just paid its price may be chance, and is shrunk for that."""

import math
from dataclasses import replace

from scipy.special import expit

from evofeatures._additive.posterior import Posterior
from evofeatures._additive.prices import cost_of, selection_price
from evofeatures._additive.search import Search

_CERTAIN = 60  # The chi-square above which no price leaves any doubt.


def discount(search: Search) -> None:
    """Narrow each prior until the effect is multiplied by the probability that it is there."""
    model, now = search.model, search.model.posterior
    cost, losses, effects = cost_of(model), now.losses(), dict(now.effects)
    for key, u in now.means().items():
        if not effects[key].is_fixed and losses[key] < _CERTAIN * model.criterion.dispersion:
            rest = now.without([key])
            gain = rest.cost + selection_price(rest.effects, model) + model.remainder(rest) - cost
            chance = expit(gain)
            # The ratio of the data's precision to the prior's.
            ratio = max(losses[key] / (u @ u + 1e-300) - 1, 0)
            factor = math.sqrt(chance / (1 + (1 - chance) * ratio))
            effects[key] = replace(effects[key], root=factor * effects[key].root)
    if any(effects[key] is not effect for key, effect in now.effects.items()):
        model.posterior = Posterior.of(now.working, effects)
        search.refit()
