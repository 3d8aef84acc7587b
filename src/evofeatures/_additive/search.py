"""The search for one output's effects. Every move is kept only if it lowers the one criterion."""

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from evofeatures._additive import settings
from evofeatures._additive.bases import Grid
from evofeatures._additive.effect import RIDGE, Effect, Key
from evofeatures._additive.forms.choose import Forms, Option
from evofeatures._additive.forms.monotone import keeps_direction
from evofeatures._additive.model import Model
from evofeatures._additive.posterior import Posterior
from evofeatures._additive.prices import cost_of, expression_price, reading_price, selection_price
from evofeatures._additive.propose.contrasts import Screen
from evofeatures._additive.settings import LINE, SHORTLIST, Price
from evofeatures._trees.expression import Expression, Var

# Gives the forms that a line could take, from the rest of the model and the line's own price.
Options = Callable[[Posterior, Price], Iterable[Option]]
_SETTLED = 1.0  # In nats: a sweep that gains less is the last.
_BATCH = 4  # Columns whose bases are built at once, on threads.


class Search:
    """`kept` is the model as of its last complete fit, whenever the search is cut short."""

    def __init__(self, model: Model, screen: Screen) -> None:
        self.model, self.kept, self.screen = model, model.copy(), screen
        self.forms, self._columns, self._is_opening = Forms(model), model.columns, False
        self._is_long = len(model.columns) > settings.SEARCH_ROWS

    def refit(self, n_steps: int = settings.NEWTON_STEPS) -> None:
        """Fit the effects that the moves have left, under the loss itself."""
        self.model.update(n_steps)
        self.forms.forget()
        self.kept = self.model.copy()

    def open(self) -> None:
        """Let in each column that has any evidence. Some only show their worth beside others."""
        self._is_opening = True
        try:
            self.sweep(1)
        finally:
            self._is_opening = False

    def sweep(self, n_sweeps: int = settings.SWEEPS) -> None:
        """Choose each line's form in turn, or drop it, and give other columns their chance."""
        model = self.model
        for number in range(n_sweeps):
            before, lines = cost_of(model), set(model.effects)
            n_used = len({feature for _, read in lines for feature in read})
            # In a long table, what one sweep has turned down is not worth another pass.
            shortlist = self.ranked()[: n_used + (0 if number and self._is_long else SHORTLIST)]
            solved = [feature for feature in shortlist if not self._is_backfitted(feature)]
            for start in range(0, len(solved), _BATCH):
                self.forms.prepare(solved[start : start + _BATCH])
                for feature in solved[start : start + _BATCH]:
                    self.revise_column(feature)
                self.forms.forget()
            for key, effect in list(model.posterior.effects.items()):
                if key == RIDGE or (key[0] == "line" and len(key[1]) > 1):
                    self.revise(key, self._options_like(effect))
            gain = before - cost_of(model)
            self.refit()
            # These come last, so that they take only what no plainer column explains.
            if large := [j for j in shortlist if j not in solved and ("line", (j,)) not in lines]:
                for feature in large:
                    self.revise_column(feature)
                self.refit()
            if (gain < _SETTLED or self._is_long) and lines == set(model.effects):
                return

    def revise_column(self, feature: int, is_fixed: bool = False) -> None:
        columns, forms, key = self._columns, self.forms, ("line", (feature,))
        if self._is_backfitted(feature):
            basis, price = forms.table(feature), LINE.plus(Price(math.log(columns.count)))
            effect = Effect("table", (feature,), basis, np.ones(basis.size), price, None, is_fixed)
            self.model.backfit(key, effect)
        elif columns.is_category(feature):
            self.revise(key, partial(forms.of_category, feature), is_fixed=is_fixed)
        else:
            may_replace = key not in self.model.effects and not is_fixed
            self.revise(key, self.options_of(Var(feature)), may_replace, is_fixed)
            if columns.leader(feature) == feature and columns.special_levels([feature]):
                self.revise(("special", (feature,)), partial(forms.of_special_values, feature))

    def revise(
        self, key: Key, options: Options, may_replace: bool = False, is_fixed: bool = False
    ) -> bool:
        """Keep a line as it is, drop it, or give it the best of some forms. True for the last.

        With `may_replace`, it may also take the place of the lines that it overlaps.
        """
        model, now = self.model, self.model.posterior
        # Opening a sample takes little time beside reading its table, so that is never cut short.
        if (now.effects or model.effects) and not (self._is_opening and self._columns.is_sample):
            model.context.budget.check()
        old = now.effects.get(key)
        if not (old or is_fixed) and len(now.effects) >= settings.TERM_LIMIT:
            return False
        is_fixed = is_fixed or bool(old and old.is_fixed)
        rests = self.rests(key) if may_replace else [now.without([key])]
        may_stay = not old or self._still_holds(key)
        as_they_are = ([now] if old and may_stay else []) + ([] if is_fixed else rests[:1])
        moves: list[tuple[float, Posterior, Effect | None]] = [
            (own.cost + self.selection(own.effects), own, None) for own in as_they_are
        ]
        price = reading_price(len(key[1]), model.context.settings.parsimony)
        for rest in rests:
            selection = self.selection([*rest.effects, key])
            moves += [(cost + selection, rest, effect) for cost, effect in options(rest, price)]
        if old and old.is_fixed:  # Its form may change, but not what it is a form of.
            moves = [move for move in moves if not move[2] or move[2].subject == old.subject]
        for cost, rest, effect in sorted(moves, key=lambda move: move[0]):
            after = rest.plus(key, replace(effect, is_fixed=is_fixed)) if effect else rest
            if is_fixed or not may_stay or not self._loses_too_much(after, cost):
                model.posterior = after
                return effect is not None
        return False

    def rests(self, key: Key) -> list[Posterior]:
        """The model without a line, and also without some or all of the lines that it overlaps."""
        now = self.model.posterior
        others = _overlapping(key, now)
        joint = [other for other in others if len(other[1]) > 1]
        constrained = [other for other in others if all(map(self._columns.direction, other[1]))]
        choices = dict.fromkeys(map(tuple, ([], joint, constrained, others)))
        return [now.without([key, *gone]) for gone in choices]

    def options_of(self, subject: Expression) -> Options:
        """The forms of a column of numbers, or of a constructed feature."""
        own, parts = expression_price(subject), self._columns.features_of(subject)
        is_sum = isinstance(subject, tuple) and subject[0] == "add"

        def options(rest: Posterior, price: Price) -> Iterable[Option]:
            # A total stands for its parts. Beside them all, it would only trace their interaction.
            if is_sum and all(("line", (j,)) in rest.effects for j in parts):
                return ()
            return self.forms.of_number(subject, rest, price.plus(own))

        return options

    def ranked(self) -> list[int]:
        """The features in use, the strongest first, and then the others by their promise."""
        model, columns = self.model, self._columns
        strengths: dict[int, float] = {}
        for key, effect in model.effects.items():
            for feature in effect.features if key[0] in ("line", "special") else ():
                strengths[feature] = strengths.get(feature, 0.0) + model.sum_of_squares(key)
        used = sorted(strengths, key=lambda feature: -strengths[feature])
        if self._is_long and columns.count <= SHORTLIST:  # All get their turn, so save the pass.
            others = sorted(columns.numbers + columns.categories, key=columns.encoding.label)
        else:
            others = self.screen.ranked(model)
        return used + [feature for feature in others if feature not in strengths]

    def leading_numbers(self) -> list[int]:
        """The features that constructed ones are made of."""
        return list(filter(self._columns.is_number, self.ranked()[:SHORTLIST]))

    def selection(self, keys: Collection[Key]) -> float:
        if self._is_opening:  # Only where columns outnumber rows can chance alone fill the page.
            return len(keys) * max(math.log(2 * self._columns.count / len(self._columns)), 0.0)
        return selection_price(keys, self.model)

    def _loses_too_much(self, after: Posterior, cost: float) -> bool:
        """Whether a move that drops or changes lines raises the cost, under the loss itself."""
        model = self.model
        if model.posterior.effects.items() <= after.effects.items():
            return False
        return cost + model.remainder(after) > cost_of(model) + model.remainder(model.posterior)

    def _still_holds(self, key: Key) -> bool:
        """Whether a line keeps to its constraints, now that the lines beside it have changed."""
        now, columns = self.model.posterior, self._columns
        if not any(map(columns.direction, key[1])):
            return True
        effect = now.effects[key]
        return keeps_direction(effect, effect.coefficients(now.means()[key]), columns)

    def _is_backfitted(self, feature: int) -> bool:
        columns = self._columns
        is_unordered = columns.is_category(feature) and not columns.is_ordered(feature)
        return is_unordered and len(columns.levels(feature)) > settings.SOLVED_LEVELS

    def _options_like(self, effect: Effect) -> Options:
        if effect.form == "ridge":
            return self.forms.of_ridge
        if effect.subject is not None:
            return self.options_of(effect.subject)
        assert isinstance(effect.basis, Grid)
        return partial(self.forms.of_pair, effect.basis.axes)


def _overlapping(key: Key, posterior: Posterior) -> list[Key]:
    """The lines over some of this line's columns, and the features constructed from more."""
    read = set(key[1])
    return [
        other
        for other, effect in posterior.effects.items()
        if other[0] == "line" and not effect.is_fixed
        if set(other[1]) < read or (read < set(other[1]) and effect.subject)
    ]
