"""The reference is up to date, and describes every public argument, attribute and option."""

import dataclasses
import inspect
import re

import pytest
import typer

from docs.site.generated import (
    FOLDER,
    MARKER,
    is_property,
    own_members,
    public_objects,
    reference_pages,
)
from evofeatures import load
from evofeatures._cli.main import app
from tests.storage.released import MODELS

INTRODUCTION = (FOLDER / "python.md").read_text(encoding="utf-8").split(MARKER)[0]
SHARED = set(re.findall(r"`(\w+)`(?=[^|]* \| )", INTRODUCTION))
OBJECTS = {path: thing for group in public_objects().values() for path, thing in group.items()}


def described(thing):
    """The names that head an entry of its docstring, or stand there in backticks."""
    text = inspect.getdoc(thing) or ""
    heads = " ".join(re.findall(r"^\w[\w,\s]*? : ", text, re.MULTILINE))
    return {*re.findall(r"\w+", heads), *re.findall(r"`(\w+)`", text)}


def gaps(name, thing):
    if not inspect.getdoc(thing):
        return [name]
    if dataclasses.is_dataclass(thing):
        wanted = [field.name for field in dataclasses.fields(thing) if field.name[0] != "_"]
    elif is_property(thing) or (inspect.isclass(thing) and issubclass(thing, Warning)):
        wanted = []
    else:
        wanted = inspect.signature(thing).parameters
    return [f"{name}({each})" for each in set(wanted) - described(thing) - SHARED - {"self"}]


@pytest.mark.parametrize("path", OBJECTS)
def test_every_argument_is_described(path):
    thing = OBJECTS[path]
    members = {path: thing} | (own_members(thing) if inspect.isclass(thing) else {})
    assert [gap for name, member in members.items() for gap in gaps(name, member)] == []


def test_every_fitted_attribute_is_described():
    for model in map(load, MODELS):
        fitted = {name for name in vars(model) if re.fullmatch(r"[a-z]\w*_", name)}
        assert fitted - described(type(model)) == set(), type(model)


def test_every_option_has_help():
    for name, command in typer.main.get_command(app).commands.items():
        assert command.help
        assert [each.name for each in command.params if not each.help] == [], name


def test_the_committed_pages_are_up_to_date():
    for page, text in reference_pages().items():
        assert page.read_text(encoding="utf-8") == text, "Run python docs/refresh.py reference"


def test_each_command_shows_all_its_options():
    sections = reference_pages()[FOLDER / "commands.md"].split("\n## ")[1:]
    commands = typer.main.get_command(app).commands.values()
    for section, command in zip(sections, commands, strict=True):
        options = {each.opts[0] for each in command.params if each.opts[0].startswith("--")}
        assert options <= set(re.findall(r"`(--[\w-]+)", section)), command.name
