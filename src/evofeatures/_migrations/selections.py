"""Brings a selector's checkpoint of version 1 or 2 to the state of today's searches."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from evofeatures._core.stored import unpack
from evofeatures._migrations.checkpoints import warn_of_new_start, without_removed_knobs
from evofeatures._migrations.encodings import Rules, earlier_encoding
from evofeatures._migrations.training_rows import FitArguments, earlier_table, earlier_target
from evofeatures._search.checkpoint import Content, Migration, OtherData, digest
from evofeatures._selection.prepare import Prepared
from evofeatures._selection.run import WarmState
from evofeatures._tables.encoding import Encoding
from evofeatures._tables.frames import take_rows
from evofeatures._tables.target import Target

_READERS = {"selection-state": SimpleNamespace, "shortlist": SimpleNamespace}
_BEE_THRESHOLD = 0.5


@dataclass(frozen=True)
class SelectionMigration(Migration):
    """`prepare` is the selector's step from encoded rows to what its search sees."""

    task: str
    given: FitArguments
    encoding: Encoding  # Today's.
    today: Prepared
    prepare: Callable[[np.ndarray, Target, Encoding], tuple[Prepared, np.ndarray | None]]

    def settings(self, stored: dict[str, str]) -> dict[str, str]:
        return without_removed_knobs(stored)

    def state(self, content: Content, version: int) -> Any:
        target = earlier_target(self.given.y, self.task)
        table = take_rows(earlier_table(self.given.X), target.rows)
        encoding = earlier_encoding(table, self.encoding, Rules())
        earlier, groups = self.prepare(encoding.transform(table), target, encoding)
        if content.problem.data != digest(earlier.identity(groups)):
            raise OtherData
        warm = unpack(content.state, content.arrays, _READERS)
        then, now = earlier.data, self.today.data
        is_same = np.array_equal(then.columns, now.columns) and np.array_equal(
            then.target, now.target
        )
        if warm.shortlist is None and is_same:
            return WarmState(_named_search(warm.search), warm.front, warm.history)
        if warm.shortlist is None:
            warn_of_new_start()
            return None
        # The default method's losses were another learner's. It finds its start again, and its
        # subsets seed evolution. The last iteration is repeated, so that there is one to run.
        masks = [*warm.search.get("masks", ()), *(subset.mask for subset in warm.front)]
        space = earlier.space.with_units(warm.shortlist.units)
        inherited = [space.support(mask) for mask in masks]
        return WarmState({"inherited": inherited}, [], warm.history[:-1])


def _named_search(state: dict[str, Any]) -> dict[str, Any]:
    if "pheromone" in state and state["pheromone"].ndim == 2:  # It lay on the edges.
        return state | {"pheromone": state["pheromone"].max(axis=0)}
    if "sources" in state:  # Bees had positions, and not bits.
        return state | {"sources": state["sources"] >= _BEE_THRESHOLD}
    return state
