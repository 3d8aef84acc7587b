"""Reads the units of the columns through Pint, and spells those of the constants."""

import functools
import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from evofeatures._core.extras import import_extra
from evofeatures._core.settings import unknown_name
from evofeatures._laws.forms.algebra import shift_of
from evofeatures._laws.forms.dimensions import Dimensions

_IN_HEADER = re.compile(r"\s*\[([^\[\]]*)\]\s*$")
_SI = {
    "[mass]": "kg",
    "[length]": "m",
    "[time]": "s",
    "[current]": "A",
    "[temperature]": "K",
    "[substance]": "mol",
    "[luminosity]": "cd",
}
_ORIGINS = {"degree_Celsius": (273.15, "kelvin"), "degree_Fahrenheit": (459.67, "degree_Rankine")}
_UNKNOWN = "[target]"  # Stands for the target's unit, if it was not given.
# Pint knows these, but a header seldom means a picohenry, or a year times a dalton.
_MISLEADING = {"a", "u", "au", "AU", "C", "F", "pH", "pK", "pKa", "ppt", "Nm", "dB", "cps", "mil"}
_DEGREES = re.compile(r"(?:°|\bdeg(?:rees?)?|\bo)\s*([CF])\b")
_EXPONENT = re.compile(r"(?<=[^\W\d_])(-?\d+)\b")
_DENOMINATOR = re.compile(r"/([^/*()]*(?:\*\*[^/*()]*)*)(?=/|$)")
Powers = dict[str, float]


def header_unit(name: str) -> str | None:
    """`kg` for `mass [kg]`. An index such as `x[0]` is no unit."""
    found = _IN_HEADER.search(name)
    return found[1] if found and (found[1] == "1" or not found[1].isdigit()) else None


def without_unit(name: str) -> str:
    return name if header_unit(name) is None else _IN_HEADER.sub("", name) or name


def column_spellings(names: Sequence[str]) -> dict[str, int]:
    """Each column's position, under its name with and without its unit."""
    places = list(enumerate(names))
    return {without_unit(name): j for j, name in places} | {name: j for j, name in places}


def column_units(names: Sequence[str], given: Mapping[str, str]) -> dict[str, str]:
    """Each column's unit, from its header unless `given` has one under either of its spellings."""
    units = {name: unit for name in names if (unit := header_unit(name)) is not None}
    known = column_spellings(names)
    for name, unit in given.items():
        if name not in known:
            raise unknown_name("column in units", name, names)
        units[names[known[name]]] = unit
    return units


