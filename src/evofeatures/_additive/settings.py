"""The default fit's settings: those that a user can change, and the fixed ones."""

from typing import Annotated, Literal, NamedTuple

import msgspec

from evofeatures._core.settings import Probability, Settings

OPERATORS = (
    *("add", "sub", "mul", "div", "max", "min", "gt", "square", "root", "ln", "pow"),
    *("abs", "exp", "sin", "cos"),
)


class AdditiveSettings(Settings, frozen=True):
    parsimony: Annotated[float, msgspec.Meta(ge=0.01, le=1000)] = 1.0
    shape: Literal["curves", "bands"] = "curves"
    generations: Annotated[int, msgspec.Meta(ge=0)] = 30
    macro_rate: Probability = 0.3


class AutoSettings(AdditiveSettings, frozen=True):
    clip_piled_ends: bool = True


class Price(NamedTuple):
    """What a part of a formula must gain, beyond what the evidence already asks.

    `nats` is a selection penalty: minus the log of the part's prior probability. It guards against
    chance, and fades as rows are added. `complexity` is a penalty for being hard to read. It is a
    share of the deviance, and so does not fade.
    """

    nats: float = 0.0
    complexity: float = 0.0

    def plus(self, other: "Price", times: float = 1.0) -> "Price":
        return Price(self.nats + times * other.nats, self.complexity + times * other.complexity)


# The criterion. `parsimony` multiplies all of these.
LINE = Price(0.3)  # Any line of the page, for the variance that is fitted to it.
OPERATOR = Price(0.7, 0.0001)  # Such as log, max or a product.
NESTED = Price(1.5)  # More for each further operator of a feature, as there are about nine to try.
UNUSUAL = Price(2.0, 0.03)  # A sine, a cosine or an exponential.
CONSTANT = Price(4.0, 0.001)  # A fitted knot, power or frequency.
CURVE = Price(1.5, 0.0003)  # A curve in place of a straight line.
JOINT = Price(1.3, 0.002)  # Each further column that a line reads.
ENTRY = Price(0.5, 0.0001)  # A point of a curve, or a group of levels.
BAND = Price(1.0, 0.0001)  # Higher, since a reader takes each step for a finding.
EXTRA_POINT = Price(1.0, 0.02)  # A point past PRINTED_POINTS.
RIDGE = Price(2.2)  # A ridge, whose lines include any idle columns. The classes share this.
RIDGE_LINE = Price(0.0, 0.0001)  # One of many weak lines that share a variance.
# For each factor of e by which a line's variance inflation factor is above FREE_INFLATION. Lines
# that nearly repeat each other tend to be large and to cancel.
COLLINEAR, FREE_INFLATION = Price(0.0, 0.1), 10
LEAST_LINE = 0.7  # In nats, of a line, however many of the columns have proved to matter.
# In nats: about how much an effect's evidence is flattered by fitting a variance to it alone. It
# counts where many such effects are compared with one ridge.
OWN_VARIANCE = 1.5
# `complexity` is a share of the unexplained deviance, taken as at least this share of the null.
LEAST_UNEXPLAINED = 0.02
FLAT = 1e10  # The variance of a prior that must not shrink, as a multiple of the estimate's.

# The resolution of the effects.
KNOTS, PAIR_KNOTS = 24, 11
CODES = 64  # Up to so many distinct whole numbers each get a knot.
PAIR_ENTRIES = 600  # In a pair's table, less the degrees of freedom that other pairs already have.
LEAST_ROWS = 5  # Between two knots, and beyond the knot of a hinge.
# A band has this share of the rows, and so many rows or else a tenth of them. At 5%, bands lose
# half as much again against curves, in the long tails of skewed columns.
LEAST_BAND, BAND_ROWS = 0.025, 30
JOINT_ROWS = 25  # On which a line over several columns must rest.
PRINTED_POINTS = 8

# Limits on the work.
SEARCH_ROWS = 30_000  # Of a longer table, a sample of this size finds the candidates.
SHORTLIST = 40  # Columns that one sweep, or one scan of pairs, looks at closely.
PAIRS, JUDGED = 8, 4  # The pairs of one scan, and the features of one offer, that are judged.
LEADERS = 4  # The strongest numbers, whose products and ratios are always offered.
SWEEPS, NEWTON_STEPS = 5, 8
SOLVED_LEVELS = 100  # A category with more is backfitted, and not solved with the other effects.
RIDGE_LINES = 300
RIDGE_ROWS = 60  # With more rows for each column, the evidence tells the columns apart.
TERM_LIMIT = 100  # Without `n_components`, and apart from the lines of a ridge.
ROUNDS, POPULATION = 2, 150  # Of evolution.
