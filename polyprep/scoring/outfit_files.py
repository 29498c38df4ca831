"""Outfits as tables, with a row for each item."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.dataset.ragged import RaggedArray, first_rows, integer_codes
from polyprep.scoring.items import Item
from polyprep.store.columns import is_missing, text_column
from polyprep.store.console import log
from polyprep.store.errors import PolyprepError
from polyprep.store.table_reader import read_table, texts

# The names that each column may have, in order of preference.
IMAGE_COLUMNS = ("image", "path", "photo", "file", "filename", "image_path", "image_file", "img")
TEXT_COLUMNS = ("text", "name", "title", "description")
ITEM_COLUMNS = ("product_id", *IMAGE_COLUMNS, *TEXT_COLUMNS)


class Batch(NamedTuple):
    """The rows of `outfits` are places in `items`, which has each distinct item once."""

    outfit_ids: list[str]
    items: list[Item]
    outfits: RaggedArray
    wanted: list[list[str]]  # for each outfit


def _first_values(table: pa.Table, columns: tuple[str, ...]) -> list[str | None]:
    values: list[str | None] = [None] * len(table)
    for column in columns:
        if column in table.column_names:
            cells = (None if is_missing(cell) else cell for cell in texts(table, column))
            values = [value or cell for value, cell in zip(values, cells, strict=True)]
    return values


def _distinct_items(path: Path, table: pa.Table) -> tuple[list[Item], np.ndarray]:
    """Each distinct item, and the item of each row. Paths are relative to the file, and a product needs no more."""
    cells = pa.table({name: text_column(table[name]) for name in ITEM_COLUMNS if name in table.column_names})
    item_of_row = integer_codes(pc.binary_join_element_wise(*cells.columns, "\0", null_handling="replace"))
    firsts = first_rows(item_of_row, item_of_row.max(initial=-1) + 1)
    cells = cells.take(firsts)
    items = []
    columns = (texts(cells, "product_id"), _first_values(cells, IMAGE_COLUMNS), _first_values(cells, TEXT_COLUMNS))
    for row, product_id, image, text in zip(firsts, *columns, strict=True):
        if not (product_id or image or text):
            raise PolyprepError(f"{path}: item {row + 1} has neither an image nor a text, nor a product_id")
        photo = path.parent / Path(image.replace("\\", "/")).expanduser() if image else None
        items.append(Item(product=product_id) if product_id else Item(photo, text))
    unread = [name for name in table.column_names if name not in (*ITEM_COLUMNS, "outfit_id", "wanted")]
    if unread and not all(item.product or (item.image and item.text) for item in items):  # one may hold what is lacking
        log.warning("%s: only image and text are read, and not %s", path, ", ".join(unread))
    return items, item_of_row


def read_outfit(path: Path) -> list[Item]:
    items, item_of_row = _distinct_items(path, read_table(path, any_of=ITEM_COLUMNS))
    return [items[number] for number in item_of_row]


def read_batch(path: Path) -> Batch:
    table = read_table(path, ["outfit_id"], any_of=ITEM_COLUMNS)
    ids = text_column(table["outfit_id"])
    if not len(ids):
        raise PolyprepError(f"{path}: has no rows")
    if ids.null_count:
        raise PolyprepError(f"{path}: data row {ids.is_null().index(True).as_py() + 1}: its outfit_id is empty")
    outfit_ids = pc.unique(ids).to_pylist()
    outfit_of_row = integer_codes(ids)

    wanted: list[list[str]] = [[] for _ in outfit_ids]
    if "wanted" in table.column_names:
        cells = text_column(table["wanted"])
        is_wanting = np.asarray(cells.is_valid())
        for outfit, word in zip(outfit_of_row[is_wanting].tolist(), cells.drop_null().to_pylist(), strict=True):
            if not is_missing(word) and word not in wanted[outfit]:
                wanted[outfit].append(word)
        # A row may hold no item, and only say what is wanted.
        item_cells = [text_column(table[name]).is_valid() for name in ITEM_COLUMNS if name in table.column_names]
        holds_item = np.any(item_cells, axis=0) | ~is_wanting
        table = table.filter(holds_item)
        outfit_of_row = outfit_of_row[holds_item]

    rows = RaggedArray.grouping(outfit_of_row, len(outfit_ids))
    if not rows.sizes.all():
        raise PolyprepError(f"{path}: outfit {outfit_ids[rows.sizes.argmin()]!r} has no item")
    items, item_of_row = _distinct_items(path, table)
    return Batch(outfit_ids, items, rows.mapped(item_of_row), wanted)
