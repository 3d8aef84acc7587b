"""Matches column names as people do: spacing, letter case and Unicode form do not matter."""

import difflib
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence


def loose(name: str) -> str:
    """A name's normal form, without case, spaces or underscores."""
    # A leading apostrophe marks text for a spreadsheet, and NumPy starts its header with #.
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(folded.replace("_", " ").split()).lstrip("'#")


def label_key(label: str) -> str:
    """A key that labels share if they differ only in case, spacing or a final full stop."""
    return loose(label).rstrip(".") or label


def match_names(wanted: Iterable[str], available: Sequence[str]) -> dict[str, str]:
    """Each wanted name's exact match or else its only loose one. Names with neither are absent."""
    exact, names = set(available), list(wanted)
    matches = {name: name for name in names if name in exact}
    if len(matches) < len(names):
        offered, asked = defaultdict(list), defaultdict(list)
        for name in exact - matches.keys():
            offered[loose(name)].append(name)
        for name in set(names) - exact:
            asked[loose(name)].append(name)
        for key, claims in asked.items():
            if len(claims) == len(offered[key]) == 1:
                matches[claims[0]] = offered[key][0]
    return matches


def find_column(name: str, available: Iterable[str], where: str = "The table") -> str:
    """The column that `name` matches. Raises with the nearest name as a hint."""
    columns = list(available)
    if match := match_names([name], columns):
        return match[name]
    with_unit = [own for own in columns if loose(own).startswith(f"{loose(name)}[")]
    if len(with_unit) == 1:  # `rate` for `rate [1/s]`.
        return with_unit[0]
    nearest = difflib.get_close_matches(name, columns[:5000], n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"It has {listed(columns)}."
    raise ValueError(f"{where} has no column {name!r}. {hint}")


def find_columns(
    flags: Iterable[str] | None, available: Iterable[str], where: str = "The table"
) -> list[str]:
    """The columns that repeated flags name; each flag is one name or several joined by commas."""
    columns = list(available)
    whole = match_names(flags or (), columns)
    names = (
        part for flag in flags or () for part in ([flag] if flag in whole else flag.split(","))
    )
    return [find_column(name, columns, where) for name in names]


def unique_names(names: Iterable[str]) -> list[str]:
    """Number repeated names, as when several probes measure one gene, and warn."""
    seen, result = Counter[str](), []
    for name in names:
        while (count := seen[name] + 1) > 1:
            seen[name], name = count, f"{name} ({count})"
        seen[name] = 1
        result.append(name)
    if repeated := [name for name, count in seen.items() if count > 1]:
        message = f"Repeated feature names got (2), (3)... in file order: {listed(repeated, 5)}."
        warnings.warn(message, stacklevel=2)
    return result


def listed(names: Sequence[str], most: int = 12) -> str:
    """The first few names, quoted, for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(name[:60]) for name in names[:most]) + more
