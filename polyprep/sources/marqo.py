"""Marqo/polyvore by itself: Maryland's items in Parquet, with a name and a category, and nothing on their outfits."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.dataset.ragged import integer_codes
from polyprep.dataset.tables import ITEM_LABELS, OUTFIT_LABELS, with_nulls
from polyprep.sources.labels import MAX_OUTFIT_ITEMS, Dump, LabelFiles
from polyprep.store.console import log
from polyprep.store.errors import SettingsError
from polyprep.store.members import Member
from polyprep.store.parquet_photos import open_parquet
from polyprep.store.settings import fingerprint

COLUMNS = ["item_ID", "category", "text"]
USE_NAME = r"^(?P<set_id>\d{1,12})_(?P<index>\d{1,3})$"


def outfit_files(files: LabelFiles) -> list[Member]:
    found = []
    for member in files.tree.photo_tables:
        with open_parquet(member, files.tree.location(member)) as parquet:
            found += [member] if set(COLUMNS) <= set(parquet.schema_arrow.names) else []
    return found


def _read_items(files: LabelFiles, member: Member) -> pa.Table:
    with open_parquet(member, files.tree.location(member)) as parquet:
        rows = parquet.read(COLUMNS).cast(pa.schema(dict.fromkeys(COLUMNS, pa.string())))
    files.hashes[member.basename] = fingerprint(rows.to_pydict())
    uses = pc.extract_regex(rows["item_ID"], USE_NAME)
    if uses.null_count:
        odd_id = rows["item_ID"].filter(uses.is_null())[0].as_py()
        raise files.error(member, f"the item_ID {odd_id!r:.40} is not of the form <set_id>_<index>")
    return pa.table(
        {
            "set_id": pc.struct_field(uses, "set_id").cast(pa.int64()),
            "index": pc.struct_field(uses, "index").cast(pa.int32()),
            "item_id": pc.replace_substring(rows["item_ID"], "_", "").cast(pa.int64()),
            "name": rows["text"],
            "semantic_category": rows["category"].fill_null("unknown"),
        }
    )


def read(files: LabelFiles, variant: str | None) -> Dump:
    if variant:
        raise SettingsError(f"{files.path}: Marqo/polyvore has no variants")
    members = outfit_files(files)
    items = pa.concat_tables(_read_items(files, member) for member in members)
    items = items.sort_by([("set_id", "ascending"), ("index", "ascending")])
    outfit_of_item = integer_codes(items["set_id"])
    if np.bincount(outfit_of_item).max(initial=0) > MAX_OUTFIT_ITEMS:
        raise files.error(members[0], f"a set has more than the limit of {MAX_OUTFIT_ITEMS} items")
    log.warning(
        "%s has no splits, likes or category ids, so furniture and cosmetics stay. For those, give the Maryland labels "
        "as RAW and this as --images",
        files.path,
    )
    category_ids = 1 + integer_codes(items["semantic_category"])
    return Dump(
        source="maryland",
        outfits=with_nulls({"set_id": pc.unique(items["set_id"])}, OUTFIT_LABELS),
        items=with_nulls(
            {name: items[name] for name in items.column_names} | {"category_id": category_ids}, ITEM_LABELS
        ),
        tids=pa.nulls(len(items), pa.string()),
        category_names=dict(enumerate(pc.unique(items["semantic_category"]).to_pylist(), 1)),
        split_files={None: members[0]},
        max_items=8,
    )
