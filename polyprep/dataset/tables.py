"""The schemas of the converted tables, and the names of a table's files."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from polyprep.store.parquet import to_parquet
from polyprep.store.stage import Writer

TEXT, ID, ROW = pa.string(), pa.int64(), pa.int32()

# What a source states.
OUTFIT_LABELS = pa.schema(
    {"set_id": ID, "split": TEXT, "name": TEXT, "description": TEXT, "likes": ID, "views": ID}
    | dict.fromkeys(["date", "url", "image_url", "extra"], TEXT)
)
ITEM_LABELS = pa.schema(
    {"set_id": ID, "index": ROW, "item_id": ID, "split": TEXT, "name": TEXT, "category_id": ID}
    | {"price": pa.float64(), "likes": ID}
    | dict.fromkeys(["image_url", "semantic_category", "extra"], TEXT)
)
PRODUCT_LABELS = pa.schema(
    {"product_id": TEXT, "item_id": ID, "name": TEXT, "category": TEXT, "category_id": ID, "semantic_category": TEXT}
)

IMAGE_FACTS = pa.schema(
    dict.fromkeys(["image_sha256", "image_error", "image_mode"], TEXT)
    | {"width": pa.int32(), "height": pa.int32(), "plain_jpeg": pa.bool_()}
    | {f"{moment}_{channel}": ID for moment in ("sum", "squares") for channel in "rgb"}
)
# The photo of an item or a product. `photo` is its row in the photo tables.
OWN_PHOTO = pa.schema([("image_file", TEXT), *IMAGE_FACTS, ("photo", ROW)])

OUTFITS = pa.schema([*OUTFIT_LABELS, ("outfit_id", TEXT), ("source_split", TEXT), ("source_order", ROW)])
ITEMS = pa.schema(
    [
        ("row", ROW),
        *ITEM_LABELS,
        ("product", TEXT),
        *OWN_PHOTO,
        *pa.schema({"outfit_id": TEXT, "product_id": TEXT, "product_row": ROW, "outside_split": pa.bool_()}),
    ]
)
# The attributes follow these columns.
PRODUCTS = pa.schema([*PRODUCT_LABELS, *map(OWN_PHOTO.field, ["image_file", "image_sha256", "image_error", "photo"])])
CATEGORIES = pa.schema({"category_id": ID, "name": TEXT})

IMAGE_CELL = pa.struct({"bytes": pa.binary(), "path": TEXT})  # as Hugging Face `datasets` stores an image
PHOTOS = pa.schema(
    {"image_sha256": TEXT, "image": IMAGE_CELL},
    metadata={"huggingface": json.dumps({"info": {"features": {"image": {"_type": "Image"}}}})},
)
# `backdrop` is 0xRRGGBB. The photo's bytes lie in that `part` of the photos table, from `offset` on.
PHOTO_FACTS = pa.schema([*IMAGE_FACTS, ("backdrop", pa.int32()), ("part", ROW), ("offset", ID), ("bytes", ID)])
HISTOGRAM_SIZE = 3 * 256
PHOTO_HISTOGRAMS = pa.schema([*PHOTO_FACTS, ("histogram", pa.list_(pa.int32(), HISTOGRAM_SIZE))])


def with_nulls(columns: Mapping[str, Any], schema: pa.Schema) -> pa.Table:
    """A table of these columns, with nulls in the schema's others."""
    rows = len(next(iter(columns.values())))
    return pa.table([columns.get(field.name, pa.nulls(rows, field.type)) for field in schema], schema)


def shard_name(table: str, split: str | None = None, number: int = 0) -> str:
    return "/".join(filter(None, [table, split, f"part-{number:05d}.parquet"]))


def unsplit_config(table: str) -> dict[str, Any]:
    """The card's entry for a table that has no splits. `datasets` wants one, and by custom it is called train."""
    return {"config_name": table, "data_files": [{"split": "train", "path": f"{table}/*.parquet"}]}


def write_table(writer: Writer, name: str, table: pa.Table, splits: Sequence[str] = ()) -> None:
    """Write one file, or one for each of `splits`."""
    if not splits:
        writer.write(shard_name(name), to_parquet(table))
    for split in splits:
        writer.write(shard_name(name, split), to_parquet(table.filter(pc.equal(table["split"], split))))