class Units:
    """The units of the columns and the target. A column without a unit is a pure number.

    A unit that cannot be read is a dimension of its own. It is an error only if it is among the
    `stated` ones, which the user gave to be checked.
    """

    def __init__(
        self,
        columns: Mapping[str, str | None],
        target_name: str,
        target: str | None,
        stated: Collection[str] = (),
    ) -> None:
        self._texts, self._target_text, self._target_name = dict(columns), target, target_name
        texts = {name: text or "" for name, text in columns.items()}
        parsed = [_parse(name, text, text in stated) for name, text in texts.items()]
        if target is None:
            parsed.append({_UNKNOWN: 1.0})
        else:
            parsed.append(_parse(target_name, target, target in stated))
        # What each column needs added to be an absolute temperature.
        self.origins = [
            next((origin for name, (origin, _) in _ORIGINS.items() if own == {name: 1.0}), 0.0)
            for own in parsed[:-1]
        ]
        absolutes = {
            shift_of(j, origin): {absolute: 1.0}
            for j, own in enumerate(parsed[:-1])
            for name, (origin, absolute) in _ORIGINS.items()
            if own == {name: 1.0}
        }
        used = (name for own in (*parsed, *absolutes.values()) for name in own)
        self._names = list(dict.fromkeys(used)) or [_UNKNOWN]
        in_bases = list(map(_bases, self._names))
        self._base_names = list(dict.fromkeys([*_SI, *(base for own in in_bases for base in own)]))
        self._to_bases = _table(in_bases, self._base_names)

        def dimensions(conversion: np.ndarray) -> Dimensions:
            table = _table([*parsed, *absolutes.values()], self._names) @ conversion
            shifted = dict(zip(absolutes, table[len(parsed) :], strict=True))
            return Dimensions(table[: len(columns)], table[len(columns)], shifted)

        self._named, self.dimensions = map(dimensions, (np.eye(len(self._names)), self._to_bases))
        self._unread = [name[1:-1] for name in self._names if _is_label(name) and name != _UNKNOWN]
        self.remarks: list[str] = []
        if unitless := [name for name, text in columns.items() if text is None]:
            self.remarks.append(
                f"Taken as pure numbers, for want of a unit: {', '.join(unitless)}."
            )
        if self._unread:
            cause = "Not known as units" if find_spec("pint") else "Units need Pint. Not read"
            self.remarks.append(f"{cause}, and only carried along: {', '.join(self._unread)}.")

    def of_product(self, powers: np.ndarray, absolute: Collection[int] = ()) -> str:
        """The unit of these powers of the columns and the target.

        The `absolute` columns are temperatures to which their origin has been added.
        """
        named = np.vstack([self._named.columns, self._named.target])
        for j in absolute:
            named[j] = self._named.absolutes[shift_of(j, self.origins[j])]
        return self._spelt(powers @ named)

    def mismatch(self) -> str | None:
        """A sentence, if no product of powers of the columns has the target's dimension."""
        columns, target = self.dimensions.columns, self.dimensions.target
        is_made = np.allclose(target @ np.linalg.pinv(columns) @ columns, target)
        if is_made or self._unread or self._target_text is None:
            return None
        listed = ", ".join(
            f"{without_unit(name)} in {text or 1}" for name, text in self._texts.items()
        )
        return (
            f"The columns' units ({listed}) cannot make the target's unit {self._target_text!r}, "
            "so a constant must carry the rest. If the law has no such constant, check the units."
        )

    def _symbol(self, name: str) -> str:
        if name == _UNKNOWN:
            return f"[{self._target_name}]"
        if _is_label(name):
            return name[1:-1] if re.fullmatch(r"[\w.%]+", name[1:-1]) else f"({name[1:-1]})"
        registry, texts = _registry(), filter(None, (*self._texts.values(), self._target_text))
        words = re.findall("[A-Za-z]+", " ".join(texts))
        own = (word for word in words if (name, "") in _readings(word))
        return min([*own, registry.get_symbol(name)], key=len)

    def _spelt(self, powers: np.ndarray) -> str:
        """Writes a unit in the user's symbols, or in SI base units if equal and shorter."""
        powers = np.round(powers, 9)
        pairs = [(name, p) for name, p in zip(self._names, powers.tolist(), strict=True) if p]
        spellings = [[(self._symbol(name), p) for name, p in pairs]]
        if abs(sum(p * math.log(_size(name)) for name, p in pairs)) < 1e-7:
            bases = zip(
                self._base_names, np.round(powers @ self._to_bases, 6).tolist(), strict=True
            )
            spellings.append([(_SI.get(name) or self._symbol(name), p) for name, p in bases if p])
        symbols = min(spellings, key=len)
        above = "*".join(_raised(symbol, p) for symbol, p in symbols if p > 0)
        below = "".join(f"/{_raised(symbol, -p)}" for symbol, p in symbols if p < 0)
        return (above or "1") + below if symbols else ""


@functools.cache
def _registry() -> Any:
    return import_extra("pint", "units", "Reading units").UnitRegistry()


def _parse(column: str, text: str, is_stated: bool) -> Powers:
    """A unit as powers of Pint's units. An unreadable one becomes a label in square brackets."""
    label = {f"[{text.strip()}]": 1.0}
    if text.strip() in ("", "-", "1"):
        return {}
    spelt = _as_pint_writes(text)
    if not is_stated and (not find_spec("pint") or _MISLEADING & {*re.findall(r"\w+", spelt)}):
        return label
    registry = _registry()
    try:
        unit = registry.parse_units(spelt, as_delta=False)
    except Exception:  # Pint's parser lets the errors of Python's tokenizer and arithmetic through.
        if not is_stated:
            return label
        raise ValueError(
            f"Unknown unit {text!r} for {column!r}. Write it as Pint does, such as kg, m/s**2, "
            "mol/L or degC, or 1 for a pure number."
        ) from None
    return {name: float(power) for name, power in registry.Quantity(1.0, unit).unit_items()}


def _as_pint_writes(text: str) -> str:
    """`m**2` for `m2`, `cm**-1` for `cm-1`, `degC` for `deg C`, and `J/(mol K)` for `J/mol K`."""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    text = re.sub(r"[·⋅]|(?<=\w)\.(?=[^\W\d])", " ", _DEGREES.sub(r"deg\1", text))
    return _DENOMINATOR.sub(r"/(\1)", _EXPONENT.sub(r"**\1", text))


def _readings(word: str) -> list[tuple[str, str]]:
    """The names of the units that a word can stand for, each with its suffix."""
    return [(prefix + name, suffix) for prefix, name, suffix in _registry().parse_unit_name(word)]


def _is_label(name: str) -> bool:
    return name.startswith("[")


def _table(rows: Sequence[Powers], names: Sequence[str]) -> np.ndarray:
    return np.array([[row.get(name, 0.0) for name in names] for row in rows])


def _bases(name: str) -> Powers:
    return {name: 1.0} if _is_label(name) else dict(_registry().get_dimensionality(name))


def _size(name: str) -> float:
    """The size of a unit in SI base units."""
    return 1.0 if _is_label(name) else _registry().get_base_units(name, check_nonmult=False)[0]


def _raised(symbol: str, power: float) -> str:
    return symbol if power == 1 else f"{symbol}**{power:.4g}"
