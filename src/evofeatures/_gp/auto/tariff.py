"""What a formula costs: its error, and a price for each node."""

import math
from typing import Any, NamedTuple

import numpy as np

EXACT = 1e-6  # A share of the target's variance that is not worth one more node.
NODES_PER_ROW = 3  # A formula of this size has about as many free choices as there are rows.


class Tariff(NamedTuple):
    """cost = log(error + floor) + fee(size). Lower is better.

    This is a description length per row, and exp(cost) serves as a cautious estimate of the error
    on new rows. A deviance is such a length already, so its cost is deviance + fee(size).
    """

    price: float
    floor: float
    capacity: float
    is_deviance: bool = False

    def cost(self, error: Any, size: Any) -> Any:
        return (error if self.is_deviance else np.log(error + self.floor)) + self.fee(size)

    def error_at(self, cost: float, size: int) -> float:
        """The error that would give a formula of this size this cost."""
        length = min(cost - float(self.fee(size)), 50)
        return length if self.is_deviance else math.exp(length) - self.floor

    def fee(self, size: Any) -> Any:
        """About price * size, but without bound as the formula nears being able to fit anything."""
        return -self.price * self.capacity * np.log(np.maximum(1 - size / self.capacity, 1e-300))


def tariff_for(weights: np.ndarray, n_columns: int, parsimony: float) -> Tariff:
    """A node must explain more where there are more columns for it to be lucky among."""
    n_rows = float(weights.sum() ** 2 / (weights**2).sum())
    chi_square_per_node = 1.5 + 0.4 * math.log(n_columns)
    return Tariff(parsimony * chi_square_per_node / n_rows, EXACT, NODES_PER_ROW * n_rows)


class Limits(NamedTuple):
    """Hard limits, which no price can buy off."""

    size: int
    terms: int
    term_size: int
    operators: tuple[str, ...]
