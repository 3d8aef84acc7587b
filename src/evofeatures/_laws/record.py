"""Puts a fit's constants, their errors and units, and its remarks into a `LawRecord`."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from evofeatures._laws.equations.balance import balance
from evofeatures._laws.equations.fit import Fit
from evofeatures._laws.experiment import Experiment
from evofeatures._laws.residuals.verdict import Finding, chi_square
from evofeatures._laws.units import without_unit
from evofeatures._model.law import PI, Constant, Equation, Estimate, LawRecord
from evofeatures._trees.expression import Var, substitute, subtrees, to_postfix, variables


def record(
    fit: Fit,
    finding: Finding,
    experiment: Experiment,
    remarks: Iterable[str] = (),
    rivals: Sequence[Fit] = (),
    weighted: Fit | None = None,
) -> LawRecord:
    """The record of a fit: its verdict, equation, rivals and remarks.

    `weighted` is the same form fitted with weights learnt from the residuals, if `fit` was not.
    """
    if finding.verdict == "none":
        return LawRecord("none", (*finding.sentences, *experiment.remarks()))
    weighted, job, sentences = weighted or fit, experiment.job, list(finding.sentences)
    value = dof = None
    if job.y_error is not None:
        value, dof, sentence = chi_square(fit)
        sentences.append(sentence)
    law = equation(fit, experiment, weighted)
    sentences += [
        *remarks,
        *_constant_remarks(fit, law, experiment),
        *_outlier_remarks(fit, experiment),
    ]
    is_reweighted = finding.verdict != "exact" and _is_reweighted(weighted, experiment)
    if is_reweighted and weighted is fit:
        sentences.append(
            "The scatter grows with the target, so large values were given less weight."
        )
    elif is_reweighted:
        sentences.append(
            "The scatter grows with the target. The standard errors allow for that, but the fit "
            "does not: error bars, or scatter='relative', would give more precise constants."
        )
    feature = None if fit.is_shared.all() else experiment.batch_feature
    labels = () if feature is None else job.encoding.categories[experiment.table.name(feature)]
    return LawRecord(
        finding.verdict,
        (*sentences, *experiment.remarks()),
        law,
        tuple(equation(rival, experiment) for rival in rivals),
        is_relative=is_reweighted or experiment.scatter == "relative",
        batch_feature=feature,
        batches=tuple(labels[int(code)] for code in experiment.batch_levels if labels),
        chi_square=value,
        degrees_of_freedom=dof,
    )


def equation(fit: Fit, experiment: Experiment, weighted: Fit | None = None) -> Equation:
    """The fit as a stored `Equation`.

    It has standard errors only if given a `weighted` fit, from which each row's variance is taken.
    """
    curve, errors, root = fit.curve, np.full(fit.n_free, np.inf), None
    if weighted and (stds := _residual_stds(fit, weighted, experiment)) is not None:
        matrix, is_determined = fit.covariance_root(stds)
        errors[is_determined] = np.hypot.reduce(matrix, axis=1, initial=0.0)[is_determined]
        root = tuple(map(tuple, matrix.tolist())) if np.isfinite(matrix).all() else None
    constants = []
    for k, (name, unit) in enumerate(zip(curve.names, _units(fit, experiment), strict=True)):
        pairs = zip(fit.values[k].tolist(), errors[fit.places[k]].tolist(), strict=True)
        each = tuple(Estimate(value, error if error < math.inf else None) for value, error in pairs)
        by_batch = () if fit.is_shared[k] else each
        constants.append(Constant(name, each[0].value, each[0].standard_error, unit, by_batch))
    pi = Var(curve.n_columns + len(constants))
    constants += [Constant("pi", math.pi)] * (PI.index in variables(curve.expression))
    program = to_postfix(substitute(curve.expression, lambda leaf: pi if leaf == PI else leaf))
    return Equation(program, tuple(experiment.table.features), tuple(constants), root)


def _residual_stds(fit: Fit, weighted: Fit, experiment: Experiment) -> np.ndarray | float | None:
    """The standard deviation of each of the fit's weighted residuals. None if no row is spare."""
    if experiment.scatter == "given":
        return 1.0
    if (dof := weighted.dof) < 1:
        return None
    std = math.sqrt(weighted.residuals @ weighted.residuals / dof)
    return std if weighted is fit else std * fit.rows.root_weights / weighted.rows.root_weights


def _units(fit: Fit, experiment: Experiment) -> list[str]:
    """Each constant's unit. Blank if the form does not determine it, or it differs by batch."""
    if not experiment.units:
        return [""] * len(fit.values)
    first, *others = (balance(fit.curve, constants) for constants in fit.values.T)
    is_known = first.has_unit
    for other in others:
        is_known = is_known & np.isclose(other.powers, first.powers).all(axis=1)
    units, parts = experiment.units, set(subtrees(fit.curve.expression))
    absolute = [j for j, origin in enumerate(units.origins) if ("add", Var(j), origin) in parts]
    pairs = zip(first.powers, is_known, strict=True)
    return [units.of_product(powers, absolute) if known else "" for powers, known in pairs]


def _is_reweighted(fit: Fit, experiment: Experiment) -> bool:
    """Whether the fit's weights differ from the user's by more than a constant factor."""
    root_weights = fit.rows.root_weights
    shares = (root_weights / experiment.rows.root_weights[: len(root_weights)])[root_weights > 0]
    return not np.allclose(shares, shares[0], atol=0.0)


def _constant_remarks(fit: Fit, own: Equation, experiment: Experiment) -> Iterator[str]:
    """Sentences on which constants are shared, not identifiable, or at a bound."""
    names = np.array(fit.curve.names, object)

    def among(chosen: Sequence[bool] | np.ndarray) -> str:
        return ", ".join(names[np.array(chosen, bool)])

    if experiment.batch_feature is not None and len(names):
        batch = without_unit(experiment.table.name(experiment.batch_feature))
        shared, apart = among(fit.is_shared), among(~fit.is_shared)
        if apart:
            yield f"Fitted for each {batch}: {apart}. Shared by all: {shared or 'none'}."
        else:
            yield f"No constant differs from one {batch} to another."
    unknown = among([any(e.standard_error is None for e in c.estimates) for c in own.fitted])
    if unknown and own.covariance_root is None:
        yield "No row is spare, so the standard errors are unknown."
    elif unknown:
        yield f"The rows do not determine {unknown}: other values fit as well."
    is_at_bound = np.isclose(fit.values, fit.curve.limits[:, :, None], rtol=1e-6, atol=0.0)
    if at_bound := among(is_at_bound.any(axis=(0, 2))):
        yield f"At a bound, where a standard error means little: {at_bound}."


def _outlier_remarks(fit: Fit, experiment: Experiment) -> Iterator[str]:
    """A sentence for each outlier, named by its cells since rows may have been dropped."""
    rows, names, target = fit.rows, experiment.names, without_unit(experiment.job.target_name)
    for row in np.flatnonzero(rows.root_weights == 0).tolist():
        cells = ", ".join(f"{names[j]} = {rows.columns[j, row]:g}" for j in fit.curve.columns)
        yield (
            f"A stray row was left out: at {cells}, {target} is {rows.target[row]:g} and the "
            f"formula gives {fit.fitted[row]:g}."
        )
