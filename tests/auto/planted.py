"""Random ordinary tables whose truth is known, of many kinds of column, effect and target."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from evofeatures import EvolutionaryClassifier, EvolutionaryRegressor, EvolutionarySurvival

FRESH_ROWS = 2000
TASKS = ("number", "heavy tails", "amount", "zeros", "two classes", "three classes", "survival")


def _saturating(random, n):
    dose = random.exponential(10.0 ** random.integers(-2, 5), n)
    return {"dose": dose}, dose / (dose + np.median(dose))


def _bump(random, n):
    hour = random.uniform(0, 24, n).round(1)
    return {"clock": hour}, np.exp(-(((hour - random.uniform(8, 16)) / 3) ** 2))


def _coded(random, n):
    """A bureau's codes, which mean something of their own."""
    months, code = random.integers(0, 90, n) * 1.0, random.choice([0, -8, -9], n, p=[0.8, 0.1, 0.1])
    return {"months": np.where(code, code, months)}, np.select(
        [code == -8, code < 0], [90, 20], months
    )


def _telling_gap(random, n):
    income, is_withheld = random.lognormal(10, 0.6, n).round(), random.random(n) < 0.15
    return {"income": np.where(is_withheld, np.nan, income)}, np.where(
        is_withheld, 8, np.log(income)
    )


def _spike_at_zero(random, n):
    debt = random.gamma(2, 500, n).round() * (random.random(n) < 0.4)
    return {"debt": debt}, np.where(debt > 0, debt / 1000 - 2, 0)


def _grades(random, n):
    codes = random.integers(0, 6, n)
    grade = pd.Categorical.from_codes(codes, list("FEDCBA"), ordered=True)
    return {"grade": grade}, random.exponential(size=6).cumsum()[codes]


def _nested(random, n):
    """Shops within towns. Only the shop is to be found here."""
    shop = random.integers(0, max(n // 40, 6), n)
    effects = random.normal(size=n)[shop] + random.normal(size=n)[shop % 5]
    return {
        "shop": np.char.add("s", shop.astype(str)),
        "town": np.array(list("vwxyz"))[shop % 5],
    }, effects


def _season(random, n):
    day = pd.Timestamp("2019-01-01") + pd.to_timedelta(random.integers(0, 1100, n), "D")
    return {"day": day}, np.cos(day.day_of_year.to_numpy() / 58.1) + (day.day_of_week >= 5)


def _slopes_by_group(random, n):
    plan, use = random.integers(0, 3, n), random.normal(20, 5, n).round(1)
    return {"plan": np.array(["a", "b", "c"])[plan], "use": use}, (plan - 1) * (use - 20)


def _body_mass(random, n):
    height = random.normal(1.72, 0.1, n).round(2)
    weight = (random.normal(25, 4, n) * height**2).round(1)
    return {"height": height, "weight": weight}, np.maximum(weight / height**2, 24)


def _near_copy(random, n):
    area = random.lognormal(4.5, 0.4, n)
    return {"area": area, "area_again": area * random.normal(10.8, 0.2, n)}, np.log(area)


EFFECTS = (
    *(_saturating, _bump, _coded, _telling_gap, _spike_at_zero, _grades),
    *(_nested, _season, _slopes_by_group, _body_mass, _near_copy),
)


class Planted(NamedTuple):
    task: str
    X: pd.DataFrame
    y: np.ndarray | pd.DataFrame
    fresh: pd.DataFrame
    score: np.ndarray  # The true score of the fresh rows, before the link.

    def fit(self, **params):
        kinds = {"classes": EvolutionaryClassifier, "survival": EvolutionarySurvival}
        kind = kinds.get(self.task.split()[-1], EvolutionaryRegressor)
        return kind(**{"random_state": 0} | params).fit(self.X, self.y)

    def recovered(self, model):
        """The share of the true score's variance that the model's score explains."""
        if self.task.endswith("classes"):
            chances = model.predict_proba(self.fresh)
            found = np.log(chances[:, -1] / chances[:, 0]) / (chances.shape[1] - 1)
        else:
            found = model.predict(self.fresh)
        if self.task in ("amount", "zeros"):
            found = np.log(np.maximum(found, 1e-9))
        return 1 - np.var(found - self.score) / np.var(self.score)


def draw(seed, n_rows=None):
    random, task = np.random.default_rng(seed), TASKS[seed % len(TASKS)]
    n_rows = n_rows or int(random.integers(1200, 2500))
    n, columns, score = n_rows + FRESH_ROWS, {}, 0.0
    for make in random.choice(EFFECTS, 3, replace=False):
        made, effect = make(random, n)
        columns |= made
        score = score + random.choice([-1, 1]) * (effect - effect.mean()) / effect.std()
    columns |= {"idle": random.normal(size=n), "idle_kind": random.choice(list("pqrs"), n)}
    X, score = pd.DataFrame(columns), score / score.std()
    return Planted(
        task, X[:n_rows], _target(task, score, random)[:n_rows], X[n_rows:], score[n_rows:]
    )


def _target(task, score, random):
    n = len(score)
    if task == "number":
        return score + random.normal(0, 0.7, n)
    if task == "heavy tails":
        return score + 0.5 * random.standard_t(3, n)
    if task == "amount":
        return random.gamma(3, 100 * np.exp(score))
    if task == "zeros":
        return random.gamma(4 * random.poisson(np.exp(score + 0.5)), 50)
    if task == "two classes":
        return random.random(n) < expit(score)
    if task == "three classes":
        chances = softmax(np.outer(score, [0, 1, 2]), axis=1)
        return (random.random((n, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    times, ends = random.exponential(np.exp(-score)), random.exponential(3, n)
    return pd.DataFrame({"time": np.minimum(times, ends), "event": times <= ends})
