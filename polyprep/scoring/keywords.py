"""The style keywords that a user asks for."""

from collections.abc import Sequence

from polyprep.scoring.settings import StyleChoice
from polyprep.store.errors import SettingsError
from polyprep.training.style_words import KEYWORDS

MAX_KEYWORDS = 1000
MAX_KEYWORD_LENGTH = 200


def tidy_keywords(texts: Sequence[str]) -> list[str]:
    """Split at commas, in lower case, and each once."""
    parts = (" ".join(part.lower().split()) for text in texts for part in text.split(","))
    keywords = list(dict.fromkeys(filter(None, parts)))
    if any(len(keyword) > MAX_KEYWORD_LENGTH for keyword in keywords):
        raise SettingsError(f"a style keyword is longer than the limit of {MAX_KEYWORD_LENGTH} characters")
    return keywords


def keyword_list(choice: StyleChoice) -> list[str]:
    """The keywords that share the minimum and maximum: the list, and any others asked for."""
    asked = tidy_keywords([*choice.keywords, *choice.style])
    if len(asked) > MAX_KEYWORDS:
        raise SettingsError(f"{len(asked):,} style keywords are more than the limit of {MAX_KEYWORDS:,}")
    keywords = asked if choice.keywords else list(dict.fromkeys([*KEYWORDS, *asked]))
    if len(keywords) < 2 and choice.method != "multi":
        raise SettingsError(f"the {choice.method} method compares keywords, so it needs two or more")
    return keywords
