"""The moves of the default search: growing a formula up a ladder of sizes, and rounds of GSMX."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evofeatures._core.stored import stored
from evofeatures._gp.auto.evolve import RATES, Evolved, evolve, free_trees, short_terms
from evofeatures._gp.auto.joint import Joint
from evofeatures._gp.auto.polish.polisher import Fit, Polisher
from evofeatures._gp.auto.problem import Problem
from evofeatures._gp.auto.propose.pairs import propose_pairs
from evofeatures._gp.auto.propose.waves import formulas_with_a_wave
from evofeatures._gp.auto.terms.shapes import Fixed, leaves
from evofeatures._model.sample import Draft
from evofeatures._search.loop import Record
from evofeatures._trees.expression import Expression

_RUNG_PASSES, _PASSES = 4, 8
_PAIR_CELLS = 3e8  # Pairs times rows in one look for pairs; about 25 ms.
_SHORT_TERMS = 60
_RECOMBINE_EVERY = 4
_STALLED = 5.0  # In chi-square. A rival that gains less in a round is given up.
_CLOSE = 0.15  # In units of effort. A rival this near the best gets all the terms of a scan.


@stored("rivals")
class Rivals(NamedTuple):
    """One output's other formulas, which GSMX started from nothing."""

    current: Draft | None = None
    stalled: tuple[Draft, ...] = ()


def ladder(limit: int) -> list[int]:
    """Sizes that rise by about √2, up to and with `limit`."""
    rungs = [8, 12, 18, 25, 35, 50, 70]
    while rungs[-1] < limit:
        rungs.append(2 * rungs[-2])
    return [rung for rung in rungs if rung < limit] + [limit]


def grow(
    joint: Joint,
    output: int,
    size: int,
    random: np.random.Generator,
    offered: Sequence[Expression] = (),
    is_additive: bool = False,
) -> None:
    """Polish one output within `size`."""
    polisher, fit = joint.open(output, random, size, is_additive)
    library = [*_library(joint, polisher, fit), *offered]
    joint.put(output, polisher.polish(fit, library, _RUNG_PASSES).draft)


def play(
    joint: Joint, output: int, rivals: Rivals, number: int, random: np.random.Generator
) -> tuple[Rivals, Record]:
    """One round for one output: GSMX recombines the best formula, or works on a rival to it."""
    problem = joint.problem
    polisher, best = joint.open(output, random)
    if not best.point:
        return rivals, dict.fromkeys(RATES, math.nan)
    library = _library(joint, polisher, best)
    if number % _RECOMBINE_EVERY == 1:
        terms = [*polisher.best_additions(best, library, _SHORT_TERMS), *problem.offered]
        evolved = evolve(problem, polisher, best, short_terms(terms, polisher))
        found = _cheaper(best, _adopt(problem, polisher, best, evolved, library))
        found = _polish(problem, polisher, found, [*library, *evolved.leaders])
    else:
        base = polisher.fit(
            rivals.current or bare(problem.fixed, best.draft.intercept), near=best.point
        )
        base = base if base.point else best
        evolved = evolve(problem, polisher, base, free_trees(polisher, best))
        found = _adopt(problem, polisher, base, evolved, library)
        if rivals.current:
            found = _cheaper(found, _polish(problem, polisher, base, evolved.leaders, False))
        is_stalled = found.cost > base.cost - _STALLED * polisher.pricing.per_luck
        rivals = (
            Rivals(None, (*rivals.stalled, found.draft))
            if is_stalled
            else rivals._replace(current=found.draft)
        )
        found = _contest(problem, polisher, best, found, library)
    joint.put(output, _cheaper(best, found).draft)
    return rivals, evolved.record


def challenge(
    joint: Joint, output: int, terms: Sequence[Expression], random: np.random.Generator
) -> None:
    """Let a formula with these terms try for an output's place."""
    problem = joint.problem
    polisher, best = joint.open(output, random)
    if best.point:
        draft = polisher.edited(bare(problem.fixed, 0.0), (), [(0.0, term) for term in terms])
        found = polisher.cut_to(polisher.fit(draft, near=best.point), polisher.rules.size)
        polisher.record(found)
        found = _polish(problem, polisher, found, (), scans=False)
        best = _cheaper(best, _contest(problem, polisher, best, found, problem.offered))
        joint.put(output, best.draft)


def try_lines(joint: Joint, output: int, random: np.random.Generator) -> None:
    """On a short rung, `a/b` may have taken the place that `a` and `b` would fill better."""
    terms = [term for term in joint.drafts[output].expressions if not isinstance(term, Fixed)]
    if any(len(leaves(term)) > 1 for term in terms):
        challenge(joint, output, [leaf for term in terms for leaf in leaves(term)], random)


def try_waves(joint: Joint, output: int, random: np.random.Generator) -> None:
    polisher, best = joint.open(output, random)
    if best.point and "sin" in polisher.rules.operators and joint.problem.settings.polish:
        for terms in formulas_with_a_wave(joint.rows, best.draft, best.point.quadratic, random):
            if all(map(polisher.rules.allows, terms)) and joint.problem.job.budget.remaining() > 0:
                challenge(joint, output, terms, random)


def bare(fixed: tuple[Expression, ...], intercept: float) -> Draft:
    return Draft(fixed, np.zeros(len(fixed)), float(intercept))


def _adopt(
    problem: Problem, polisher: Polisher, base: Fit, evolved: Evolved, library: list[Expression]
) -> Fit:
    """`base` with GSMX's champion in place of the terms that it was to replace."""
    sound = polisher.fitter.sound(evolved.champion)
    draft = polisher.edited(base.draft, evolved.opened, [(0.0, term) for term in sound])
    fit = polisher.cut_to(polisher.fit(draft, near=base.point), polisher.rules.size)
    return _polish(problem, polisher, fit, [*library, *evolved.leaders], scans=False)


def _contest(
    problem: Problem, polisher: Polisher, best: Fit, rival: Fit, library: Sequence[Expression]
) -> Fit:
    """A rival that comes close may take what it lacks from the best formula, and from scans."""
    if rival.cost > best.cost + _CLOSE * polisher.pricing.per_effort:
        return rival
    return _polish(problem, polisher, rival, [*library, *best.draft.expressions])


def _polish(
    problem: Problem,
    polisher: Polisher,
    fit: Fit,
    library: Sequence[Expression],
    scans: bool = True,
) -> Fit:
    return polisher.polish(fit, library, _PASSES * problem.settings.polish, scans)


def _library(joint: Joint, polisher: Polisher, fit: Fit) -> list[Expression]:
    problem, cells = joint.problem, _PAIR_CELLS / len(joint.drafts)
    pairs = []
    if fit.point and not polisher.rules.is_additive:
        pairs = propose_pairs(joint.rows, fit.point.quadratic, cells, polisher.random)
    return [*problem.fixed, *problem.offered, *pairs]


def _cheaper(first: Fit, second: Fit) -> Fit:
    return second if second.cost < first.cost else first
