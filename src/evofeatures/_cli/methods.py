"""`evofeatures methods`."""

from evofeatures._cli.options import Json
from evofeatures._cli.output import print_columns, print_json


def methods(as_json: Json = False) -> None:
    """List the methods that --method accepts."""
    from evofeatures import list_methods

    records = list_methods()
    if as_json:
        print_json(records)
        return
    rows = [(m.name, m.estimator, ", ".join(m.tasks), m.summary, m.reference) for m in records]
    print_columns(("method", "estimator", "tasks", "summary", "reference"), rows)
