"""Some rows of the table as the kernels read them, and the values of terms on those rows."""

import functools
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.stats import rankdata

from evofeatures._core.lanes import padded, padded_rows
from evofeatures._gp.auto.terms.shapes import Fixed, Levels
from evofeatures._gp.auto.terms.variables import Variables
from evofeatures._model.sample import Draft
from evofeatures._model.scaling import input_table, scale_into
from evofeatures._trees.expression import Expression, Var, flatten, substitute
from evofeatures._trees.interpret import new_stack, run_trees
from evofeatures._trees.nodes import NODE

_SPARE_COLUMNS = 2500  # For `Levels` and `Fixed` leaves. Memory is touched only as they fill.
_MOST_CACHED_TREES = 20_000
_RANKED_ROWS = 500


class Rows:
    """`columns` has a row for each variable, then one for each special leaf that was asked for.

    The padding repeats the first row, so that it stays within every operator's domain.
    """

    def __init__(
        self,
        variables: Variables,
        features: np.ndarray,
        dtype: type = np.float32,
        used: Iterable[int] | None = None,
        spare: int = _SPARE_COLUMNS,
    ) -> None:
        """`features` has a column for each variable. With `used`, only those are filled in."""
        self.variables, self.features = variables, features
        self.n_rows, self.width = len(features), padded(len(features))
        self.columns = padded_rows(len(variables.inputs) + spare, self.n_rows, dtype)
        table = input_table(variables.inputs)
        for part in [slice(len(table))] if used is None else [slice(j, j + 1) for j in used]:
            scale_into(table[part], features, self.columns[part])
            self.columns[part, self.n_rows :] = self.columns[part, :1]
        self._stack = new_stack(dtype)
        self._places: dict[Var, Var] = {}
        self._trees: dict[Expression, bytes] = {}
        self.codes = functools.cache(self._codes)

    @functools.cached_property
    def ranks(self) -> np.ndarray:
        """Of each variable on some rows, scaled so that a dot product is a rank correlation."""
        step = max(self.n_rows // _RANKED_ROWS, 1)
        ranks = rankdata(self.columns[: len(self.variables.inputs), : self.n_rows : step], axis=1)
        ranks = (ranks - ranks.mean(axis=1, keepdims=True)) * ~self.variables.is_flag[:, None]
        return ranks / (np.linalg.norm(ranks, axis=1, keepdims=True) + 1e-30)

    def trees(self, terms: Sequence[Expression]) -> list[bytes]:
        """Each term's nodes. They hold until the next call."""
        spare = len(self.columns) - len(self.variables.inputs)
        if len(self._places) + len(terms) > spare or len(self._trees) > _MOST_CACHED_TREES:
            self._places, self._trees = {}, {}
        return [self._trees.get(term) or self._tree(term) for term in terms]

    def values(self, terms: Sequence[Expression]) -> np.ndarray:
        """A padded row for each term."""
        return self._run(self.trees(terms))

    def scores(self, draft: Draft) -> np.ndarray:
        total = np.full(self.n_rows, float(draft.intercept))
        for slope, term in zip(draft.slopes.tolist(), draft.expressions, strict=True):
            total += slope * self.values([term])[0, : self.n_rows].astype(float)
        return total

    def _tree(self, term: Expression) -> bytes:
        tree = self._trees[term] = flatten([substitute(term, self._place)])[0].tobytes()
        return tree

    def _run(self, trees: Sequence[bytes]) -> np.ndarray:
        longest = max(map(len, trees), default=NODE.itemsize)
        packed = bytearray().join(tree.ljust(longest, b"\0") for tree in trees)
        nodes = np.frombuffer(packed, NODE).reshape(len(trees), longest // NODE.itemsize)
        values = padded_rows(len(trees), self.n_rows, self.columns.dtype)
        run_trees(nodes, self.columns, self.width, self._stack, values)
        return values

    def _place(self, leaf: Var) -> Var:
        if type(leaf) is Var:
            return leaf
        if leaf not in self._places:
            if isinstance(leaf, Fixed):
                values = self._run([self._tree(leaf.expression)])[0, : self.n_rows]
            else:
                assert isinstance(leaf, Levels)
                is_in = np.zeros(len(self.variables.categories[leaf.index].levels) + 1)
                is_in[list(leaf.codes)] = 1.0
                values = is_in[self.codes(leaf.index)]
            place = len(self.variables.inputs) + len(self._places)
            self.columns[place, : self.n_rows], self.columns[place, self.n_rows :] = (
                values,
                values[0],
            )
            self._places[leaf] = Var(place)
        return self._places[leaf]

    def _codes(self, category: int) -> np.ndarray:
        levels = self.variables.categories[category].levels
        codes = np.full(self.n_rows, len(levels), np.int16)
        for code, level in enumerate(levels):
            codes[self.features[:, level.feature] == level.value] = code
        return codes
