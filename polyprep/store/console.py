"""Notes and progress bars. Both go to standard error; a bar shows only on a terminal."""

import logging
import sys
from collections.abc import Iterable

log = logging.getLogger("polyprep")


def progress[T](steps: Iterable[T], label: str | None, total: int) -> Iterable[T]:
    if label is None or total < 2 or not sys.stderr.isatty():
        return steps
    from rich.console import Console
    from rich.progress import track

    return track(steps, label, total=total, console=Console(stderr=True), transient=True)


def cell(value: object) -> str:
    """A value as a table shows it."""
    if value is None:
        return "n/a"
    if isinstance(value, float):
        return f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def is_numeric(column: Iterable[object]) -> bool:
    return any(isinstance(value, int | float) or str(value).endswith("%") for value in column)
