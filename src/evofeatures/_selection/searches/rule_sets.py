"""A Pittsburgh-style learning classifier system: rule sets and subsets that evolve together.

A rule set is a decision list. It reads only the features of the subset that it is paired with, so
each of the two populations is scored with members of the other.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evofeatures._core.settings import Count, Probability
from evofeatures._selection.searches.base import NonNegative, Turn, tournament
from evofeatures._selection.searches.genetic import Memetic, MemeticSettings

MOST_CONDITIONS = 4
UNUSED = -1
RULE = np.dtype(
    [
        ("features", np.int64, MOST_CONDITIONS),  # `UNUSED` pads
        ("cuts", np.float64, MOST_CONDITIONS),
        ("above", np.bool_, MOST_CONDITIONS),  # The feature must be over its cut, or else under.
        ("label", np.int64),
    ],
    align=True,
)
_WINDOW_ROWS = 1000  # Of a longer table, each generation sees another sample.
_TOURNAMENT_SIZE = 3


class CoevolutionSettings(MemeticSettings, frozen=True, kw_only=True):
    mutation_rate: Probability = 0.05
    rule_crossover_rate: Probability = 0.6
    rule_mutation_rate: Probability = 0.8
    max_rules: Count | None = None
    condition_cost: NonNegative = 0.001


class Window(NamedTuple):
    """The rows on which one generation is scored."""

    columns: np.ndarray
    labels: np.ndarray
    shares: np.ndarray  # Each row's weight; they add up to 1.


def conditions_met(rules: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Whether each row meets each condition, as (rules, conditions, rows)."""
    values, cuts = columns[rules["features"]], rules["cuts"][:, :, None]
    return np.where(rules["above"][:, :, None], values > cuts, values < cuts)


def live_conditions(rules: np.ndarray, features: np.ndarray) -> np.ndarray:
    """The conditions that count, given the mask of selected `features`."""
    return features[rules["features"]] & (rules["features"] != UNUSED)


def misclassified(
    rules: np.ndarray, met: np.ndarray, live: np.ndarray, window: Window
) -> np.ndarray:
    """Which rows a decision list gets wrong.

    The first rule that a row meets labels it. The rest get their own commonest class.
    """
    fires = (met | ~live[:, :, None]).all(axis=1) & live.any(axis=1, keepdims=True)
    is_left = ~fires.any(axis=0)
    default = np.bincount(window.labels, window.shares * is_left).argmax()
    return np.where(is_left, default, rules["label"][fires.argmax(axis=0)]) != window.labels


