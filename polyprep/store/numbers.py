"""Numbers as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Iterable

# Arrow reads these at once, with no doubt about the decimal mark.
PLAIN_NUMBER = r"^-?(\d+|0\.\d+|\d+\.(\d\d?|\d{4,}))$"
_AMBIGUOUS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")  # a thousand and more, or three decimals
_WHOLE_NUMBER = re.compile(r"(\d+|[1-9]\d{0,2}(?:[,.\s]\d{3})+)(?:[.,]00?)?")
_WITH_EXPONENT = re.compile(r"\d+([.,]\d+)?[eE]\+?\d\d?")  # as a spreadsheet shows a large number
_YES = {"true", "yes", "y", "t", "x"}
_NO = {"false", "no", "n", "f"}


def _without_symbols(text: str) -> str:
    normal = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    return re.sub(r"[\s'$€£¥]", "", normal)


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The mark that a column's own values prove."""
    for text in map(_without_symbols, texts):
        marks = re.findall("[.,]", text)
        is_repeated = len(marks) > 1 and len(set(marks)) == 1
        if is_repeated:  # so it groups thousands
            return "," if marks[0] == "." else "."
        if marks and not _AMBIGUOUS.fullmatch(text):
            return str(marks[-1])
    return None


def parse_number(text: str, mark: str | None) -> float:
    """NaN for an empty text. A ValueError says what is wrong, to follow the text in a message."""
    bare = _without_symbols(text)
    if mark is None and _AMBIGUOUS.fullmatch(bare):
        raise ValueError("could hold a decimal mark or a thousands separator; write it plainly, or give --decimal")
    unlike_the_others = ValueError("is not a number written like the column's others")
    grouping = "." if mark == "," else ","
    if grouping in bare and not re.fullmatch(rf"-?\d{{1,3}}(\{grouping}\d{{3}})+([.,]\d*)?", bare):
        raise unlike_the_others
    try:
        return float(bare.replace(grouping, "").replace(",", ".") or "nan")
    except ValueError:
        raise unlike_the_others from None


def parse_count(text: str) -> float:
    """A whole number from 0. Yes is 1, and no is 0."""
    if text.lower() in _YES | _NO:
        return float(text.lower() in _YES)
    if match := _WHOLE_NUMBER.fullmatch(text):
        return float(re.sub(r"\D", "", match[1]))
    if _WITH_EXPONENT.fullmatch(text) and (number := float(text.replace(",", "."))).is_integer():
        return number
    raise ValueError("is neither yes, no nor a count")
