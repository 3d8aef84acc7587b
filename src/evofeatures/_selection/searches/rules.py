"""A supervised, Michigan-style learning classifier system. Units are scored by the rules' use."""

import numpy as np

from evofeatures._core.settings import Count, Probability
from evofeatures._selection.searches.base import NonNegative, SearchSettings, SubsetSearch, Turn

Condition = dict[int, tuple[float, float]]
"""The interval that a rule requires of each feature that it specifies."""

_COVERED_FEATURES, _MOST_FEATURES = 10, 16
_SUBSUMER_ACCURACY, _EXPERIENCED = 0.99, 20
_UNFIT = 0.1
_RULE = np.dtype(
    [
        ("features", np.int64, _MOST_FEATURES),  # -1 pads
        ("bounds", np.float64, (2, _MOST_FEATURES)),
        ("label", np.int64),
        ("copies", np.int64),  # 0 marks a free slot
        ("matched", np.int64),
        ("correct", np.int64),
        ("accuracy", np.float64),
        ("niche_size", np.float64),
        ("last_bred", np.int64),
    ],
    align=True,
)


class RuleSettings(SearchSettings, frozen=True, kw_only=True):
    rows_per_iteration: Count = 100
    specify_rate: Probability = 0.5
    fitness_power: NonNegative = 5.0
    breeding_interval: Count = 25
    crossover_rate: Probability = 0.8
    mutation_rate: Probability = 0.04


