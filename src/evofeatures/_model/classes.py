"""A classifier's formula: its outputs are scores, and the highest names the class.

Two classes have one output, the log-odds of the second. The first then scores zero.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from scipy.special import softmax

from evofeatures._losses.classes import every_score
from evofeatures._model.assemble import features_only
from evofeatures._model.formula import Formula, Label

# Usual names for the class that the other is compared with.
_REFERENCES = {
    *("control", "controls", "ctrl", "ctl", "healthy", "normal", "benign", "negative", "neg"),
    *("no", "none", "unaffected", "untreated", "placebo", "vehicle", "wild type", "wildtype", "wt"),
}


def case_class(classes: Sequence[Label]) -> int:
    """Which of two classes is the case: the second, unless its name is a word for control."""
    first, second = (str(label).strip().casefold() in _REFERENCES for label in classes)
    return 0 if second and not first else 1


def class_number(argument: str, label: object, classes: Sequence[Label]) -> int:
    """The place of the class that `argument` names, by its value or as a command line spells it."""
    for key in (lambda x: x, str, lambda x: str(x).casefold().removesuffix(".0")):
        if isinstance(label, Label | np.generic) and key(label) in (
            keys := list(map(key, classes))
        ):
            return keys.index(key(label))
    known = ", ".join(map(repr, classes[:10])) + ", ..." * (len(classes) > 10)
    raise ValueError(f"{argument} must be one of the classes, {known}; got {label!r}.")


def check_classes(classes: Sequence[Label]) -> None:
    if len(set(classes)) < max(len(classes), 2) or len(set(map(type, classes))) > 1:
        raise ValueError("the classes are not two or more distinct labels of one type")


def label_array(classes: Sequence[Label]) -> np.ndarray:
    return np.array(classes, object if isinstance(classes[0], str) else None)


def winners(outputs: np.ndarray) -> np.ndarray:
    """Each row's predicted class, by number. A tie goes to the first."""
    return every_score(outputs).argmax(axis=1)


def probabilities(outputs: np.ndarray) -> np.ndarray:
    return softmax(every_score(outputs), axis=1)


def join_outputs(formulas: Sequence[Formula]) -> Formula:
    """One formula with the single output of each. A term that several have is computed once."""
    merged = features_only([(term, f.inputs) for f in formulas for term in f.terms])
    shares: dict[tuple, float] = defaultdict(float)
    weights: list[dict[tuple, float]] = [defaultdict(float) for _ in formulas]
    owners = [(k, w) for k, f in enumerate(formulas) for w in f.outputs[0].weights]
    for term, (owner, weight) in zip(merged.terms, owners, strict=True):
        # As a key, the constant 1.0 would equal the input 1.
        key = (replace(term, importance=0.0), repr(term.programs))
        shares[key] += term.importance
        weights[owner][key] += weight
    keys, total = sorted(shares, key=lambda key: -shares[key]), sum(shares.values())
    terms = tuple(replace(key[0], importance=shares[key] / total) for key in keys)
    outputs = tuple(
        replace(formula.outputs[0], weights=tuple(own[key] for key in keys))
        for formula, own in zip(formulas, weights, strict=True)
    )
    return replace(formulas[0], inputs=merged.inputs, terms=terms, outputs=outputs)
