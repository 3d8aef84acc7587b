"""The list of every method, gathered from the tables that the estimators run."""

from evofeatures._construction.methods import FORMULA_METHODS
from evofeatures._core.methods import MethodInfo
from evofeatures._image import recipes as image_recipes
from evofeatures._selection import recipes as selection_recipes


def list_methods() -> list[MethodInfo]:
    """List every method, as a record of `name`, `estimator`, `tasks`, `reference` and `summary`."""
    return [
        *(method.info for method in FORMULA_METHODS),
        *selection_recipes.METHODS,
        *image_recipes.METHODS,
    ]
