"""Refits the formulas to a blend of themselves and a teacher, unless they are clearly better."""

import dataclasses
import math

import numpy as np
from scipy.special import expit

from evofeatures._core.seeds import derive, generator
from evofeatures._gp.auto.classes.joint import Joint
from evofeatures._gp.auto.classes.rounds import ClassRounds
from evofeatures._gp.auto.classes.teacher import train_teacher
from evofeatures._gp.auto.tariff import Tariff
from evofeatures._gp.auto.teacher import invent_rows

MIN_ROWS, MAX_ROWS = 10, 2500  # The kernel models are cubic in rows.
_TRUST_SLOPE, _INVENTED_ROWS, _STUDENT_PRICE = 6, 800, 5e-4
_STREAM = 2**31  # Apart from the rounds' streams.


def distil(direct: Joint, searches: list[ClassRounds]) -> Joint | None:
    """The student, or None if the formulas need no teacher."""
    rows, first = direct.rows, searches[0]
    budget, seed, n_rows = first.polisher.budget, derive(first.seed, _STREAM), len(rows.weights)
    if not MIN_ROWS <= n_rows <= MAX_ROWS:
        return None
    fees = sum(first.polisher.tariff.fee(draft.size - 1) for draft in direct.drafts)
    cost = rows.deviance(direct.probabilities()) + fees
    teacher = train_teacher(rows, seed, budget)
    share = float(expit(_TRUST_SLOPE * math.log(teacher.deviance / cost)))
    if share > 0.8:
        return None
    random = generator(seed)
    count = max(_INVENTED_ROWS, n_rows)
    invented = invent_rows(rows.features, count, random)
    features = np.concatenate([rows.features, invented])
    weights = np.resize(rows.weights, len(features))
    budget.check()
    lessons = dataclasses.replace(rows, features=features, weights=weights / weights.mean())
    student = Joint(
        dataclasses.replace(lessons, chances=np.zeros((len(features), len(rows.counts)))),
        direct.drafts,
        searches,
    )
    chances = share * student.probabilities() + (1 - share) * teacher.predict(features)
    student.rows = dataclasses.replace(lessons, chances=chances)
    student.refit(sweeps=2)
    for output, draft in enumerate(student.drafts):
        prior = rows.priors[output - len(student.drafts)]
        variety = -(prior * math.log2(prior) + (1 - prior) * math.log2(1 - prior))
        price = first.settings.parsimony * _STUDENT_PRICE * variety
        school = student.rounds(output, Tariff(price, 0.0, 3 * len(features), True))
        standing = school.begin(draft)
        if len(student.drafts) == 1:
            standing, _ = school.play(standing)
        student.put(output, standing.best.draft)
        budget.check()
    student.refit(sweeps=1)
    return Joint(rows, student.drafts, searches)
