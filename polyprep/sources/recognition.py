"""Telling Polyvore's label files by their content, and their split and variant by their path."""

import re
from typing import Literal

from polyprep.dataset.splits import SPLIT_WORDS
from polyprep.store.members import MAX_LABEL_BYTES, Member

HEAD_BYTES = 1 << 14
Kind = Literal[
    "Maryland outfits", "Polyvore Outfits outfits", "item metadata", "outfit titles", "questions", "compatibility",
    "category names", "category table",
]  # fmt: skip

_BY_ID = r'\{\s*"\d+"\s*:\s*\{'
_USE_NAME = r"\d+_\d+"
# How each kind of file begins. The first that fits counts.
_BEGINNINGS: dict[Kind, str] = {
    "Maryland outfits": r'\[\s*\{(?=.*"items")(?=.*"categoryid")',
    "Polyvore Outfits outfits": r'\[\s*\{(?=.*"items")(?=.*"set_id")(?=.*"item_id")(?=.*"index")',
    "questions": rf'\[\s*\{{(?=.*"answers")(?=.*"question"\s*:\s*\[\s*"{_USE_NAME}")',
    "item metadata": rf'{_BY_ID}(?=.*"category_id")',
    "outfit titles": rf'{_BY_ID}(?=.*"url_name")',
    "compatibility": rf"[01]([ \t,;]+{_USE_NAME}){{2}}",
    "category names": r"(\d{1,5}[ \t|]+[A-Za-z][^\n,;]*\n\s*){3}",
    "category table": r"(\d{1,5},[^\n,]*,(tops|bottoms|all-body|outerwear|shoes|bags|accessories)\s*){3}",
}


def kind_of_content(member: Member) -> Kind | None:
    if not member.basename.endswith((".json", ".txt", ".csv")) or member.size > MAX_LABEL_BYTES:
        return None
    try:
        head = member.read(HEAD_BYTES).decode("utf-8-sig", errors="ignore").lstrip()
    except PermissionError:  # it may be anybody's
        return None
    return next((kind for kind, beginning in _BEGINNINGS.items() if re.match(beginning, head, re.DOTALL)), None)


def split_in_path(member: Member) -> str | None:
    """The one split that the file's name tells or, failing that, its folder's."""
    for part in reversed(member.name.lower().split("/")[-2:]):
        splits = {SPLIT_WORDS[word] for word in re.findall("[a-z]+", part) if word in SPLIT_WORDS}
        if splits:
            return splits.pop() if len(splits) == 1 else None
    return None


def variant_in_path(name: str) -> str | None:
    """The last that the path names."""
    prefixes = re.findall(r"(non[-_ ]?)?disjoint", name.lower())
    return None if not prefixes else "nondisjoint" if prefixes[-1] else "disjoint"
