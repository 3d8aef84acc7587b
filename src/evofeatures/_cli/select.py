"""`evofeatures select`: choose a subset of a table's columns."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from evofeatures._cli.options import (
    Adjust,
    CheckpointOptions,
    Fdr,
    Json,
    ModelOutput,
    RoleOptions,
    SearchOptions,
    TableFile,
    TableOptions,
    Target,
    Task,
    grouped,
)
from evofeatures._cli.output import emit, note, print_columns, print_json

_MOST_SHOWN = 50


@grouped
def select(
    table: TableFile,
    target: Target,
    search: SearchOptions,
    resuming: CheckpointOptions,
    reading: TableOptions,
    roles: RoleOptions,
    output: ModelOutput = None,
    task: Task = "auto",
    max_features: Annotated[
        int | None, Option(metavar="N", help="Keep at most this many columns.")
    ] = None,
    tolerance: Annotated[
        float | None,
        Option(metavar="SCORE", help="Keep the fewest columns within this of all columns' score."),
    ] = None,
    costs: Annotated[
        list[str] | None,
        Option(
            "--cost",
            metavar="COLUMNS=COST",
            help="What a column costs, or several that come as one. Others cost 1. Repeatable.",
        ),
    ] = None,
    max_cost: Annotated[
        float | None, Option(metavar="COST", help="The most that the columns may cost in all.")
    ] = None,
    normalise: Annotated[
        str,
        Option(
            metavar="HOW", help="Correct raw counts for sequencing depth: counts, none or auto."
        ),
    ] = "auto",
    fdr: Fdr = None,
    adjust: Adjust = None,
    markers: Annotated[
        Path | None, Option(metavar="FILE", help="Save the table of markers as CSV; - is stdout.")
    ] = None,
    objective: Annotated[
        str | None,
        Option(metavar="NAME", help="A learner or filter, such as knn, ridge, svm or rough_set."),
    ] = None,
    scoring: Annotated[
        str | None, Option(metavar="NAME", help="A scikit-learn scorer, such as balanced_accuracy.")
    ] = None,
    cv: Annotated[int | None, Option(metavar="N", help="The number of inner folds.")] = None,
    fixed: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Always keep these. Repeatable.")
    ] = None,
    together: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Keep or drop these as one. Repeatable.")
    ] = None,
    front: Annotated[bool, Option("--front", help="List the best subset of each size.")] = False,
    as_json: Json = False,
) -> None:
    """Select a small subset of the columns, and print their names and their evidence."""
    from evofeatures._cli.training import check_output, fit_and_save, load_rows, named_in
    from evofeatures._estimators.selector import FeatureSelector
    from evofeatures._tables.names import find_columns
    from evofeatures._tables.write import csv_text

    is_piped = str(markers) == "-"
    for path in (output, None if is_piped else markers):
        check_output(path, table, reading.labels)
    if output and markers and output.resolve() == markers.resolve():
        raise ValueError("--markers and --output must be different files.")
    if is_piped and (front or as_json):
        raise ValueError("--markers - takes stdout, which --front and --json need too.")
    if task == "survival" and not roles.event:
        raise ValueError("Survival needs --event COLUMN, beside the time as --target.")
    rows = load_rows(table, target, reading, roles, named_in(adjust))
    X, where = rows.X, "The labels file, like the table," if reading.labels else "The table"
    groups = [find_columns([names], X.columns) for names in together or ()]
    by_column, bought_together = _read_costs(costs or [], X.columns)
    groups += [own for own in bought_together if set(own) not in map(set, groups)]
    selector = FeatureSelector(
        task=task,
        objective=objective,
        scoring=scoring,
        cv=cv,
        max_features=max_features,
        tolerance=tolerance,
        costs=by_column or None,
        max_cost=max_cost,
        normalise=normalise,  # type: ignore[arg-type]
        fdr=fdr,
        covariates=find_columns(adjust, X.columns, where) or None,
        fixed_features=find_columns(fixed, X.columns) or None,
        feature_groups=groups or None,
        **search.params(),
    )
    fit_and_save(selector, X, rows.y, output, resuming, **rows.fit_params)
    if markers:
        found = _markers(selector)
        if found is None:
            raise ValueError("This subset is too large for a table of markers: set --max-features.")
        emit(csv_text(found.assign(stand_ins=found["stand_ins"].map("; ".join))), markers)
    if not is_piped:
        _report(selector, front, as_json)


def _read_costs(texts: list[str], columns: Any) -> tuple[dict[str, float], list[list[str]]]:
    """Each column's cost, and the groups of columns that share one."""
    from evofeatures._tables.names import find_columns

    by_column, groups = dict[str, float](), list[list[str]]()
    for text in texts:
        names, _, number = text.rpartition("=")
        try:
            cost = float(number if names else "")
        except ValueError:
            raise ValueError(f"--cost takes COLUMNS=COST, such as mri=400; got {text!r}.") from None
        first, *others = find_columns([names], columns)
        by_column |= {first: cost} | dict.fromkeys(others, 0.0)
        groups += [[first, *others]] * bool(others)
    return by_column, groups


def _markers(selector: Any) -> Any:
    found = getattr(selector, "markers_", None)
    return None if found is None else found.reset_index()


def _report(selector: Any, show_front: bool, as_json: bool) -> None:
    """Print the selected columns, as JSON, as the front, as a table of markers or as names."""
    from evofeatures._estimators.panel import markers_note

    names, front = selector.get_feature_names_out().tolist(), selector.pareto_front_
    kind, covariates = front["score_kind"].iloc[0], selector.covariates or []
    if count := len(names) - len(covariates):
        beside = f", beside {', '.join(covariates)}" if covariates else ""
        caveat = f"The search's own {kind} of {selector.search_score_:.4g} is optimistic"
        if selector._is_for_locked_model:
            caveat = "These rows chose them, so any score on these rows is optimistic"
        note(
            f"Selected {count:,} of {selector.n_features_in_ - len(covariates):,} columns{beside}. "
            f"{caveat}: `evofeatures assess` gives a fair figure."
        )
    evidence, markers = markers_note(selector, with_cautions=False).text(), _markers(selector)
    if as_json:
        print_json(
            {
                "selected": names,
                "covariates": covariates,
                "markers": None if markers is None else markers.to_dict("records"),
                "reference_genes": selector.reference_genes_,
                "cautions": selector._result.cautions,
                "method": selector.method,
                "search_score": selector.search_score_,
                "score_kind": kind,
                "n_iter": selector.n_iter_,
                "stop_reason": selector.stop_reason_,
                "pareto_front": front.drop(columns="score_kind").to_dict("records"),
            }
        )
    elif show_front:
        cells = {
            "size": front["size"],
            **({"cost": front["cost"].map("{:g}".format)} if "cost" in front else {}),
            f"search {kind}": front["score"].map("{:.4g}".format),
            "chosen": front["chosen"].map({True: "*", False: ""}),
            "columns": front["features"].map(", ".join),
        }
        print_columns(tuple(cells), zip(*cells.values(), strict=True))
    elif evidence and sys.stdout.isatty():
        emit(f"\n{evidence}\n")
    else:  # A pipe gets the bare names, and the reader still sees the table.
        if evidence and count <= _MOST_SHOWN:
            note(f"\n{evidence}\n")
        emit("".join(f"{name}\n" for name in names))
