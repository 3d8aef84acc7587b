"""Splits a formula's scores into each term's contribution."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from msgspec.structs import replace

from evofeatures._model.describe import term_names
from evofeatures._model.formula import Formula, Label, Output, scored_classes
from evofeatures._model.predict import scores, term_blocks, term_values
from evofeatures._model.reading import with_needed_digits
from evofeatures._tables.encoding import Encoding

_MOST_MEAN_ROWS, _MOST_DIGIT_ROWS = 20_000, 1000
# The other columns of an explanation, from Python or the command line.
_TAKEN = re.compile(r"intercept|guard|prediction|probability|towards|reason_\d+(_effect)?")


def with_means(formula: Formula, features: np.ndarray, weights: np.ndarray) -> Formula:
    """Record each term's training mean and range, and the digits that it needs when printed.

    Reasons are measured from the mean.
    """
    if not formula.outputs or all(output.digits for output in formula.outputs):
        return formula
    step = -(-len(features) // _MOST_MEAN_ROWS)
    shares, means = weights[::step] / weights[::step].sum(), np.zeros(len(formula.terms))
    least, most = means + np.inf, means - np.inf
    for rows, values in term_blocks(formula, features[::step]):
        means += (values * shares[rows]).sum(axis=1)
        least, most = np.minimum(least, values.min(axis=1)), np.maximum(most, values.max(axis=1))
    facts = zip(formula.terms, means.tolist(), least.tolist(), most.tolist(), strict=True)
    terms = tuple(
        replace(term, mean=mean if term.mean is None else term.mean, span=(low, high))
        for term, mean, low, high in facts
    )
    few_rows = features[:: -(-len(features) // _MOST_DIGIT_ROWS)]
    return with_needed_digits(replace(formula, terms=terms), few_rows)


def contributions(
    formula: Formula, encoding: Encoding, classes: Sequence[Label], features: np.ndarray
) -> pd.DataFrame:
    """`intercept`, a column for each term, and `guard`. Over two classes, these for each class."""
    values, totals = term_values(formula, features), scores(formula, features)
    names = term_names(formula, encoding)
    frames = [
        _output_contributions(output, names, values, total)
        for output, total in zip(formula.outputs, totals.T, strict=True)
    ]
    if len(frames) == 1:
        return frames[0]
    return pd.concat(frames, axis=1, keys=scored_classes(classes), names=["class", "term"])


def _output_contributions(
    output: Output, names: list[str], values: np.ndarray, total: np.ndarray
) -> pd.DataFrame:
    running = np.full(len(values), output.intercept)
    columns = {"intercept": running.copy()}
    for name, weight, term in zip(names, output.weights, values.T, strict=True):
        if weight:
            name = f"`{name}`" if _TAKEN.fullmatch(name) else name
            columns[name] = weight * term + 0.0
            running += columns[name]
    return pd.DataFrame({**columns, "guard": total - running})