class Coevolution(Memetic):
    """Evolves `population` rule sets beside as many subsets, which evolve as in MBEGA."""

    def start(self, turn: Turn) -> None:
        window, data = _draw_window(turn), turn.stats.data
        self.max_rules = self.settings.max_rules or 6 + 2 * data.n_outputs
        self.masks = turn.coin_flips(self.population)
        self.losses = np.zeros(self.population)
        partners = data.feature_masks(self.masks)
        self.rule_sets = []
        for features in partners:
            rows = turn.rng.integers(len(window.labels), size=min(data.n_outputs, self.max_rules))
            rules = [_cover(row, features, window, turn.rng) for row in rows]
            self.rule_sets.append(np.concatenate(rules))
        self._rank_rule_sets(partners, window, turn)
        self.losses = self._with_rule_sets(window, turn).evaluate(self.masks)
        self._conclude(turn)

    def step(self, turn: Turn) -> None:
        window, rng = _draw_window(turn), turn.rng
        partners = self.masks[rng.integers(self.population, size=self.population)]
        partners = turn.stats.data.feature_masks(partners)
        parents = tournament(
            rng, np.arange(self.population), 2 * (self.population - 1), _TOURNAMENT_SIZE
        )
        self.rule_sets[1:] = [
            self._child(self.rule_sets[mother], self.rule_sets[father], features, window, rng)
            for (mother, father), features in zip(parents.reshape(-1, 2), partners[1:], strict=True)
        ]
        self._rank_rule_sets(partners, window, turn)
        paired = self._with_rule_sets(window, turn)
        self.losses = paired.evaluate(self.masks)
        super().step(paired)
        self._conclude(turn)

    def _rank_rule_sets(self, partners: np.ndarray, window: Window, turn: Turn) -> None:
        """Sort them, best first, each by the better of its own partner and the best subset."""
        (best,) = turn.stats.data.feature_masks(self.masks[self.ranking(turn)[:1]])
        losses = []
        for rules, own in zip(self.rule_sets, partners, strict=True):
            turn.stats.check_time()
            met = conditions_met(rules, window.columns)
            losses.append(min(self._loss(rules, met, features, window) for features in (best, own)))
        lengths = [np.count_nonzero(rules["features"] != UNUSED) for rules in self.rule_sets]
        self.rule_sets = [
            self.rule_sets[index] for index in np.lexsort(np.array([lengths, losses]))
        ]

    def _with_rule_sets(self, window: Window, turn: Turn) -> Turn:
        """A turn that scores a subset by the better of the best rule set and a random one."""
        chosen = (self.rule_sets[0], self.rule_sets[turn.rng.integers(self.population)])
        partners = [(rules, conditions_met(rules, window.columns)) for rules in chosen]

        def evaluate(masks: np.ndarray) -> np.ndarray:
            return np.array(
                [
                    min(self._loss(*partner, features, window) for partner in partners)
                    for features in turn.stats.data.feature_masks(masks)
                ]
            )

        return replace(turn, evaluate=evaluate)

    def _loss(
        self, rules: np.ndarray, met: np.ndarray, features: np.ndarray, window: Window
    ) -> float:
        live = live_conditions(rules, features)
        error = window.shares[misclassified(rules, met, live, window)].sum()
        return round(float(error + self.settings.condition_cost * live.sum()), 12)

    def _child(
        self,
        mother: np.ndarray,
        father: np.ndarray,
        features: np.ndarray,
        window: Window,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """The head of one list and the tail of the other; then one change, on `features`."""
        rules = mother.copy()
        if rng.random() < self.settings.rule_crossover_rate:
            head, tail = rng.integers(1, len(mother) + 1), rng.integers(len(father) + 1)
            rules = np.concatenate([mother[:head], father[tail:]])
        if rng.random() < self.settings.rule_mutation_rate:
            rules = _mutated(rules, features, window, rng)
        return rules[: self.max_rules]

    def _conclude(self, turn: Turn) -> None:
        """Set the answer to the part of the best subset that the best rule set reads."""
        data, best = turn.stats.data, self.masks[self.ranking(turn)[0]]
        (features,) = data.feature_masks(best[None])
        uses = [
            np.bincount(
                data.unit_of[rules["features"][live_conditions(rules, features)]],
                minlength=data.n_units + 1,
            )[:-1]
            for rules in self.rule_sets
        ]
        self.weights = np.mean(uses, axis=0)
        self.answer = turn.scored(turn.space.best_of(uses[0] > 0, self.weights))


def _draw_window(turn: Turn) -> Window:
    data = turn.stats.data
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    rows = np.flatnonzero(weights)
    if len(rows) > _WINDOW_ROWS:
        rows = turn.rng.choice(rows, _WINDOW_ROWS, replace=False)
    columns = data.columns if len(rows) == data.n_rows else data.columns[:, rows]
    return Window(columns, data.labels[rows], weights[rows] / weights[rows].sum())


def _cover(row: int, features: np.ndarray, window: Window, rng: np.random.Generator) -> np.ndarray:
    """One rule that is true of `row`, and gives its class."""
    rule = np.zeros(1, RULE)
    rule["features"], rule["label"] = UNUSED, window.labels[row]
    for place in range(rng.integers(1, MOST_CONDITIONS)):
        _set_condition(rule[0], place, rng.choice(np.flatnonzero(features)), row, window, rng)
    return rule


def _set_condition(
    rule: np.void, place: int, feature: int, row: int, window: Window, rng: np.random.Generator
) -> None:
    """Make the condition part `row` from a random row of another class."""
    values = window.columns[feature]
    others = values[(values != values[row]) & (window.labels != rule["label"])]
    if len(others):
        rule["features"][place], rule["cuts"][place] = feature, rng.choice(others)
        rule["above"][place] = values[row] > rule["cuts"][place]


def _mutated(
    rules: np.ndarray, features: np.ndarray, window: Window, rng: np.random.Generator
) -> np.ndarray:
    """Cover a misclassified row; drop a rule; or drop, move or replace a condition."""
    change = rng.choice(("cover", "drop rule", "drop", "move", "replace"))
    index, place = rng.integers((len(rules), MOST_CONDITIONS)).tolist()
    if change == "cover":
        met, live = conditions_met(rules, window.columns), live_conditions(rules, features)
        if len(wrong := np.flatnonzero(misclassified(rules, met, live, window))):
            new = _cover(rng.choice(wrong), features, window, rng)
            return np.insert(rules, rng.integers(len(rules) + 1), new)
    elif change == "drop rule":
        return np.delete(rules, index) if len(rules) > 1 else rules
    elif change == "drop":
        rules["features"][index, place] = UNUSED
    elif len(own := np.flatnonzero(window.labels == rules["label"][index])):
        feature = rules["features"][index, place]
        if change == "replace" or feature == UNUSED:
            feature = rng.choice(np.flatnonzero(features))
        _set_condition(rules[index], place, feature, rng.choice(own), window, rng)
    return rules
