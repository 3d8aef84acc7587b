"""Prints the table of methods in docs/selection-methods.md."""

import json

import msgspec

from evofeatures._selection.recipes import RECIPES, Recipe
from evofeatures._selection.searches.base import SearchSettings


def method_table() -> str:
    header = "| Method | What it does | Credited to | Population x iterations | `method_params` |"
    return "\n".join([header, "|---" * 5 + "|", *map(_row, RECIPES.values())])


def _row(recipe: Recipe) -> str:
    settings = (
        f"`{name}={'None' if value is None else json.dumps(value)}`"
        for name, value in msgspec.structs.asdict(recipe.defaults).items()
        if name not in SearchSettings.__struct_fields__
    )
    budget = "" if recipe.population == 1 else f"{recipe.population or 'D/20'} x {recipe.max_iter}"
    summary = recipe.summary + ("" if "regression" in recipe.tasks else " (classes only)")
    return (
        f"| `{recipe.name}` | {summary} | {recipe.reference} | {budget} | {', '.join(settings)} |"
    )


if __name__ == "__main__":
    print(method_table())
