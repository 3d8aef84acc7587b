"""Makes the two tables of docs/reference/methods.md from the recipes."""

import json
import re

import msgspec

from evofeatures import list_methods
from evofeatures._selection.recipes import RECIPES, SelectionMethod
from evofeatures._selection.searches.base import SearchSettings


def every_method() -> str:
    rows = (
        (f"`{m.estimator}`", f"`{m.name}`", _tasks(m.tasks), m.summary, m.reference)
        for m in sorted(list_methods(), key=lambda method: method.estimator)
    )
    return _table([("Estimator", "`method`", "Target", "What it does", "Credited to"), *rows])


def selector_settings() -> str:
    header = ("Method", "Population x iterations", "`method_params`")
    return _table([header, *map(_settings_row, RECIPES.values())])


def with_tables(page: str) -> str:
    """The page with the table under each of its markers made anew."""
    tables = iter([every_method(), selector_settings()])
    return re.sub(r"(?<=<!-- generated -->\n)(\|.*\n)*", lambda _: next(tables), page)


def _tasks(tasks: tuple[str, ...]) -> str:
    words = {"regression": "numbers", "classification": "classes", "survival": "survival"}
    return ", ".join(word for task, word in words.items() if task in tasks)


def _settings_row(recipe: SelectionMethod) -> tuple[str, ...]:
    settings = (
        f"`{name}={json.dumps(value) if isinstance(value, str) else value}`"
        for name, value in msgspec.structs.asdict(recipe.defaults).items()
        if name not in SearchSettings.__struct_fields__
    )
    budget = "" if recipe.population == 1 else f"{recipe.population or 'D/20'} x {recipe.max_iter}"
    return f"`{recipe.name}`", budget, ", ".join(settings)


def _table(rows: list[tuple[str, ...]]) -> str:
    header, *body = (f"| {' | '.join(row)} |\n" for row in rows)
    return "".join([header, "|---" * len(rows[0]) + "|\n", *body])
