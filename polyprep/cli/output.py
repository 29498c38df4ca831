"""Results on standard output."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import click

from polyprep.store.console import cell, is_numeric


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    if not (body := list(rows)):
        return
    table = Table(box=None, header_style="bold", pad_edge=False, show_header=any(header))
    for number, title in enumerate(header):
        table.add_column(
            Text(title), justify="right" if is_numeric(row[number] for row in body) else "left", overflow="fold"
        )
    for row in body:
        table.add_row(*(Text(cell(value)) for value in row))  # Text keeps users' brackets from being read as markup
    Console(width=None if sys.stdout.isatty() else 200, highlight=False).print(table)
    click.echo()
