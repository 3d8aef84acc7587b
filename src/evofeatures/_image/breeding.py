"""What typed trees add to single-tree breeding: an argument is exchanged only with its like.

A tree's variables index a pool of measurement rows: first those of the parents, then random ones
for new leaves to draw on, then a spare row for each child.
"""

from typing import NamedTuple

import numpy as np

from evofeatures._core.draws import below, mix, restart, uniform
from evofeatures._core.jit import inlined, kernel
from evofeatures._gp.multi_tree.variation import random_point
from evofeatures._gp.single_tree.breeding import graft_at_random, tournament
from evofeatures._image.regions import (
    BIN,
    DISTANCE,
    FIRST_REGION,
    HEIGHT,
    HOG,
    KIND,
    REGION_FIELDS,
    ROW_FIELDS,
    SECOND_REGION,
    SHAPE,
    WIDTH,
    X,
    Y,
    clip_rows,
)
from evofeatures._trees.generate import Grammar, grow_tree
from evofeatures._trees.nodes import copy_tree
from evofeatures._trees.primitives import VARIABLE

_ATTEMPTS = 20
# The fields that each type of argument covers: shape, x, y, size, and a whole region.
_ARGUMENTS = np.array(
    [(SHAPE, X), (X, Y), (Y, WIDTH), (WIDTH, HEIGHT + 1), (SHAPE, REGION_FIELDS)], np.int64
)


class Rules(NamedTuple):
    grammar: Grammar
    least_new_height: int
    n_elites: int
    tournament_size: int
    mutation_rate: float  # Among the children that are not elites; the others are crossovers.
    argument_rate: float  # The chance that the point of variation is within a measurement.
    height: int
    width: int


class Nursery(NamedTuple):
    """What breeding writes to."""

    pool: np.ndarray
    first_random: int
    first_spare: int
    stream: np.ndarray
    graft: np.ndarray  # Room for one tree.
    seen: np.ndarray  # A place for each region that a tree may have; empty for no limit.


@inlined
def _is_allowed(tree: np.ndarray, nursery: Nursery) -> bool:
    """Whether the tree looks at the image, and at no more regions than it may."""
    count, seen = 0, nursery.seen
    for position in range(tree[0].size):
        if tree[position].code != VARIABLE:
            continue
        if len(seen) == 0:
            return True
        row = nursery.pool[tree[position].variable]
        last = ROW_FIELDS if row[KIND] == DISTANCE else SECOND_REGION
        for start in range(FIRST_REGION, last, REGION_FIELDS):
            key = np.uint64(1)
            for field in range(start, start + REGION_FIELDS):
                key = mix(key + np.uint64(row[field]))
            known = 0
            while known < count and seen[known] != key:
                known += 1
            if known == len(seen):
                return False
            seen[known] = key
            count = max(count, known + 1)
    return count > 0


@inlined
def _random_row(nursery: Nursery) -> int:
    return nursery.first_random + below(nursery.stream, nursery.first_spare - nursery.first_random)


@kernel
def _grow(rules: Rules, nursery: Nursery, out: np.ndarray) -> None:
    grow_tree(rules.grammar, nursery.stream, out)
    for position in range(out[0].size):
        if out[position].code == VARIABLE:
            out[position].variable = _random_row(nursery)


@kernel
def populate(rules: Rules, nursery: Nursery, seed: int, trees: np.ndarray) -> None:
    for slot in range(len(trees)):
        restart(nursery.stream, seed, slot)
        tree = trees[slot]
        for _ in range(_ATTEMPTS):
            _grow(rules, nursery, tree)
            if tree[0].height >= rules.least_new_height and _is_allowed(tree, nursery):
                break
        else:
            tree[0].code, tree[0].size, tree[0].height = VARIABLE, 1, 0
            tree[0].variable = _random_row(nursery)


@inlined
def _any_measurement(tree: np.ndarray, stream: np.ndarray) -> int:
    while True:
        position = random_point(tree, stream)
        if tree[position].code == VARIABLE:
            return position


@inlined
def _any_region(row: np.ndarray, stream: np.ndarray) -> int:
    return SECOND_REGION if row[KIND] == DISTANCE and uniform(stream) < 0.5 else FIRST_REGION


@inlined
def _exchange_argument(row: np.ndarray, donor: np.ndarray, stream: np.ndarray) -> None:
    argument = below(stream, len(_ARGUMENTS) + (row[KIND] == HOG and donor[KIND] == HOG))
    if argument == len(_ARGUMENTS):
        row[BIN] = donor[BIN]
        return
    target, source = _any_region(row, stream), _any_region(donor, stream)
    for field in range(_ARGUMENTS[argument, 0], _ARGUMENTS[argument, 1]):
        row[target + field] = donor[source + field]


@kernel
def breed(
    rules: Rules, nursery: Nursery, seed: int, parents: np.ndarray, children: np.ndarray
) -> None:
    """A child that breaks a limit is bred again, and in the end is a copy of its parent."""
    pool, stream = nursery.pool, nursery.stream
    for slot in range(rules.n_elites):
        copy_tree(parents[slot], children[slot])
    for slot in range(rules.n_elites, len(children)):
        restart(stream, seed, slot)
        child, spare = children[slot], nursery.first_spare + slot
        host = parents[tournament(len(parents), rules.tournament_size, stream)]
        mate = parents[tournament(len(parents), rules.tournament_size, stream)]
        mutates = uniform(stream) < rules.mutation_rate
        within_measurement = uniform(stream) < rules.argument_rate
        for _ in range(_ATTEMPTS):
            if within_measurement:
                copy_tree(host, child)
                leaf = child[_any_measurement(child, stream)]
                donor = np.int64(mate[_any_measurement(mate, stream)].variable)
                for field in range(ROW_FIELDS):
                    pool[spare, field] = pool[leaf.variable, field]
                donor = np.int64(_random_row(nursery)) if mutates else donor
                _exchange_argument(pool[spare], pool[donor], stream)
                clip_rows(pool[spare : spare + 1], rules.height, rules.width)
                leaf.variable, fits = spare, True
            else:
                source, graft = mate, random_point(mate, stream)
                if mutates:
                    source, graft = nursery.graft, 0
                    _grow(rules, nursery, source)
                fits = graft_at_random(host, source, graft, rules.grammar, stream, child)
            if fits and _is_allowed(child, nursery):
                break
        else:
            copy_tree(host, child)
