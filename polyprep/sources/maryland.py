"""The Maryland dump of Han et al."""

import re
from typing import Annotated, NotRequired, TypedDict

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, TypeAdapter, with_config

from polyprep.dataset.tables import ITEM_LABELS, OUTFIT_LABELS
from polyprep.sources.labels import (
    LENIENT,
    MAX_OUTFIT_ITEMS,
    Count,
    Dump,
    Id,
    Index,
    LabelFiles,
    Price,
    extra_json,
    to_table,
)
from polyprep.sources.recognition import Kind, split_in_path
from polyprep.store.errors import SettingsError
from polyprep.store.members import Member

USUAL_NAME = "{}_no_dup.json"
# An export of polyprep's gives each item its type, since its category ids may not be Polyvore's.
STATED_TYPE = "polyprep_type"
# The dump's own README spells both benchmark names differently from its files.
COMPATIBILITY_NAMES = ("fashion_compatibility_prediction.txt", "fashion-compatibility-prediction.txt")
QUESTIONS_NAMES = ("fill_in_blank_test.json", "fill_in_the_blank_test.json")


@with_config(LENIENT)
class Item(TypedDict):
    """An item as the dump lists it."""

    index: Index
    categoryid: Id
    name: NotRequired[str | None]
    price: NotRequired[Price]
    likes: NotRequired[Count]
    image: NotRequired[str | None]
    polyprep_type: NotRequired[str | None]


@with_config(LENIENT)
class Outfit(TypedDict):
    """A record of a split file."""

    set_id: Id
    items: Annotated[list[Item], Field(max_length=MAX_OUTFIT_ITEMS)]
    name: NotRequired[str | None]
    desc: NotRequired[str | None]
    likes: NotRequired[Count]
    views: NotRequired[Count]
    date: NotRequired[str | None]
    set_url: NotRequired[str | None]
    image: NotRequired[str | None]


def _read_split(files: LabelFiles, member: Member, split: str | None) -> tuple[pa.Table, pa.Table]:
    outfits = files.records(member, TypeAdapter(list[Outfit]))
    items = []
    outfit_fields = frozenset(Outfit.__annotations__)
    item_fields = frozenset(Item.__annotations__)
    for outfit in outfits:
        set_id = outfit["set_id"]
        outfit.update(extra=extra_json(outfit, outfit_fields), split=split)
        for item in outfit["items"]:
            item.update(extra=extra_json(item, item_fields), split=split, set_id=set_id)
            item["item_id"] = int(f"{set_id}{item['index']}")
            if item.get("price") == -1:
                item["price"] = None
        items += outfit["items"]
    return (
        to_table(outfits, OUTFIT_LABELS, {"description": "desc", "url": "set_url", "image_url": "image"}),
        to_table(
            items, ITEM_LABELS, {"category_id": "categoryid", "image_url": "image", "semantic_category": STATED_TYPE}
        ),
    )


def _category_names(files: LabelFiles) -> dict[int, str]:
    names: dict[int, str] = {}
    if member := files.find("category_id.txt") or next(iter(files.holding("category names")), None):
        for number, line in enumerate(files.text(member).splitlines(), 1):
            if match := re.fullmatch(r"[\s|]*(\d{1,15})[\s,;|]+(\S.*?)[\s|]*", line):
                names[int(match[1])] = match[2]
            elif names and line.strip(" \t,;"):  # what stands above the first entry is a title
                raise files.error(member, f"line {number}: expected an id and a name, got {line!r:.60}")
    return names


def outfit_files(files: LabelFiles) -> list[Member]:
    return [*files.find_each(USUAL_NAME).values(), *files.holding("Maryland outfits")]


def _benchmark_file(files: LabelFiles, kind: Kind, *usual_names: str) -> dict[str, Member]:
    """By split. Failing a usual name, it is the only file of its kind, since others have published more of them."""
    renamed = [member for member in files.holding(kind) if split_in_path(member) in (None, "test")]
    member = files.find(*usual_names) or (renamed[0] if len(renamed) == 1 else None)
    return {"test": member} if member else {}


def read(files: LabelFiles, variant: str | None) -> Dump:
    split_files = files.split_files(files.find_each(USUAL_NAME), files.holding("Maryland outfits"))
    if variant:
        raise SettingsError(f"{files.path}: the Maryland dump has no variants; --disjoint removes overlap from it")
    tables = [_read_split(files, member, split) for split, member in split_files.items()]
    outfits, items = (pa.concat_tables(parts) for parts in zip(*tables, strict=True))
    return Dump(
        source="maryland",
        outfits=outfits,
        items=items,
        tids=pc.struct_field(pc.extract_regex(items["image_url"], r"tid=(?P<tid>\d+)"), "tid"),
        category_names=_category_names(files),
        split_files=split_files,
        compatibility_files=_benchmark_file(files, "compatibility", *COMPATIBILITY_NAMES),
        blank_files=_benchmark_file(files, "questions", *QUESTIONS_NAMES),
        max_items=8 if items["semantic_category"].null_count else None,  # an export has been filtered already
    )
