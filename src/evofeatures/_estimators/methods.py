"""The list of every method, gathered from the recipe tables."""

from evofeatures._core.methods import MethodInfo
from evofeatures._gp.auto import settings as auto_settings
from evofeatures._gp.multi_tree import recipes as gp_recipes
from evofeatures._gp.single_tree import settings as tree_settings
from evofeatures._image import recipes as image_recipes
from evofeatures._selection import recipes as selection_recipes


def list_methods() -> list[MethodInfo]:
    """A record for each method: `name`, `estimator`, `tasks`, `reference` and `summary`."""
    return [
        *auto_settings.METHODS,
        *gp_recipes.METHODS,
        *tree_settings.METHODS,
        *selection_recipes.METHODS,
        *image_recipes.METHODS,
    ]
