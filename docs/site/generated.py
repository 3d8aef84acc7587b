"""Makes the pages of docs/reference from the docstrings, the commands' help and the recipes.

`python docs/refresh.py reference` writes them. The text above each page's marker is kept.
"""

import functools
import inspect
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

import evofeatures
from docs.site.method_tables import with_tables
from evofeatures import bench, extend, plots
from evofeatures._cli.main import app
from evofeatures._effects.scorecard import Scorecard
from evofeatures._estimators.law import Law
from evofeatures._evaluation.assessment import Assessment
from evofeatures._evaluation.cohort import CohortScore

FOLDER = Path(__file__).resolve().parents[1] / "reference"
MARKER = "<!-- Generated from here on by `python docs/refresh.py reference`. -->"
RESULTS = (Assessment, CohortScore, Law, Scorecard)
_PROPERTIES = (property, functools.cached_property)
_SECTION = re.compile(r"(\w[\w ]*)\n-{3,}\n(.*)", re.DOTALL)
_ENTRY = re.compile(r"^(\w[\w,\s]*?) : (.*(?:\n +.*)*)", re.MULTILINE)


def reference_pages() -> dict[Path, str]:
    """Each page's path, and the text that it should have."""
    pages = {FOLDER / "python.md": _python(), FOLDER / "commands.md": _commands()}
    methods = FOLDER / "methods.md"
    return {methods: with_tables(methods.read_text(encoding="utf-8"))} | {
        path: path.read_text(encoding="utf-8").split(MARKER)[0]
        + "\n\n".join([MARKER, *filter(None, blocks)])
        + "\n"
        for path, blocks in pages.items()
    }


def public_objects() -> dict[str, dict[str, Any]]:
    """Under each heading, the objects by the names that a user writes."""
    top = {name: getattr(evofeatures, name) for name in evofeatures.__all__}
    # The regressor comes first, because the other estimators refer to it.
    estimators = {"EvolutionaryRegressor": top["EvolutionaryRegressor"]} | {
        name: each for name, each in top.items() if hasattr(each, "fit")
    }
    modules = {"bench": bench, "extend": extend, "plots": plots}
    return {
        "Estimators": estimators,
        "Functions and warnings": {name: top[name] for name in top if name not in estimators},
        "Results": {each.__name__: each for each in RESULTS},
    } | {
        module.__name__: {f"{prefix}.{name}": getattr(module, name) for name in module.__all__}
        for prefix, module in modules.items()
    }


def own_members(kind: type) -> dict[str, Any]:
    """The public methods and properties that are ours, and not inherited from scikit-learn."""
    ours = (base for base in kind.__mro__ if base.__module__.startswith("evofeatures"))
    names = {name for base in ours for name in vars(base) if not name.startswith(("_", "set_"))}
    members = {name: getattr(kind, name) for name in sorted(names)}
    return {n: each for n, each in members.items() if callable(each) or is_property(each)}


def is_property(member: Any) -> bool:
    return isinstance(member, _PROPERTIES)


def _python() -> Iterator[str]:
    groups = public_objects()
    yield "\n".join(
        _bullet(f"{heading}: {', '.join(map(_link, objects))}")
        for heading, objects in groups.items()
    )
    homes: dict[str, str] = {}
    for heading, objects in groups.items():
        yield f"## {heading}"
        for name, thing in objects.items():
            yield f"### {name}"
            if inspect.isfunction(thing) or heading == "Estimators":
                yield f"```text\n{_wrap(name + _signature(thing), '    ')}\n```"
            yield from _docstring(thing)
            if inspect.isclass(thing) and (members := own_members(thing)):
                items = {each: _member(each, member) for each, member in members.items()}
                is_new = [item for item in items.values() if homes.setdefault(item, name) == name]
                yield from ("**Methods and properties**", "\n".join(is_new))
                yield _described_elsewhere(items, homes, name)


