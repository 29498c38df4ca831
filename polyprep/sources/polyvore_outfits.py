"""Polyvore Outfits, by Vasileva et al."""

from pathlib import PurePosixPath
from typing import Annotated, Any, NotRequired, TypedDict

import pyarrow as pa
from pydantic import Field, TypeAdapter, with_config

from polyprep.dataset.splits import SPLITS
from polyprep.dataset.tables import ITEM_LABELS, OUTFIT_LABELS
from polyprep.sources.labels import LENIENT, MAX_OUTFIT_ITEMS, Dump, Id, Index, LabelFiles, extra_json, to_table
from polyprep.sources.recognition import Kind, split_in_path, variant_in_path
from polyprep.store.errors import PolyprepError
from polyprep.store.members import Member
from polyprep.store.table_reader import read_headless_table

METADATA = "polyvore_item_metadata.json"
VARIANTS = ("nondisjoint", "disjoint")


@with_config(LENIENT)
class Use(TypedDict):
    """A product's place in an outfit."""

    item_id: Id
    index: Index


@with_config(LENIENT)
class Outfit(TypedDict):
    """A record of a split file."""

    set_id: Id
    items: Annotated[list[Use], Field(max_length=MAX_OUTFIT_ITEMS)]


@with_config(LENIENT)
class Titled(TypedDict):
    """The names of a product or an outfit."""

    title: NotRequired[str | None]
    url_name: NotRequired[str | None]


@with_config(LENIENT)
class Product(Titled):
    """A record of the item metadata."""

    category_id: Id
    semantic_category: NotRequired[str | None]


def _titled(record: dict[str, Any], columns: frozenset[str]) -> dict[str, Any]:
    name_key = "title" if record.get("title") else "url_name"
    return {"name": record.get(name_key), "extra": extra_json(record, columns | {name_key})}


def _item(use: dict[str, Any], product: dict[str, Any]) -> dict[str, Any]:
    record = product | use
    columns = frozenset({"item_id", "index", "category_id", "semantic_category"})
    item = {key: record.get(key) for key in columns} | _titled(record, columns)
    return item | {"semantic_category": (item["semantic_category"] or "").strip() or "unknown"}


def _category_names(files: LabelFiles) -> dict[int, str]:
    member = files.find("categories.csv") or next(iter(files.holding("category table")), None)
    if member is None:
        return {}
    table = read_headless_table(files.text(member), files.path / member.name, ["category_id", "name"])
    rows = list(zip(*table.to_pydict().values(), strict=True))
    if rows and not rows[0][0].isdecimal():
        del rows[0]  # a header
    if bad := [category for category, _ in rows if not category.isdecimal()]:
        raise files.error(member, f"{bad[0]!r:.40} is not a category id")
    # An id can have several rows; the first names it.
    return {int(category): name for category, name in reversed(rows)}


def outfit_files(files: LabelFiles) -> list[Member]:
    usual = [member for variant in VARIANTS for member in files.find_each(variant + "/{}.json").values()]
    return [*usual, *files.holding("Polyvore Outfits outfits")]


def _split_files(files: LabelFiles, asked: str | None) -> tuple[str | None, dict[str | None, Member]]:
    """The variant and its files. Where no path names a variant, they are taken for the one asked for."""
    candidates = outfit_files(files)
    present = [name for name in VARIANTS if any(variant_in_path(member.name) == name for member in candidates)]
    if not present:
        return asked or variant_in_path(files.path.resolve().name), files.split_files({}, candidates)
    variant = asked or present[0]
    if variant not in present:
        raise PolyprepError(f"{files.path}: has no {variant} variant, only {present[0]}")
    own_candidates = [member for member in candidates if variant_in_path(member.name) == variant]
    return variant, files.split_files(files.find_each(variant + "/{}.json"), own_candidates)


def _benchmark_files(
    files: LabelFiles, variant: str | None, split_files: dict[str | None, Member], kind: Kind, usual_name: str
) -> dict[str, Member]:
    """By split. A renamed one counts if it lies beside the outfits, since the download holds Maryland's as well."""
    usual = files.find_each(f"{variant}/{usual_name}")
    places = {(PurePosixPath(member.name).parent, variant_in_path(member.name)) for member in split_files.values()}
    renamed = {
        split_in_path(member): member
        for member in files.holding(kind)
        if (PurePosixPath(member.name).parent, variant_in_path(member.name)) in places
    }
    return {split: member for split in SPLITS if (member := usual.get(split) or renamed.get(split))}


def read(files: LabelFiles, variant: str | None) -> Dump:
    variant, split_files = _split_files(files, variant)
    metadata = files.find(METADATA) or files.one_of(files.holding("item metadata"))
    if metadata is None:
        raise PolyprepError(f"{files.path}: Polyvore Outfits needs its {METADATA}, which is missing")
    products = files.records(metadata, TypeAdapter(dict[Id, Product]))
    titles_file = files.find("polyvore_outfit_titles.json") or files.one_of(files.holding("outfit titles"))
    titles = files.records(titles_file, TypeAdapter(dict[Id, Titled])) if titles_file else {}

    outfits, items = [], []
    for split, member in split_files.items():
        for outfit in files.records(member, TypeAdapter(list[Outfit])):
            place = {"set_id": outfit["set_id"], "split": split}
            outfits.append(place | _titled(titles.get(outfit["set_id"], {}) | outfit, frozenset({"set_id", "items"})))
            for use in outfit["items"]:
                if use["item_id"] not in products:
                    raise files.error(
                        member, f"set {outfit['set_id']}: item {use['item_id']} is not in {metadata.name}"
                    )
                items.append(place | _item(use, products[use["item_id"]]))
    item_table = to_table(items, ITEM_LABELS, {})
    return Dump(
        source="polyvore-outfits",
        variant=variant,
        outfits=to_table(outfits, OUTFIT_LABELS, {}),
        items=item_table,
        tids=item_table["item_id"].cast(pa.string()),
        category_names=_category_names(files),
        split_files=split_files,
        compatibility_files=_benchmark_files(files, variant, split_files, "compatibility", "compatibility_{}.txt"),
        blank_files=_benchmark_files(files, variant, split_files, "questions", "fill_in_blank_{}.json"),
    )
