"""`evofeatures report`: one HTML page on a model, with the verdict on its search."""

import warnings
from pathlib import Path
from typing import Annotated

from typer import Option

from evofeatures._cli.case_options import EstimatorOptions, Files, FoldOptions
from evofeatures._cli.options import FormulaOptions, SearchOptions, TableOptions, Target, grouped
from evofeatures._cli.output import emit, note


@grouped
def report(
    files: Files,
    target: Target,
    validation: FoldOptions,
    subject: EstimatorOptions,
    shape: FormulaOptions,
    search: SearchOptions,
    reading: TableOptions,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="Write the page here.")
    ] = Path("report.html"),
    no_assess: Annotated[
        bool, Option("--no-assess", help="Skip the outer folds, and so the verdict.")
    ] = False,
) -> None:
    """Write a self-contained HTML page on a saved model, or on one fitted now."""
    from evofeatures._cli.case import Case
    from evofeatures._cli.compiling import compile_notice
    from evofeatures._cli.training import check_output
    from evofeatures._report.figures import require_plots
    from evofeatures._report.page import render

    require_plots()
    check_output(output, *files, reading.labels)
    case = Case(files, target, validation, subject, shape, search, reading)
    assessment = None if no_assess else case.assess()
    with compile_notice(), warnings.catch_warnings():
        if assessment is not None:
            warnings.filterwarnings("ignore", "Left out")  # The assessment has said so already.
        case.fit()
        emit(render(case.model, case.X, case.y, assessment, case.weights), output)
    if assessment is not None:
        note(assessment.verdict)
    note(f"Wrote {output}.")
