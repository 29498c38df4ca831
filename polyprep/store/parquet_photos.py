"""Photos inside Parquet files, as the Hugging Face Hub holds them."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from polyprep.store.errors import PolyprepError
from polyprep.store.members import IMAGE_SUFFIXES, Member
from polyprep.store.spool import Entry

ID_COLUMNS = ("item_id", "product_id", "id")  # in order of preference, and in any letter case
PHOTO_COLUMNS = ("image", "photo", "img", "image_bytes")
ROWS_AT_ONCE = 16


@contextmanager
def open_parquet(member: Member, shown_as: Path) -> Iterator[pq.ParquetFile]:
    """It is read page by page, since one row group may hold gigabytes."""
    try:
        with member.open() as file:
            yield pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None):
            raise
        cause = " ".join(str(error).split())
        raise PolyprepError(
            f"{shown_as}: not a whole Parquet file ({cause:.150}); fetch it again, or move it away"
        ) from None


def holds_bytes(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return "bytes" in kind.names
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def photo_column(schema: pa.Schema) -> str | None:
    return next((f.name for f in schema if f.name.lower() in PHOTO_COLUMNS and holds_bytes(f.type)), None)


def photo_entries(member: Member, shown_as: Path) -> Iterator[Entry]:
    """Each photo as `<the Parquet file>/<id>.<suffix>`. Failing an id, its own file name or row number serves."""
    with open_parquet(member, shown_as) as parquet:
        photos = photo_column(parquet.schema_arrow)
        by_lower_name = {name.lower(): name for name in parquet.schema_arrow.names}
        ids = [by_lower_name[name] for name in ID_COLUMNS if name in by_lower_name][:1]
        batches = parquet.iter_batches(ROWS_AT_ONCE, columns=[photos, *ids], use_threads=False)
        for number, row in enumerate(row for batch in batches for row in batch.to_pylist()):
            cell = row[photos] if isinstance(row[photos], dict) else {"bytes": row[photos]}
            stem, suffix = os.path.splitext(os.path.basename(cell.get("path") or f"row-{number}"))
            name = f"{row[ids[0]] if ids else stem}{suffix if suffix.lower() in IMAGE_SUFFIXES else '.jpg'}"
            if cell["bytes"] is not None:
                yield Entry(f"{member.name}/{name}", len(cell["bytes"]), io.BytesIO(cell["bytes"]))