class RuleLearner(SubsetSearch):
    """Learns if-then rules one row at a time. `population` caps their number, copies included."""

    def start(self, turn: Turn) -> None:
        self.rules = np.zeros(self.population + 3, _RULE)
        self.clock = 0
        self.step(turn)

    def step(self, turn: Turn) -> None:
        data = turn.stats.data
        for row in turn.rng.integers(data.n_rows, size=self.settings.rows_per_iteration):
            self._learn(turn.stats.unit_range[:, row], data.labels[row], turn.rng)
        features = self.rules["features"]
        credit = (self.rules["copies"] * self.rules["accuracy"])[:, None] * (features >= 0)
        scores = np.bincount(np.maximum(features, 0).ravel(), credit.ravel(), len(data.columns))
        self.weights = weights = data.best_per_unit(scores)
        self.answer = turn.scored(turn.space.best_of(weights >= weights.mean(), weights))

    def _learn(self, values: np.ndarray, label: int, rng: np.random.Generator) -> None:
        """Update the rules that match one row, and breed among the correct ones if it is time."""
        rules = self.rules
        self.clock += 1
        alive = np.flatnonzero(rules["copies"])
        used = rules[: alive[-1] + 1 if len(alive) else 0]
        seen, bounds = values[used["features"]], used["bounds"]
        inside = ((bounds[:, 0] <= seen) & (seen <= bounds[:, 1])).all(axis=1)
        matching = alive[inside[alive]]
        if not (rules["label"][matching] == label).any():
            matching = np.append(matching, self._add(self._cover(values, rng), label, 1.0, 1.0))
        is_correct, matched = rules["label"][matching] == label, rules["matched"][matching] + 1
        rules["matched"][matching] = matched
        rules["correct"][matching] += is_correct
        rules["accuracy"][matching] = rules["correct"][matching] / matched
        change = rules["copies"][matching].sum() - rules["niche_size"][matching]
        rules["niche_size"][matching] += change / np.minimum(matched, 5)
        correct = matching[is_correct]
        copies = rules["copies"][correct]
        if (
            self.clock - rules["last_bred"][correct] @ copies / copies.sum()
            > self.settings.breeding_interval
        ):
            self._breed(correct, values, rng)
        while rules["copies"].sum() > self.population:
            self._delete_one(rng)

    def _cover(self, values: np.ndarray, rng: np.random.Generator) -> Condition:
        """A random condition that a row with these values meets."""
        rate = min(self.settings.specify_rate, _COVERED_FEATURES / len(values))
        count = np.clip(rng.binomial(len(values), rate), 1, _MOST_FEATURES)
        features = rng.choice(len(values), count, replace=False).tolist()
        return {feature: _interval_around(values[feature], rng) for feature in features}

    def _breed(self, correct: np.ndarray, values: np.ndarray, rng: np.random.Generator) -> None:
        rules = self.rules
        rules["last_bred"][correct] = self.clock
        entrants = rng.choice(correct, (2, (len(correct) + 1) // 2))
        parents = entrants[[0, 1], rules["accuracy"][entrants].argmax(axis=1)]
        first, second = conditions = [self._condition(parent) for parent in parents]
        if rng.random() < self.settings.crossover_rate:
            swapped = {f for f in sorted({*first, *second}) if rng.random() < 0.5}
            conditions = [
                {f: own[f] for f in own if f not in swapped}
                | {f: other[f] for f in other if f in swapped}
                for own, other in ((first, second), (second, first))
            ]
        for condition in conditions:
            child = self._mutated(condition, values, rng)
            if not 0 < len(child) <= _MOST_FEATURES:
                continue
            if (subsumer := self._subsumer_of(child, correct)) is not None:
                rules["copies"][subsumer] += 1
            else:
                accuracy, niche_size = (
                    rules["accuracy"][parents].mean(),
                    rules["niche_size"][parents].mean(),
                )
                self._add(child, rules["label"][parents[0]], accuracy, niche_size)

    def _mutated(
        self, condition: Condition, values: np.ndarray, rng: np.random.Generator
    ) -> Condition:
        rate, child = self.settings.mutation_rate, {}
        for feature, interval in condition.items():
            if rng.random() >= rate:
                child[feature] = interval
            elif rng.random() < 0.5:
                child[feature] = _interval_around(values[feature], rng)
        # On wide data, additions must not outrun removals.
        n_tried = rng.binomial(
            min(len(values), 2 * _COVERED_FEATURES), rate * self.settings.specify_rate
        )
        for feature in rng.integers(len(values), size=n_tried).tolist():
            if feature not in condition:
                child[feature] = _interval_around(values[feature], rng)
        return child

    def _subsumer_of(self, child: Condition, correct: np.ndarray) -> int | None:
        """A rule equal to `child`, or an accurate, experienced one that is more general."""
        rules = self.rules[correct]
        subsumes = (rules["accuracy"] >= _SUBSUMER_ACCURACY) & (rules["matched"] > _EXPERIENCED)
        uses_no_other = np.isin(rules["features"], [-1, *child]).all(axis=1)
        for rule, may_subsume in zip(correct[uses_no_other], subsumes[uses_no_other], strict=True):
            held = self._condition(rule)
            wider = all(
                low <= child[f][0] and child[f][1] <= high for f, (low, high) in held.items()
            )
            if held == child or (may_subsume and wider):
                return int(rule)
        return None

    def _condition(self, rule: int) -> Condition:
        features, (lows, highs) = self.rules["features"][rule], self.rules["bounds"][rule].tolist()
        return {f: (lows[i], highs[i]) for i, f in enumerate(features.tolist()) if f >= 0}

    def _add(self, condition: Condition, label: int, accuracy: float, niche_size: float) -> int:
        slot, padding = int(self.rules["copies"].argmin()), _MOST_FEATURES - len(condition)
        features = [*condition] + [-1] * padding
        bounds = np.transpose([*condition.values()] + [(-np.inf, np.inf)] * padding)
        self.rules[slot] = (features, bounds, label, 1, 0, 0, accuracy, niche_size, self.clock)
        return slot

    def _delete_one(self, rng: np.random.Generator) -> None:
        """Delete one copy of a rule by roulette, favouring crowded niches and unfit rules."""
        rules = self.rules
        fitness = np.maximum(rules["accuracy"] ** self.settings.fitness_power, 1e-6)
        mean = fitness @ rules["copies"] / rules["copies"].sum()
        unfit = (rules["matched"] > _EXPERIENCED) & (fitness < _UNFIT * mean)
        votes = np.cumsum(
            rules["niche_size"] * rules["copies"] * np.where(unfit, mean / fitness, 1)
        )
        rules["copies"][np.searchsorted(votes, rng.random() * votes[-1], side="right")] -= 1


def _interval_around(value: float, rng: np.random.Generator) -> tuple[float, float]:
    """An interval 25% to 75% of the range wide."""
    if value in (0.0, 1.0):  # So that equal rules on yes/no features are recognised as equal.
        return (value - 0.25, value + 0.25)
    half = rng.uniform(0.125, 0.375)
    return (value - half, value + half)
