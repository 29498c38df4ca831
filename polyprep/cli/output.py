"""Results on standard output."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import click


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, allow_nan=False))


def cell(value: Any) -> str:
    if value is None:
        return "n/a"
    if isinstance(value, float):
        return f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, header_style="bold", pad_edge=False)
    body = list(rows)
    for number, title in enumerate(header):
        is_text = all(isinstance(row[number], str) and not row[number].endswith("%") for row in body)
        table.add_column(Text(title), justify="left" if is_text else "right", overflow="fold")
    for row in body:
        table.add_row(*(Text(cell(value)) for value in row))  # Text keeps users' brackets from being read as markup
    Console(width=None if sys.stdout.isatty() else 200, highlight=False).print(table)
    click.echo()
