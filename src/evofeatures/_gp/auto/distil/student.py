"""Refits the formula to a blend of itself and a teacher, unless it is clearly the better."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np
from scipy.special import expit
from scipy.stats import rankdata

from evofeatures._core.seeds import generator
from evofeatures._gp.auto import rounds
from evofeatures._gp.auto.distil.teacher import train_teacher
from evofeatures._gp.auto.joint import Joint
from evofeatures._gp.auto.search import Search
from evofeatures._gp.auto.terms.rows import Rows
from evofeatures._gp.auto.terms.variables import Variables
from evofeatures._model.sample import Draft

MIN_ROWS, MAX_ROWS = 10, 1500  # The kernel models are cubic in rows.
_LEAST_TAUGHT = 0.25  # A teacher that sees a smaller share of the rows knows less than the formula.
# The formula's share of the blend rises with its lead over the teacher, in log deviance. Its cost
# is only an estimate, so half takes `_EVEN_LEAD`. From `_SELF_SUFFICIENT` on, it stays as it is.
_SHARE_SLOPE, _EVEN_LEAD, _SELF_SUFFICIENT = 4.0, 0.4, 0.8
_LAW_TERMS, _LAW_UNEXPLAINED = 2, 0.05  # So short and close a fit needs only to match the teacher.
_ANY_SKILL = 1.5  # In chi-square, on held-out rows.
_COMMITTEE_MARGIN = 0.1
_INVENTED_ROWS, _NUDGE, _FOREIGN = 800, 0.25, 0.3
_STUDENT_LUCK, _LIKELIHOOD_STUDENT_LUCK, _STUDENT_STEPS = 2.5e-4, 5e-5, 3
_STREAM = 2**31  # Apart from the rounds' streams.


def distil(direct: Joint, search: Search) -> list[Draft] | None:
    """The student, or None if the formula needs no teacher."""
    problem, job, features = direct.problem, direct.problem.job, direct.rows.features
    # The teacher's held-out scores would be optimistic with two rows of a group.
    taught = (
        np.arange(len(features))
        if problem.groups is None
        else np.unique(problem.groups, return_index=True)[1]
    )
    unexplained = search.unexplained(direct)
    least_taught = max(MIN_ROWS, _LEAST_TAUGHT * len(features))
    if not least_taught <= len(taught) <= MAX_ROWS or unexplained < 1e-3:
        return None
    cautious = _error_on_new_rows(direct)
    n_terms = sum(len(draft.expressions) for draft in direct.drafts)
    is_law = unexplained < _LAW_UNEXPLAINED and n_terms <= _LAW_TERMS
    even_lead = -2 * _EVEN_LEAD if is_law else 0.0 if direct.loss.is_likelihood else _EVEN_LEAD

    def own_share(deviance: float) -> float:
        return float(expit(_SHARE_SLOPE * (math.log((deviance + 1e-12) / cautious) - even_lead)))

    random, loss = generator(job.seed, _STREAM), direct.loss.take(taught)
    clueless = loss.null_deviance() * (1 - _ANY_SKILL / len(loss))

    def is_needed(deviance: float) -> bool:
        return deviance < clueless and own_share(deviance) < _SELF_SUFFICIENT

    # Columns that were screened by their target would make held-out rows look easy.
    is_screened = features.shape[1] + (job.exposure is not None) < job.features.shape[1]
    seen = job.features if is_screened else features
    teacher = train_teacher(seen[taught], loss, random, is_needed, job.budget)
    if teacher is None:
        return None
    invented = invent_rows(features, problem.variables, max(_INVENTED_ROWS, len(taught)), random)
    rows = Rows(problem.variables, np.concatenate([features, invented]))
    share, weights = own_share(teacher.deviance), np.resize(direct.loss.weights, rows.n_rows)
    parts = _with_every_column(rows, seen) if is_screened else [rows.features]
    taught_scores = np.concatenate([teacher.predict(part) for part in parts])
    scores = share * _committee(direct, search, rows) + (1 - share) * taught_scores
    # The lessons are free of noise, so a term's worth is weighed against the noise of real rows.
    noise = None if direct.loss.is_likelihood else min(teacher.deviance, cautious)
    luck = _LIKELIHOOD_STUDENT_LUCK if direct.loss.is_likelihood else _STUDENT_LUCK
    pricings = [
        dataclasses.replace(
            p,
            per_luck=luck * p.per_effort,
            n_rows=rows.n_rows,
            floor=noise,
            repeats=np.ones_like(p.repeats),
        )
        for p in direct.pricings
    ]
    lessons = direct.loss.imitating(scores, weights / weights.mean())
    student = Joint(problem, direct.drafts, pricings, (rows, lessons))
    student.refit(sweeps=1)
    for output in list(student.outputs) * max(_STUDENT_STEPS // len(student.drafts), 1):
        rounds.grow(student, output, problem.rules.size, random)
        job.budget.check()
    student.refit(sweeps=1)
    is_poor = direct.loss.deviance(student.scores[: len(features)]) > cautious
    return None if is_poor else student.drafts


def _with_every_column(rows: Rows, table: np.ndarray) -> Iterator[np.ndarray]:
    """A table's length at a time, with the other cells of the real row that each was made from."""
    for start in range(0, rows.n_rows, len(table)):
        part = rows.features[start : start + len(table)]
        whole = table[: len(part)].copy()
        whole[:, rows.variables.features] = part
        yield whole


