"""The converted tables before they are divided into splits, and how they are written."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.dataset.ragged import RaggedArray, distinct, first_rows, integer_codes
from polyprep.dataset.source import Source, SplitSummary
from polyprep.dataset.splits import SPLITS
from polyprep.dataset.tables import CATEGORIES, ITEMS, OUTFITS, PRODUCTS, shard_name, write_table
from polyprep.store.parquet import parquet_writer
from polyprep.store.stage import Writer

BENCHMARKS = ("compatibility", "blanks")
CONVERTED_TABLES = ["outfits", "items", "products", "categories", *(f"benchmark_{name}" for name in BENCHMARKS)]
ITEMS_AT_ONCE = 1 << 17


class Assignment(NamedTuple):
    """A division into splits."""

    splits: np.ndarray  # (outfits,): places in SPLITS
    outside: np.ndarray  # (items,): whether the item belongs to another split than its outfit
    summary: SplitSummary | None  # None for the source's own


def use_names(items: pa.Table) -> pa.ChunkedArray:
    """Polyvore's name for each item: `<set_id>_<index>`."""
    return pc.binary_join_element_wise(items["set_id"].cast(pa.string()), items["index"].cast(pa.string()), "_")


def with_source_columns(labels: pa.Table, outfit_ids: pa.Array | pa.ChunkedArray) -> pa.Table:
    """From OUTFIT_LABELS to OUTFITS."""
    return pa.table([*labels.columns, outfit_ids, labels["split"], np.arange(len(labels), dtype=np.int32)], OUTFITS)


def _products_of_uses(items: pa.Table, product_rows: np.ndarray, category_names: Mapping[int, str]) -> pa.Table:
    """Each product as its first use has it, or its first with a usable photo. Every use keeps its own besides."""
    count = int(product_rows.max()) + 1
    first_use = first_rows(product_rows, count)
    first_with_photo = first_rows(np.where(items["width"].is_valid(), product_rows, -1), count)
    chosen = items.take(np.where(first_with_photo >= 0, first_with_photo, first_use))
    tids = pc.struct_field(pc.extract_regex(chosen["product"], "^tid:(?P<tid>.*)"), "tid")
    columns = {name: chosen[name] for name in PRODUCTS.names if name in chosen.column_names}
    columns["product_id"] = pc.coalesce(tids, use_names(chosen))
    columns["category"] = list(map(category_names.get, chosen["category_id"].to_pylist()))
    return pa.table(columns, PRODUCTS)


@dataclass(frozen=True)
class ConvertedTables:
    """Outfits are in the source's order, and items outfit by outfit. Benchmarks name items by their rows here.

    `items` need not have the columns that depend on the splits, and may have any column as a dictionary.
    """

    outfits: pa.Table
    items: pa.Table
    products: pa.Table
    category_names: Mapping[int, str]
    benchmarks: Mapping[str, pa.Table]

    @classmethod
    def of_uses(
        cls, outfits: pa.Table, items: pa.Table, category_names: Mapping[int, str], benchmarks: Mapping[str, pa.Table]
    ) -> Self:
        """For a source that lists no products. Its items have their labels, their `product` and their photo."""
        product_rows = integer_codes(items["product"])
        products = _products_of_uses(items, product_rows, category_names)
        items = items.append_column("product_id", products["product_id"].take(product_rows))
        items = items.append_column("product_row", pa.array(product_rows))
        outfits = with_source_columns(outfits, outfits["set_id"].cast(pa.string()))
        return cls(outfits, items, products, category_names, benchmarks)

    @cached_property
    def listed(self) -> RaggedArray:
        return listed_items(self.outfits, self.items)

    @property
    def has_own_splits(self) -> bool:
        return self.outfits["source_split"].null_count == 0

    def own_splits(self) -> Assignment:
        splits = np.asarray(pc.index_in(self.outfits["source_split"], pa.array(SPLITS)))
        return Assignment(splits, np.zeros(len(self.items), bool), None)


def listed_items(outfits: pa.Table, items: pa.Table) -> RaggedArray:
    """The item rows of each outfit."""
    outfit_of_item = np.asarray(pc.index_in(items["set_id"], outfits["set_id"].combine_chunks()))
    return RaggedArray(np.arange(len(items)), np.bincount(outfit_of_item, minlength=len(outfits)))


