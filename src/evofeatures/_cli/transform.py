"""`evofeatures transform`."""

from evofeatures._cli.options import Keep, Layout, ModelFile, Output, TableFile, grouped


@grouped
def transform(
    model_file: ModelFile,
    table: TableFile,
    *,
    output: Output = None,
    keep: Keep = None,
    layout: Layout,
) -> None:
    """Write a model's constructed features or selected columns for new rows, as CSV."""
    import pandas as pd

    from evofeatures import load
    from evofeatures._cli.applying import apply_to_file
    from evofeatures._cli.training import check_output

    check_output(output, table, model_file)
    model = load(model_file)
    names = model.get_feature_names_out().tolist()
    is_selector = hasattr(model, "get_support")

    def compute(rows: pd.DataFrame) -> pd.DataFrame:
        if is_selector:
            return rows.loc[:, model.get_support()].set_axis(names, axis=1)
        return pd.DataFrame(model.transform(rows), columns=names)

    needed = names if is_selector else None
    apply_to_file(model._encoding, compute, table, layout, keep, output, needed)
