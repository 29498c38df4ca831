"""The errors that users see, each a single line."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from pydantic import ValidationError


class PolyprepError(Exception):
    """Bad data or a failed check. The message names the file, the cause and, where there is one, the remedy."""


class SettingsError(PolyprepError, ValueError):
    """A setting that is unknown, out of range or at odds with another."""


class MissingColumn(PolyprepError):
    """A table lacks a column that is needed."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """The closest known name, or all of them."""
    names = sorted(known)
    close = get_close_matches(word.lower(), names, n=1)
    return f"did you mean {close[0]!r}?" if close else f"choose from: {', '.join(names) or '(none)'}"


def nearest(word: str, known: Iterable[str], least_likeness: float = 0.5) -> str:
    """A remark that names the closest of any number of names, or nothing. Spreadsheets drop an id's leading zeros."""
    by_bare_form = {name.casefold().lstrip("0"): name for name in known}
    close = get_close_matches(word.casefold().lstrip("0"), by_bare_form, n=1, cutoff=least_likeness)
    return f"; did you mean {by_bare_form[close[0]]!r}?" if close else ""


def some_of(names: Sequence[object], shown: int = 5) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(map(str, names[:shown])) + more


def first_problem(error: ValidationError, skip: int = 0) -> str:
    """The first of pydantic's complaints, less the first `skip` parts of its location."""
    problem = error.errors()[0]
    field = ".".join(map(str, problem["loc"][skip:]))
    if problem["type"] == "missing":
        return f"{field} is missing"
    message = problem["msg"].removeprefix("Value error, ")
    message = message[0].lower() + message[1:]
    got = f" (got {problem['input']!r:.60})" if problem["loc"] and not isinstance(problem["input"], dict) else ""
    return f"{field}: {message}{got}" if field else message + got
