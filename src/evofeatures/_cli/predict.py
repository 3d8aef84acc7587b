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

    from evofeatures._cli.applying import apply_to_file
    from evofeatures._cli.training import check_output
    from evofeatures._estimators.model_file import read_content, regression_formula
    from evofeatures._model.predict import predict as run_formula

    check_output(output, table, model_file)
    # Straight from the file, since an estimator would first have to import scikit-learn.
    content = read_content(model_file)
    if content.estimator != "EvolutionaryRegressor":
        raise ValueError(f"{model_file} holds a {content.estimator}; use `evofeatures transform`.")
    encoding, formula = content.encoding, regression_formula(content, model_file)

    def compute(rows: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(run_formula(formula, encoding.transform(rows)), columns=["prediction"])

    apply_to_file(encoding, compute, table, layout, keep, output)