def _error_on_new_rows(direct: Joint) -> float:
    """A cautious estimate: the formula's cost, but for the reader's effort."""
    pricings = [dataclasses.replace(p, per_effort=0.0) for p in direct.pricings]
    cost = Joint(direct.problem, direct.drafts, pricings).cost()
    return cost if direct.loss.is_likelihood else math.exp(cost)


def invent_rows(
    features: np.ndarray, variables: Variables, count: int, random: np.random.Generator
) -> np.ndarray:
    """Real rows, nudged in rank by a share of the gap between two others.

    Working in ranks keeps each column's skew and levels, and a gap between real rows keeps the
    columns' correlations. A category has no ranks, so it is now and then taken from another row.
    So are some cells of a wide table, where a new row lies far from any blend of the known ones.
    """
    n_rows, ranks = len(features), rankdata(features, axis=0) - 1
    base, towards, away = np.arange(count) % n_rows, *random.integers(n_rows, size=(2, count))
    moved = ranks[base] + _NUDGE * (ranks[towards] - ranks[away])
    reflected = n_rows - 1 - np.abs(n_rows - 1 - np.abs(moved))
    rows = np.take_along_axis(np.sort(features, axis=0), reflected.round().astype(int), axis=0)
    is_foreign = random.random(rows.shape) < _FOREIGN * features.shape[1] / sum(features.shape)
    donors = random.integers(n_rows, size=is_foreign.sum())
    rows[is_foreign] = features[donors, is_foreign.nonzero()[1]]
    for category in variables.categories.values():
        own = sorted({level.feature for level in category.levels})
        rows[:, own] = features[np.where(random.random(count) < _NUDGE, towards, base)][:, own]
    return rows


def _committee(direct: Joint, search: Search, rows: Rows) -> np.ndarray:
    """The mean scores of the formula and of the rivals that cost nearly as little."""
    columns = []
    for output, rivals in enumerate(search.state.rivals):
        polisher, best = direct.open(output, generator(0))
        limit = best.cost + _COMMITTEE_MARGIN * polisher.pricing.per_effort
        close = [d for d in rivals.stalled if polisher.fit(d, max_steps=0).cost < limit]
        members = np.array([rows.scores(draft) for draft in (best.draft, *close)])
        real = members[:, : direct.rows.n_rows]
        columns.append(np.clip(members.T, real.min(axis=1), real.max(axis=1)).mean(axis=1))
    return np.column_stack(columns)
