"""An outfit as a table, with a row for each item."""

from pathlib import Path

import pyarrow as pa

from polyprep.store.columns import is_missing
from polyprep.store.console import log
from polyprep.store.errors import PolyprepError
from polyprep.store.table_reader import read_table, texts

# The names that each column may have, in order of preference.
IMAGE_COLUMNS = ("image", "path", "photo", "file", "filename", "image_path", "image_file", "img")
TEXT_COLUMNS = ("text", "name", "title", "description")


def _first_values(table: pa.Table, columns: tuple[str, ...]) -> list[str | None]:
    rows = zip(*(texts(table, column) for column in columns), strict=True)
    return [next((cell for cell in row if not is_missing(cell)), None) for row in rows]


def read_outfit(path: Path) -> list[tuple[Path | None, str | None]]:
    """Each item's photo and text. Paths in the file are relative to it."""
    table = read_table(path, any_of=IMAGE_COLUMNS + TEXT_COLUMNS)
    items: list[tuple[Path | None, str | None]] = []
    for image, text in zip(_first_values(table, IMAGE_COLUMNS), _first_values(table, TEXT_COLUMNS), strict=True):
        if image is None and text is None:
            raise PolyprepError(f"{path}: item {len(items) + 1} has neither an image nor a text")
        items.append((path.parent / Path(image.replace("\\", "/")).expanduser() if image else None, text))
    unread = [name for name in table.column_names if name not in IMAGE_COLUMNS + TEXT_COLUMNS]
    if unread and any(None in item for item in items):  # one of them may hold what is lacking
        log.warning("%s: only image and text are read, and not %s", path, ", ".join(unread))
    return items
