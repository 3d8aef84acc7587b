"""Refits the formula to a blend of itself and a teacher, when the teacher is about as good."""

import dataclasses
import math

import numpy as np
from scipy.special import expit

from evofeatures._core.seeds import derive, generator
from evofeatures._gp.auto.polish import Fit, Polisher
from evofeatures._gp.auto.rounds import Rounds, Standing
from evofeatures._gp.auto.rows import make_rows
from evofeatures._gp.auto.tariff import EXACT, NODES_PER_ROW, Tariff
from evofeatures._gp.auto.teacher import invent_rows, train_teacher
from evofeatures._model.assemble import assemble, trusted_reach
from evofeatures._model.predict import predict
from evofeatures._model.sample import Sample

MIN_ROWS, MAX_ROWS = 10, 1500  # The Gaussian process is cubic in rows.
_MAX_COLUMNS = 10_000  # Invented rows are as wide as the table.
# The formula's share of the blend rises with its lead over the teacher, in log error. Its cost is
# only an estimate, so half takes `_EVEN_LEAD`. From `_SELF_SUFFICIENT` on, it stays as it is.
_SHARE_SLOPE, _EVEN_LEAD, _SELF_SUFFICIENT = 4.0, 0.5, 0.8
_COMMITTEE_MARGIN = 0.1
_INVENTED_ROWS = 800
_STUDENT_PRICE, _STUDENT_ROUNDS = 3e-4, 1
_STREAM = 2**31  # Apart from the rounds' streams.


def distil(rounds: Rounds, standing: Standing) -> Fit | None:
    """The student, or None if the formula needs no teacher."""
    sample, direct = rounds.sample, standing.best
    fits = MIN_ROWS <= len(sample) <= MAX_ROWS and sample.features.shape[1] <= _MAX_COLUMNS
    if direct.error < EXACT or not fits:
        return None

    def own_share(teacher_error: float) -> float:
        return float(
            expit(_SHARE_SLOPE * (math.log(teacher_error + 1e-12) - direct.cost - _EVEN_LEAD))
        )

    seed = derive(rounds.seed, _STREAM)
    budget = rounds.polisher.budget
    teacher = train_teacher(sample, seed, lambda error: own_share(error) < _SELF_SUFFICIENT, budget)
    if teacher is None:
        return None
    invented = invent_rows(sample.features, max(_INVENTED_ROWS, len(sample)), generator(seed))
    features = np.concatenate([sample.features, invented])
    weights = np.resize(sample.weights, len(features))
    share = own_share(teacher.error)
    target = share * _committee(standing, sample, features) + (1 - share) * teacher.predict(
        features
    )
    lessons = dataclasses.replace(
        sample, features=features, target=target, weights=weights / weights.mean()
    )
    # The lessons are free of noise, so a node's worth is weighed against the noise of real rows.
    noise = min(teacher.error, math.exp(direct.cost))
    price = rounds.settings.parsimony * _STUDENT_PRICE
    tariff = Tariff(price, noise, NODES_PER_ROW * len(lessons))
    polisher = Polisher(make_rows(lessons), tariff, rounds.polisher.limits, budget)
    school = dataclasses.replace(rounds, sample=lessons, polisher=polisher, seed=seed)
    student = school.begin(direct.draft)
    for _ in range(_STUDENT_ROUNDS):
        student, _ = school.play(student)
    return student.best


def _committee(standing: Standing, sample: Sample, features: np.ndarray) -> np.ndarray:
    """The mean prediction of the starts whose formula cost nearly as little as the best."""
    best = standing.best
    members = [
        best,
        *(fit for fit in standing.stalled if best.cost < fit.cost < best.cost + _COMMITTEE_MARGIN),
    ]
    unit = dataclasses.replace(sample, center=0.0, scale=1.0)
    formulas = [assemble(fit.draft, unit, trusted_reach(math.exp(fit.cost))) for fit in members]
    return np.mean([predict(formula, features)[:, 0] for formula in formulas], axis=0)
