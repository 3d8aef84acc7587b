"""One output's sum of effects, and the Newton steps that fit them together under the loss."""

import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evofeatures._additive.columns import Columns
from evofeatures._additive.effect import Effect, Key
from evofeatures._additive.posterior import Posterior, Standing, best_variances, variance_grid
from evofeatures._additive.settings import NEWTON_STEPS, AdditiveSettings, Price
from evofeatures._additive.working import Criterion, Gram, Working, dispersion_of
from evofeatures._core.threads import Threads
from evofeatures._losses.base import Loss, Quadratic
from evofeatures._search.loop import Budget

_CONVERGED = 0.05  # In nats.
_STALE_CURVATURE = 0.1  # The share by which it may change before the Gram matrix is computed anew.
_HALVINGS = 12
_LONGEST_STEP = 20.0  # That one row may ask of its score, in logs.


@dataclass(frozen=True)
class Context:
    """What every output's model shares."""

    columns: Columns
    groups: np.ndarray | None
    settings: AdditiveSettings
    operators: frozenset[str]
    threads: Threads
    budget: Budget
    most_nodes: int  # In the expression of one line.
    n_outputs: int
    trials_per_row: float | None = None  # If the weights are counts: their mean.


class Model:
    """`effects` and `weights`, their coordinates u, always give `scores`.

    A search edits `posterior`, which treats the loss as least squares. `update` then takes over
    its effects and fits them under the loss itself.
    """

    posterior: Posterior
    _quadratic: Quadratic  # Of the loss at `scores`.

    def __init__(self, context: Context, loss: Loss, intercept: float) -> None:
        self.context, self.columns, self.loss = context, context.columns, loss
        self.effects: dict[Key, Effect] = {}
        self.weights: dict[Key, np.ndarray] = {}
        self.intercept = intercept
        self.scores = np.full(len(loss), intercept)
        self._null_score = intercept
        self._gram: Gram | None = None
        self.set_loss(loss)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.effects, twin.weights = dict(self.effects), dict(self.weights)
        return twin

    @property
    def criterion(self) -> Criterion:
        return self.posterior.working.criterion

    @property
    def gram(self) -> Gram:
        return self.posterior.working.gram

    def set_loss(self, loss: Loss) -> None:
        """With several outputs, each one's loss changes as the others are fitted."""
        self.loss, self._gram = loss, None
        self._null_deviance = loss.deviance(np.full(len(loss), self._null_score))
        self._linearise(self._damped_quadratic(self.scores))

    def put(self, effects: dict[Key, Effect], weights: dict[Key, np.ndarray], shift: float) -> None:
        """Take these effects as they are, with `shift` for the intercept."""
        self.effects, self.weights, self.intercept = effects, weights, shift
        self.scores, self._gram = shift + self._sum(effects, weights), None
        self._linearise(self._damped_quadratic(self.scores))

    def values(self, keys: list[Key]) -> np.ndarray:
        """What some of the effects add to each row's score."""
        return self._sum({key: self.effects[key] for key in keys}, self.weights)

    def absent_from(self, posterior: Posterior) -> list[Key]:
        """The solved effects that give part of `scores`, and that a posterior has been rid of."""
        solved = (key for key, effect in self.effects.items() if not effect.is_backfitted)
        return [key for key in solved if key not in posterior.effects]

    def sum_of_squares(self, key: Key) -> float:
        """Of what an effect adds to the scores, about its mean and weighted by the curvature."""
        effect = self.effects[key]
        coefficients = effect.coefficients(self.weights[key])
        if effect.is_backfitted:
            return float(self.gram.mass(effect.basis) @ coefficients**2)
        (own,) = self.gram.blocks(effect.basis, [effect.basis])
        return float(coefficients @ own @ coefficients)

    def losses(self) -> dict[Key, float]:
        """How far the unexplained sum of squares would rise without each effect."""
        backfitted = (key for key, effect in self.effects.items() if effect.is_backfitted)
        return self.posterior.losses() | {key: self.sum_of_squares(key) for key in backfitted}

    def remainder(self, posterior: Posterior) -> float:
        """In nats: by how much a likelihood is worse at a posterior's mean than its quadratic says.

        Rows that the model is sure of have next to no curvature. So the quadratic takes the effect
        that parts two classes best for one that would not be missed: the Hauck-Donner effect.
        """
        if not self.loss.is_likelihood:
            return 0.0
        (deviance, gradient, _), gram = self._quadratic, self.gram
        solved = [key for key, effect in self.effects.items() if not effect.is_backfitted]
        change = self._sum(posterior.effects, posterior.means()) - self.values(solved)
        change += (gradient.sum() - gram.curvature @ change) / gram.total
        rise = (self.loss.deviance(self.scores + change) - deviance) * len(change)
        foreseen = change @ (gram.curvature * change - 2 * gradient)
        return float(rise - foreseen) / (2 * self.criterion.dispersion)

    def drop(self, keys: list[Key]) -> None:
        """Remove effects, and refit the others to the working problem. `update` must follow."""
        self.posterior = self.posterior.without(keys)
        self.effects = {key: effect for key, effect in self.effects.items() if key not in keys}
        self.weights = {key: self.weights[key] for key in self.effects} | self.posterior.means()

    def update(self, n_steps: int = NEWTON_STEPS) -> None:
        """Take over the effects of `posterior`, and fit all effects until they converge."""
        before, self.weights = self.weights, dict(self.weights)
        old, new = self.effects, self.posterior.effects
        for key, effect in new.items():  # Start from as much as the new prior can hold.
            if key not in old or old[key].basis is not effect.basis:
                self.weights[key] = np.zeros(effect.root.shape[1])
            elif old[key] is not effect:
                known = old[key].coefficients(before[key])
                self.weights[key] = np.linalg.lstsq(effect.root, known, rcond=1e-9)[0]
        self.effects = new | {key: e for key, e in old.items() if e.is_backfitted}
        self.weights = {key: self.weights[key] for key in self.effects}
        for step in range(n_steps):
            gain = self._newton_step()
            for key in [key for key, effect in self.effects.items() if effect.is_backfitted]:
                gain += self.backfit(key, self.effects[key])
            self._linearise(self._quadratic)
            if (step and gain < _CONVERGED) or self._is_solved():
                break

    def backfit(self, key: Key, effect: Effect) -> float:
        """Fit a category's variance and levels with the other effects held still, or drop it.

        Returns about how many nats that gained. The caller must linearise again.
        """
        _, gradient, curvature = self._quadratic
        gram, criterion = self.gram, self.criterion
        is_in = key in self.effects
        old = self.effects[key].coefficients(self.weights[key]) if is_in else 0 * effect.root
        masses = gram.sums(effect.basis, curvature)
        gradients = gram.sums(effect.basis, gradient)
        sums = gradients + masses * old
        sums -= masses * sums.sum() / (masses.sum() or 1.0)
        rest = Standing(criterion.unexplained + float(old @ (gradients + sums)), 0.0, Price())
        (variance,), (unexplained,), (logs,) = best_variances(
            criterion, rest, masses[None], sums[None], variance_grid(masses.sum(keepdims=True))
        )
        pays = criterion.cost(unexplained, logs, effect.price) < criterion.cost(*rest)
        new = variance * sums / (1 + variance * masses) * (pays or effect.is_fixed)
        self.effects, self.weights = dict(self.effects), dict(self.weights)
        if new.any():
            root = np.full(len(new), np.sqrt(variance))
            self.effects[key], self.weights[key] = replace(effect, root=root), new / root
        elif is_in:
            del self.effects[key], self.weights[key]
        if new.any() or is_in:
            self.scores = self.scores.copy()
            effect.basis.add_to(self.scores, new - old)
            self._quadratic = self._damped_quadratic(self.scores)
        return float(masses @ (new - old) ** 2) / (2 * criterion.dispersion)

    def _newton_step(self) -> float:
        """Move towards the posterior mean while the penalised deviance falls. Gives the nats."""
        working, aims = self.posterior.working, self.posterior.means()
        curvature, total = working.gram.curvature, working.gram.total
        start = self._sum(self.effects, self.weights)
        moves = {key: aim - self.weights[key] for key, aim in aims.items()}
        change = self._sum(self.posterior.effects, moves)
        # Both ends keep the mean score, and the far end adds the intercept's own Newton step.
        base = float(curvature @ (self.scores - start)) / total
        shift = float(working.gradient.sum() - curvature @ change) / total

        def objective(length: float) -> tuple[float, np.ndarray, Quadratic]:
            scores = start + (base + length * shift) + length * change
            penalty = sum(np.sum((self.weights[k] + length * m) ** 2) for k, m in moves.items())
            quadratic = self._damped_quadratic(scores)
            return quadratic.deviance * len(scores) + penalty, scores, quadratic

        length, (first, *_), best = 1.0, objective(0.0), objective(1.0)
        for _ in range(_HALVINGS):
            if best[0] <= first + _CONVERGED * working.criterion.dispersion:
                break
            length /= 2
            best = objective(length)
        else:
            length, best = 0.0, objective(0.0)
        self.weights |= {key: self.weights[key] + length * move for key, move in moves.items()}
        self.intercept, (_, self.scores, self._quadratic) = base + length * shift, best
        return (first - best[0]) / (2 * working.criterion.dispersion)

    def _is_solved(self) -> bool:
        """Whether another Newton step promises nothing."""
        if any(effect.is_backfitted for effect in self.effects.values()):
            return False
        criterion = self.criterion
        now = criterion.unexplained + sum(float(u @ u) for u in self.weights.values())
        return now - self.posterior.standing.unexplained < 2 * _CONVERGED * criterion.dispersion

    def _damped_quadratic(self, scores: np.ndarray) -> Quadratic:
        """The loss's quadratic, with enough curvature that no row promises more than it can give.

        An event that had a chance of 1e-4 asks for a step of 1e4 in a score that is a log. Its
        rare level would get that much evidence. A floor on the curvature limits each row's step.
        """
        quadratic = self.loss.quadratic(scores)
        if self.loss.link == "identity" and not self.loss.is_likelihood:
            return quadratic
        floor = np.abs(quadratic.gradient) / _LONGEST_STEP
        return quadratic._replace(curvature=np.maximum(quadratic.curvature, floor, out=floor))

    def _linearise(self, quadratic: Quadratic) -> None:
        context, (_, gradient, curvature) = self.context, quadratic
        if not self._gram or (
            np.abs(curvature - self._gram.curvature).sum() > _STALE_CURVATURE * self._gram.total
        ):
            self._gram = Gram(curvature, context.threads)
        dispersion = dispersion_of(self.loss, quadratic, context.groups)
        if context.trials_per_row:
            dispersion = 1 / context.trials_per_row
        criterion = Criterion(
            self.loss, quadratic, self._null_deviance, dispersion, context.settings.parsimony
        )
        solved = {key: effect for key, effect in self.effects.items() if not effect.is_backfitted}
        others = [key for key in self.effects if key not in solved]
        penalty = sum(float(self.weights[key] @ self.weights[key]) for key in others)
        scores = self.scores - self.values(others) if others else self.scores
        self._quadratic = quadratic
        self.posterior = Posterior.of(
            Working(self._gram, criterion, gradient, scores, penalty), solved
        )

    def _sum(self, effects: dict[Key, Effect], weights: dict[Key, np.ndarray]) -> np.ndarray:
        total = np.zeros(len(self.loss))
        for key, effect in effects.items():
            effect.basis.add_to(total, effect.coefficients(weights[key]))
        return total
