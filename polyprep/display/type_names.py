"""The names of display types, however they are typed."""

import unicodedata
from collections.abc import Iterable

from polyprep.display.settings import TYPES

INITIALS = {name[0]: name for name in TYPES}


def plain_label(text: str) -> str:
    """One spelling for all the ways in which a label is typed."""
    return unicodedata.normalize("NFKC", text).lower().strip(" .")


def type_name(text: str) -> str:
    label = plain_label(text)
    return INITIALS.get(label, label)


def in_type_order(names: Iterable[str]) -> list[str]:
    """The usual types first, and then any others by name."""
    distinct = set(names)
    return [name for name in TYPES if name in distinct] + sorted(distinct.difference(TYPES))
