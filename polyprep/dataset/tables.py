"""The schemas of the converted tables, and the names of a table's files."""

import json
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from polyprep.store.parquet import to_parquet
from polyprep.store.stage import Writer

TEXT, ID, ROW = pa.string(), pa.int64(), pa.int32()
_USE = [("set_id", ID), ("index", pa.int32())]

OUTFITS = pa.schema(
    {"set_id": ID, "split": TEXT, "name": TEXT, "description": TEXT, "likes": ID, "views": ID}
    | dict.fromkeys(["date", "url", "image_url", "extra"], TEXT)
)
IMAGE_FACTS = pa.schema(
    dict.fromkeys(["image_sha256", "image_error", "image_mode"], TEXT)
    | {"width": pa.int32(), "height": pa.int32(), "plain_jpeg": pa.bool_()}
    | {f"{moment}_{channel}": ID for moment in ("sum", "squares") for channel in "rgb"}
)
ITEM_LABELS = pa.schema(
    dict(_USE)
    | {"item_id": ID, "split": TEXT, "name": TEXT, "category_id": ID, "price": pa.float64(), "likes": ID}
    | dict.fromkeys(["image_url", "semantic_category", "extra"], TEXT)
)
ITEMS = pa.schema([("row", ROW), *ITEM_LABELS, ("product", TEXT), ("image_file", TEXT), *IMAGE_FACTS])
IMAGES = pa.schema(
    [
        *(ITEM_LABELS.field(name) for name in ("set_id", "index", "item_id", "name", "category_id")),
        ("image", pa.struct({"bytes": pa.binary(), "path": TEXT})),
    ],
    metadata={"huggingface": json.dumps({"info": {"features": {"image": {"_type": "Image"}}}})},
)
HISTOGRAMS = pa.schema([*_USE, *IMAGE_FACTS, ("histogram", pa.list_(pa.int32(), 768))])
CATEGORIES = pa.schema({"category_id": ID, "name": TEXT})

# Photos are compressed already, and small row groups let readers stream them.
IMAGES_OPTIONS = {"compression": "none", "use_dictionary": False, "write_statistics": False, "row_group_size": 64}
HISTOGRAMS_OPTIONS = {"use_dictionary": False, "column_encoding": {"histogram.list.element": "BYTE_STREAM_SPLIT"}}


def shard_name(table: str, split: str | None = None, number: int = 0) -> str:
    return "/".join(filter(None, [table, split, f"part-{number:05d}.parquet"]))


def write_table(writer: Writer, name: str, table: pa.Table, splits: Sequence[str] = ()) -> None:
    """Write one file, or one for each of `splits`."""
    if not splits:
        writer.write(shard_name(name), to_parquet(table))
    for split in splits:
        writer.write(shard_name(name, split), to_parquet(table.filter(pc.equal(table["split"], split))))
