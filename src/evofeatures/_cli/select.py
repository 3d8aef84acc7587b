"""`evofeatures select`: choose a subset of a table's columns."""

from typing import Annotated, Any

from typer import Option

from evofeatures._cli.options import (
    Json,
    ModelOutput,
    Reading,
    Resuming,
    SearchOptions,
    TableFile,
    Target,
    Task,
    grouped,
)
from evofeatures._cli.output import emit, note, print_columns, print_json


@grouped
def select(
    table: TableFile,
    target: Target,
    search: SearchOptions,
    resuming: Resuming,
    reading: Reading,
    output: ModelOutput = None,
    task: Task = "auto",
    max_features: Annotated[
        int | None, Option(metavar="N", help="Keep at most this many columns.")
    ] = None,
    objective: Annotated[
        str | None,
        Option(metavar="NAME", help="A learner or filter, such as knn, ridge, svm or rough_set."),
    ] = None,
    scoring: Annotated[
        str | None, Option(metavar="NAME", help="A scikit-learn scorer, such as balanced_accuracy.")
    ] = None,
    cv: Annotated[int | None, Option(metavar="N", help="Folds inside the search.")] = None,
    groups: Annotated[
        str | None, Option(metavar="COLUMN", help="Keep rows with the same value here in one fold.")
    ] = None,
    fixed: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Always keep these. Repeatable.")
    ] = None,
    together: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Keep or drop these as one. Repeatable.")
    ] = None,
    front: Annotated[bool, Option("--front", help="List the best subset of each size.")] = False,
    as_json: Json = False,
) -> None:
    """Select a small subset of the columns, and print their names."""
    from evofeatures._cli.training import check_output, fit_and_save, load_training
    from evofeatures._estimators.selector import FeatureSelector
    from evofeatures._tables.names import find_column, find_columns

    check_output(output, table, reading.labels)
    X, y = load_training(table, target, reading)
    row_groups = None if groups is None else X.pop(find_column(groups, X.columns))
    selector = FeatureSelector(
        task=task,
        objective=objective,
        scoring=scoring,
        cv=cv,
        max_features=max_features,
        fixed_features=find_columns(fixed, X.columns) or None,
        feature_groups=[find_columns([names], X.columns) for names in together or ()] or None,
        **search.params(),
    )
    fit_and_save(selector, X, y, output, resuming, groups=row_groups)
    _report(selector, front, as_json)


def _report(selector: Any, show_front: bool, as_json: bool) -> None:
    names, front = selector.get_feature_names_out().tolist(), selector.pareto_front_
    kind = front["score_kind"].iloc[0]
    note(
        f"Selected {len(names):,} of {selector.n_features_in_:,} columns. The search's own {kind} "
        f"of {selector.search_score_:.4g} is optimistic: `evofeatures assess` gives a fair figure."
    )
    if as_json:
        print_json(
            {
                "selected": names,
                "method": selector.method,
                "search_score": selector.search_score_,
                "score_kind": kind,
                "n_iter": selector.n_iter_,
                "stop_reason": selector.stop_reason_,
                "pareto_front": front.drop(columns="score_kind").to_dict("records"),
            }
        )
    elif show_front:
        rows = (
            (row.size, f"{row.score:.4g}", "*" * row.chosen, ", ".join(row.features))
            for row in front.itertuples()
        )
        print_columns(("size", f"search {kind}", "chosen", "columns"), rows)
    else:
        emit("".join(f"{name}\n" for name in names))
