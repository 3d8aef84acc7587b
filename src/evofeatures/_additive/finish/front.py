"""The formula within the user's limits, and ever shorter ones, by raising the price of a node."""

import math
from collections.abc import Sequence

import numpy as np

from evofeatures._additive.effect import Key
from evofeatures._additive.finish.assemble import assemble, draft
from evofeatures._additive.finish.lines import Line, Writer
from evofeatures._additive.forms.monotone import main_effect
from evofeatures._additive.model import Model
from evofeatures._additive.problem import Problem
from evofeatures._additive.settings import Price
from evofeatures._additive.steps.ridge import as_lines
from evofeatures._model.assemble import Scored, pareto_front
from evofeatures._model.check import MAX_TERMS
from evofeatures._model.describe import model_size
from evofeatures._model.formula import Formula

# The prices of a node for the front's rows, as shares of what the whole formula explains.
_RUNGS = (2e-4, 7e-4, 2e-3, 5e-3, 0.01, 0.02, 0.035, 0.06, math.inf)
_BISECTIONS, _SHORTER = 7, 0.85
# A line that gains less, once it is shrunk, is dropped. Those of a ridge gain little, but are many.
_IDLE, _IDLE_IN_RIDGE = Price(1.0), Price(0.01)


class Version:
    """The models without the lines, points and groups that are not worth a price for each node."""

    def __init__(self, models: Sequence[Model], problem: Problem, price: float = 0.0) -> None:
        self._problem, self.price = problem, price
        self.models = [model.copy() for model in models]
        self._lines = [self._write(model) for model in self.models]
        limit = problem.job.n_components or MAX_TERMS
        while weak := self._weakest(limit):
            for output, model in enumerate(self.models):
                keys = [key for own, key in weak if own == output]
                self._drop(model, keys, self._lines[output])
        self._is_pruned = any(
            a.effects.keys() != b.effects.keys() for a, b in zip(models, self.models, strict=True)
        )
        self.formula = self._draft()

    def scored(self) -> Scored:
        """Refitted under the loss, and finished on all rows."""
        problem, models = self._problem, self.models
        if self._is_pruned:
            for output, model in enumerate(models):
                if len(models) > 1:
                    problem.renew_loss(model, models, output)
                model.update(2)
            self._lines = [self._write(model) for model in models]
            # The refit may have moved a point past its price, and the formula past its limit.
            if model_size(refitted := self._draft()) <= (problem.job.max_size or math.inf):
                self.formula = refitted
        means = np.array([model.loss.weights @ model.scores / len(model.loss) for model in models])
        step = Writer(models[0], problem.scale or 1.0).step
        return assemble(self.formula, problem, means, step)

    def _drop(self, model: Model, keys: list[Key], lines: dict[Key, Line]) -> None:
        """A pair that holds a constrained number's own effect leaves that behind."""
        mains = filter(None, [main_effect(model.effects[key], model.columns) for key in keys])
        model.drop([*keys, *(("special", key[1]) for key in keys if key[0] == "line")])
        for key in keys:
            del lines[key]
        for effect in mains:
            if (key := ("line", effect.features)) not in model.effects:
                model.posterior = model.posterior.plus(key, effect)
                model.update(1)
                lines.clear()
                lines |= self._write(model)

    def _write(self, model: Model) -> dict[Key, Line]:
        return Writer(model, self._problem.scale or 1.0, self.price).lines(model.weights)

    def _draft(self) -> Formula:
        return draft([list(own.values()) for own in self._lines], self._problem)

    def _weakest(self, limit: int) -> list[tuple[int, Key]]:
        """Some of the lines that must go. Lines stand in for each other, so not all go at once."""
        worths, count = [], sum(map(len, self._lines))
        for output, (model, lines) in enumerate(zip(self.models, self._lines, strict=True)):
            losses = model.losses()
            for key, line in lines.items():
                if key in model.effects and not model.effects[key].is_fixed:
                    is_ridge = model.effects[key].form == "ridge"
                    idle = model.criterion.worth(_IDLE_IN_RIDGE if is_ridge else _IDLE)
                    nodes = 1 if count > limit else _nodes(line)
                    worths.append((losses[key] / nodes, losses[key] < idle, output, key))
        worths.sort(key=lambda each: each[0])
        n_weak = sum(worth < self.price or is_idle for worth, is_idle, *_ in worths)
        n_weak = max(min(n_weak, count - 1), count - limit)
        return [(output, key) for *_, output, key in worths[: -(-n_weak // 3)]]


def front_of(models: Sequence[Model], problem: Problem) -> tuple[tuple[Scored, ...], int]:
    """The front's rows, and which of them is the whole formula."""
    job, models = problem.job, [as_lines(model) for model in models]
    explained = sum(sum(model.losses().values()) for model in models)
    explained = max(explained, problem.explained_deviance(models))
    nulls = [model.copy() for model in models]
    for model in nulls:
        model.drop([key for key, effect in model.effects.items() if not effect.is_fixed])
    least = Version(nulls, problem)
    if len(least.formula.terms) > (job.n_components or MAX_TERMS):
        raise ValueError(
            "The fixed_features make more terms than n_components. Each counts once for each class."
        )
    version = _within(job.max_size or math.inf, models, problem, explained) or least
    if model_size(version.formula) > (job.max_size or math.inf):
        raise ValueError(
            f"The fixed_features need a max_size of at least {model_size(version.formula)}."
        )
    chosen, rows = version.scored(), []
    size = model_size(chosen.formula)
    for price in (share * explained for share in _RUNGS if explained > 0):
        if job.budget.remaining() < 0 or job.budget.cut_short == "interrupted":
            break
        if price > version.price:
            version = Version(version.models, problem, price)
            if model_size(version.formula) <= _SHORTER * size:
                rows.append(version.scored())
                size = model_size(rows[-1].formula)
    if len(least.formula.terms) < len(chosen.formula.terms):
        rows.append(least.scored())
    front = pareto_front(
        [r for r in rows if model_size(r.formula) < model_size(chosen.formula)], chosen
    )
    return front, len(front) - 1


def _within(
    limit: float, models: Sequence[Model], problem: Problem, explained: float
) -> Version | None:
    """The version at the lowest price of a node that keeps to a size."""
    if model_size((whole := Version(models, problem)).formula) <= limit:
        return whole
    best = Version(models, problem, math.inf)
    if model_size(best.formula) > limit:
        return None
    low, high = 1e-6 * explained, explained
    for _ in range(_BISECTIONS):
        version = Version(models, problem, price := math.sqrt(low * high))
        if model_size(version.formula) <= limit:
            best, high = version, price
        else:
            low = price
    return best


def _nodes(line: Line) -> int:
    """About what the line adds to the formula's size."""
    term = line.term
    entries = (
        len(term.lookup.values) if term.lookup else len(term.table.effects) if term.table else 2
    )
    return 1 + entries + len(term.exceptions) + sum(map(len, term.programs))
