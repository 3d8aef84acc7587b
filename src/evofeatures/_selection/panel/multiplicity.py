"""Estimates how many independent tests a table's correlated columns amount to."""

import numpy as np

from evofeatures._selection.panel.rows import unit_rows

ALIKE = 0.5  # From this correlation on, for which the target is not the cause, two columns are one.
_MOST_DRAWS, _FEWEST_DRAWS, _MOST_CELLS, _MOST_ROWS = 400, 50, 8_000_000, 500
_WINNERS_A_DRAW = 2


def distinct_share(columns: np.ndarray, rng: np.random.Generator) -> float:
    """The effective number of tests, as a share of the (features, rows) in `columns`.

    Random targets are drawn. Among the columns that correlate best with one, this is the share that
    are unlike any better column. It is 1 for independent columns, and 1/2 if each has a copy.
    """
    if len(columns) <= 10 * _WINNERS_A_DRAW:
        return 1.0
    columns = unit_rows(columns[:, :: -(-columns.shape[1] // _MOST_ROWS)]).astype(np.float32)
    n_draws = np.clip(_MOST_CELLS // len(columns), _FEWEST_DRAWS, _MOST_DRAWS)
    noise = unit_rows(rng.normal(size=(n_draws, columns.shape[1]))).astype(np.float32)
    sizes = np.abs(noise @ columns.T)
    bar, n_distinct, n_winners = np.quantile(sizes, 1 - _WINNERS_A_DRAW / len(columns)), 0, 0
    for target, own in zip(noise, sizes, strict=True):
        winners = np.flatnonzero(own >= bar)
        rest = columns[winners[np.argsort(-own[winners], kind="stable")]]
        rest = unit_rows(rest - np.outer(rest @ target, target))
        n_distinct += int((np.tril(np.abs(rest @ rest.T), -1) < ALIKE).all(axis=1).sum())
        n_winners += len(winners)
    return n_distinct / n_winners
