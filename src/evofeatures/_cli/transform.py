"""`evofeatures transform`."""

import warnings
from typing import Any

from evofeatures._cli.options import FileOptions, Keep, ModelFile, NewData, Output, Resize, grouped
from evofeatures._cli.output import note
from evofeatures._cli.predict import Sheet


@grouped
def transform(
    model_file: ModelFile,
    data: NewData,
    *,
    output: Output = None,
    keep: Keep = None,
    labels: Sheet = None,
    resize: Resize = None,
    layout: FileOptions,
) -> None:
    """Write a model's features or selected columns for new rows or images, as CSV."""
    import pandas as pd

    from evofeatures import load
    from evofeatures._cli.applying import Request, apply_to_images, apply_to_table
    from evofeatures._cli.training import check_output
    from evofeatures._model.surprises import Surprises
    from evofeatures._tables.dirt import DataWarning

    check_output(output, data, model_file, labels)
    request, model = Request(data, layout, keep, resize, output, labels), load(model_file)
    names = model.get_feature_names_out().tolist()

    def constructed(rows: Any) -> pd.DataFrame:
        return pd.DataFrame(model.transform(rows), columns=names)

    def selected(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.loc[:, model.get_support()].set_axis(names, axis=1)

    def watched(rows: pd.DataFrame) -> pd.DataFrame:
        surprises.encode(rows)
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # Once, at the end.
            return constructed(rows)

    if hasattr(model, "image_shape_"):
        apply_to_images(model, constructed, request)
    elif hasattr(model, "get_support"):
        if not names:
            note("The selector kept no column.")
        apply_to_table(model._encoding, selected, request, names)
    else:
        with Surprises(model._encoding, model._formula) as surprises:
            apply_to_table(model._encoding, watched, request)