def _member(name: str, member: Any) -> str:
    first, *rest = _docstring(member)
    label = name if is_property(member) else name + _signature(member)
    return "\n\n".join([_bullet(f"`{label}`: {first}"), *(textwrap.indent(p, "  ") for p in rest)])


def _signature(function: Any) -> str:
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    return str(inspect.Signature(parameters)).replace("'", '"')


def _docstring(thing: Any) -> Iterator[str]:
    """Its paragraphs as Markdown. A section of `name, name : meaning` becomes a list."""
    for paragraph in (inspect.getdoc(thing) or "").split("\n\n"):
        if section := _SECTION.match(paragraph):
            yield f"**{section[1]}**"
            paragraph = section[2]
        if _ENTRY.match(paragraph):
            yield "\n".join(
                _bullet(re.sub(r"\w+", r"`\g<0>`", names) + f": {_escaped(meaning)}")
                for names, meaning in _ENTRY.findall(paragraph)
            )
        elif paragraph.startswith((" ", ">>>")):
            yield f"```text\n{textwrap.dedent(paragraph)}\n```"
        else:
            yield _escaped(paragraph)


def _commands() -> Iterator[str]:
    commands = typer.main.get_command(app).commands
    rows = {
        name: {each.opts[0]: _option_row(each) for each in command.params}
        for name, command in commands.items()
    }
    # An option that several commands share is described once, under `fit` if that has it.
    homes = dict.fromkeys(rows["fit"].values(), "fit")
    yield _wrap(", ".join(map(_link, commands)))
    for name, command in commands.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        usage = " ".join(["evofeatures", name, *map(_placeholder, arguments), "[OPTIONS]"])
        yield from (f"## {name}", f"```text\n{usage}\n```", _wrap(_escaped(command.help)))
        own = [rows[name].pop(each.opts[0]) for each in arguments]
        own += [row for row in rows[name].values() if homes.setdefault(row, name) == name]
        yield "\n".join(["| Argument or option | Meaning |", "|---|---|", *own]) if own else ""
        yield _described_elsewhere(rows[name], homes, name)


def _placeholder(argument: Any) -> str:
    return argument.metavar or argument.name.upper() + "..." * (argument.nargs == -1)


def _option_row(option: Any) -> str:
    meaning = _escaped(option.help)
    if option.param_type_name == "argument":
        return f"| `{_placeholder(option)}` | {meaning} |"
    spelling = ", ".join([*option.opts, *option.secondary_opts])
    if not option.is_flag:
        spelling += f" {_placeholder(option)}"
        if option.required:
            meaning += " Required."
        elif option.default not in (None, (), []):
            meaning += f" Default: `{option.default}`."
    return f"| `{spelling}` | {meaning} |"


def _described_elsewhere(items: dict[str, str], homes: dict[str, str], here: str) -> str:
    """Links to the sections that describe these items. `homes` has the section of each text."""
    names = defaultdict(list)
    for name, text in items.items():
        if homes[text] != here:
            names[homes[text]].append(f"`{name}`")
    return "\n\n".join(_wrap(f"As for {_link(home)}: {', '.join(names[home])}.") for home in names)


def _link(heading: str) -> str:
    return f"[`{heading}`](#{heading.lower().replace('.', '')})"


def _escaped(text: str) -> str:
    """Outside backticks, a character that Markdown would take for markup stands for itself."""
    return re.sub(r"(`[^`]*`)|[*<|\[]", lambda found: found[1] or f"\\{found[0]}", text)


def _bullet(text: str) -> str:
    return _wrap(f"- {text}", "  ")


def _wrap(text: str, indent: str = "") -> str:
    # A sign or a number at the start of a line could begin a list, so it stays with the last word.
    words = re.sub(r" (?=([-+*>#]|\d+[.)]) )", "\0", " ".join(text.split()))
    options = {"subsequent_indent": indent, "break_long_words": False, "break_on_hyphens": False}
    return textwrap.fill(words, 100, **options).replace("\0", " ")
