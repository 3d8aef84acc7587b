"""The one rule for when two texts are the same label: `Yes` and `yes` are, `Aa` and `aa` not."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

# Letters in pairs, whose case tells alleles apart: Aa, A/a, AaBb. Ratings such as Aaa match too.
_GENOTYPE = re.compile(r"(?:([a-z])(?:[/|]?\1)++[ ,;]?)+", re.IGNORECASE)
_PREFIXED_UNIT = re.compile(r"(?:^|[\d ])[mp][A-Z][a-z]?$")  # mW is not MW.


def fold(label: str, ignores_case: bool = True) -> str:
    """A label's normal form, which all its spellings share: Unicode's canonical caseless match."""
    decomposed = unicodedata.normalize("NFD", label)
    return unicodedata.normalize("NFD", decomposed.casefold()) if ignores_case else decomposed


def case_matters(labels: Collection[str]) -> bool:
    """Whether some labels that differ only in case are clearly distinct, such as Aa and aa."""
    spellings = defaultdict(set)
    for label in labels:
        spellings[fold(label)].add(fold(label, ignores_case=False))
    for folded, own in spellings.items():
        irregular = [x for x in own if x not in (x.lower(), x.upper(), x.title(), x.capitalize())]
        if len(own) > 1 and (
            _GENOTYPE.fullmatch(folded)
            or len(irregular) > 1  # Generated keys, such as aB3x and Ab3X.
            or any(map(_PREFIXED_UNIT.search, irregular))
            or len(spellings) == len(folded) == 1  # Nothing but A and a.
        ):
            return True
    return False


def usual_spellings(counts: Mapping[str, int], ignores_case: bool | None = None) -> dict[str, str]:
    """Maps each text to the commonest spelling of its label. `counts` has the rows of each text.

    By default case is ignored unless it matters.
    """
    if ignores_case is None:
        ignores_case = not case_matters(counts)
    return respellings(counts, sorted(counts, key=lambda x: (-counts[x], x)), ignores_case)


def respellings(texts: Iterable[str], labels: Iterable[str], ignores_case: bool) -> dict[str, str]:
    """Maps each text to the first of `labels` that it spells, or else to itself."""
    known: dict[str, str] = {}
    for label in labels:
        known.setdefault(fold(label, ignores_case), label)
    return {text: known.get(fold(text, ignores_case), text) for text in texts}