def renumbered(benchmark: pa.Table, old_rows: np.ndarray) -> pa.Table:
    """The benchmark for items that are put in the order of `old_rows`."""
    new_rows = np.append(np.argsort(old_rows), -1)  # an absent item stays -1
    columns = dict(zip(benchmark.column_names, benchmark.columns, strict=True))
    for name, column in columns.items():
        if name.endswith("_rows"):
            columns[name] = RaggedArray.from_arrow(column).mapped(new_rows).to_arrow()
        elif pa.types.is_list(column.type):  # Parquet renames a list's field, which would change the next file's bytes
            columns[name] = pa.array(column.to_pylist(), pa.list_(pa.string()))
    return pa.table(columns)


def count_values(column: pa.Array | pa.ChunkedArray) -> dict[str, int]:
    return {entry["values"]: entry["counts"] for entry in pc.value_counts(column.drop_null()).to_pylist()}


def _write_items(
    writer: Writer, split: str, tables: ConvertedTables, outfits: np.ndarray, outside: np.ndarray, first_row: int
) -> np.ndarray:
    """Write the items of these outfits, a piece at a time so that memory stays small. Return their source rows."""
    listed = tables.listed.take(outfits)
    outfit_of_item = outfits[listed.group_index]
    with writer.create(shard_name("items", split)) as file, parquet_writer(file, ITEMS) as parquet:
        for start in range(0, len(listed.rows), ITEMS_AT_ONCE):
            piece = slice(start, start + ITEMS_AT_ONCE)
            rows = listed.rows[piece]
            items = tables.items.take(rows)
            columns = dict(zip(items.column_names, items.columns, strict=True)) | {
                "row": first_row + start + np.arange(len(rows)),
                "split": pa.repeat(split, len(rows)),
                "outfit_id": tables.outfits["outfit_id"].take(outfit_of_item[piece]),
                "outside_split": outside[rows],
            }
            parquet.write_table(pa.table(columns).select(ITEMS.names).cast(ITEMS).combine_chunks())
    return listed.rows


def write_converted(writer: Writer, tables: ConvertedTables, assignment: Assignment, source: Source) -> Source:
    """Write the tables, split by split. Return `source` with their counts."""
    split_names = pa.array(SPLITS).take(assignment.splits)
    outfits = tables.outfits.set_column(OUTFITS.get_field_index("split"), "split", split_names)
    members: dict[str, np.ndarray] = {
        SPLITS[number]: np.flatnonzero(assignment.splits == number) for number in distinct(assignment.splits)
    }
    write_table(writer, "outfits", outfits, list(members))

    source_rows: dict[str, np.ndarray] = {}
    for split, numbers in members.items():
        first_row = sum(map(len, source_rows.values()))
        source_rows[split] = _write_items(writer, split, tables, numbers, assignment.outside, first_row)

    if not members:
        write_table(writer, "items", ITEMS.empty_table())

    write_table(writer, "products", tables.products)
    names = tables.category_names
    write_table(writer, "categories", pa.table([list(names), list(names.values())], CATEGORIES))
    for name, table in tables.benchmarks.items():
        write_table(writer, f"benchmark_{name}", renumbered(table, np.concatenate(list(source_rows.values()))))

    # A benchmark tests on the source's splits. Under others, a model may have trained on its outfits.
    usable_benchmarks = {} if assignment.summary else tables.benchmarks
    counts = {
        "has_likes": outfits["likes"].null_count < len(outfits),
        "outfits": _lengths(members),
        "items": _lengths(source_rows),
        "images": pc.count(tables.items["width"].cast(pa.int32())).as_py(),
        "benchmarks": {name: count_values(table["split"]) for name, table in usable_benchmarks.items()},
        "products": len(tables.products),
        "attributes": tables.products.column_names[len(PRODUCTS) :],
        "split": assignment.summary,
    }
    return source.model_copy(update=counts)


def _lengths(by_split: Mapping[str, np.ndarray]) -> dict[str, int]:
    return {split: len(values) for split, values in by_split.items()}
