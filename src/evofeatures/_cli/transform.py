"""`evofeatures transform`."""

from typing import Any

from evofeatures._cli.options import FileOptions, Keep, ModelFile, NewData, Output, Resize, grouped


@grouped
def transform(
    model_file: ModelFile,
    data: NewData,
    *,
    output: Output = None,
    keep: Keep = None,
    resize: Resize = None,
    layout: FileOptions,
) -> None:
    """Write a model's features or selected columns for new rows or images, as CSV."""
    import pandas as pd

    from evofeatures import load
    from evofeatures._cli.applying import Request, apply_to_images, apply_to_table
    from evofeatures._cli.training import check_output

    check_output(output, data, model_file)
    request, model = Request(data, layout, keep, resize, output), load(model_file)
    names = model.get_feature_names_out().tolist()
    is_selector = hasattr(model, "get_support")

    def compute(rows: Any) -> pd.DataFrame:
        if is_selector:
            return rows.loc[:, model.get_support()].set_axis(names, axis=1)
        return pd.DataFrame(model.transform(rows), columns=names)

    if hasattr(model, "image_shape_"):
        apply_to_images(model, compute, request)
    else:
        apply_to_table(model._encoding, compute, request, names if is_selector else None)
