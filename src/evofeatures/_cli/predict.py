"""`evofeatures predict`."""

from evofeatures._cli.options import Keep, Layout, ModelFile, Output, TableFile, grouped


@grouped
def predict(
    model_file: ModelFile,
    table: TableFile,
    *,
    output: Output = None,
    keep: Keep = None,
    layout: Layout,
) -> None:
    """Predict new rows, as CSV with the column `prediction`."""
    import pandas as pd

    from evofeatures import load
    from evofeatures._cli.applying import apply_to_file
    from evofeatures._cli.training import check_output

    check_output(output, table, model_file)
    model = load(model_file)
    if not hasattr(model, "predict"):
        kind = type(model).__name__
        raise ValueError(f"{model_file} holds a {kind}; use `evofeatures transform` with it.")

    def compute(rows: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({"prediction": model.predict(rows)})

    apply_to_file(model, compute, table, layout, keep, output)
