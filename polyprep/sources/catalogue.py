"""A shop's own catalogue: a table of products, and one with a row for each item of an outfit."""

import json
import unicodedata
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.dataset.converted import ConvertedTables, with_source_columns
from polyprep.dataset.ragged import RaggedArray, distinct, first_rows, integer_codes
from polyprep.dataset.splits import SPLIT_WORDS
from polyprep.dataset.tables import ITEM_LABELS, OUTFIT_LABELS, OUTFITS, PRODUCT_LABELS, PRODUCTS, with_nulls
from polyprep.sources.catalogue_files import RoleTable, read_role_tables
from polyprep.sources.labels import MAX_OUTFIT_ITEMS, LabelFiles
from polyprep.sources.settings import ConvertSettings
from polyprep.store.columns import MISSING
from polyprep.store.console import log
from polyprep.store.errors import PolyprepError, SettingsError, nearest

PLAIN_INTEGER = r"^(0|[1-9]\d{0,14})$"
UNKNOWN = "unknown"
TOTAL_WORDS = ("total", "totals", "grand total", "subtotal", "sum")  # as a spreadsheet labels its last row
MANY_CATEGORIES, FEW_PRODUCTS = 200, 5


@dataclass(frozen=True)
class Catalogue:
    """What the two tables say. Items come outfit by outfit."""

    products: pa.Table  # PRODUCT_LABELS, and then the attributes
    image_paths: pa.Array  # (products,)
    outfits: pa.Table  # OUTFITS
    listed: RaggedArray  # the product rows of each outfit
    item_extras: pa.Array  # (items,)

    def converted(self, photos: pa.Table) -> ConvertedTables:
        """`photos` is OWN_PHOTO for each product. Items point at their product's values, which keeps them small."""
        known = dict(zip(self.products.column_names, self.products.columns, strict=True))
        attributes = {name: known.pop(name) for name in self.products.column_names[len(PRODUCT_LABELS) :]}
        known |= dict(zip(photos.column_names, photos.columns, strict=True))
        products = pa.table({name: known[name] for name in PRODUCTS.names} | attributes)

        known["product"] = known["product_id"]
        for name in ("price", "likes", "image_url"):
            known[name] = pa.chunked_array([pa.nulls(len(products), ITEM_LABELS.field(name).type)])
        product_rows = pa.array(self.listed.rows, pa.int32())
        items = {name: pa.DictionaryArray.from_arrays(product_rows, of.combine_chunks()) for name, of in known.items()}
        items["set_id"] = self.outfits["set_id"].take(self.listed.group_index)
        items |= {"index": (1 + self.listed.position).astype(np.int32), "product_row": product_rows}
        items["extra"] = self.item_extras
        names = dict(zip(products["category_id"].to_pylist(), products["category"].to_pylist(), strict=True))
        return ConvertedTables(self.outfits, pa.table(items), products, dict(sorted(names.items())), {})


def _integer_ids(ids: pa.Array) -> pa.Array:
    """For tables and exports that need integers: the distinct ids themselves if all are such, or else from 1 on."""
    if pc.all(pc.match_substring_regex(ids, PLAIN_INTEGER)).as_py():
        return ids.cast(pa.int64())
    return pa.array(1 + np.arange(len(ids)))


def _label_key(text: str) -> str:
    """Equal for spellings that differ only in letter case, in spaces, or in how their letters are encoded."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _labels(texts: pa.Array) -> pa.Array:
    """Null for a missing label. One that is typed in several ways takes its commonest spelling."""
    counts = Counter(texts.drop_null().to_pylist())
    spellings: dict[str, str] = {}
    for text, _ in counts.most_common():
        spellings.setdefault(_label_key(text), text)
    usual = [None if text.lower() in MISSING else spellings[_label_key(text)] for text in counts]
    return pa.array(usual, pa.string()).take(pc.index_in(texts, pa.array(counts, pa.string())))


def _advise_on_categories(table: RoleTable, categories: pa.Array) -> None:
    if categories.null_count:
        log.warning("%s: products without a category count as unknown: %s", table.path, f"{categories.null_count:,}")
    sizes = np.asarray(pc.value_counts(categories).field("counts"))
    if len(sizes) > MANY_CATEGORIES and np.median(sizes) < FEW_PRODUCTS:
        log.warning(
            "%s: most of its %s categories have under %d products, too few to draw negatives from or to learn. Name a "
            "coarser column with --column category=NAME; this one then stays as an attribute",
            *(table.path, f"{len(sizes):,}", FEW_PRODUCTS),
        )


def _read_products(table: RoleTable) -> pa.Table:
    ids = table.ids("product_id")
    codes = integer_codes(ids)
    if len(repeats := np.flatnonzero(codes != np.arange(len(ids)))):
        row = int(repeats[0])
        raise table.error(row, f"repeats the product id {ids[row].as_py()!r} of row {codes[row] + 1}; keep one row")
    last_id = ids[-1].as_py()
    if _label_key(last_id).rstrip(":") in TOTAL_WORDS:
        raise table.error(
            len(ids) - 1, f"{last_id!r} looks like a row of totals; remove it, or move it up if it is a product"
        )

    stated_categories = _labels(table.texts("category"))
    _advise_on_categories(table, stated_categories)
    categories = stated_categories.fill_null(UNKNOWN)
    category_names = pc.unique(categories).sort()
    category_ids = _integer_ids(category_names).take(pc.index_in(categories, category_names))
    semantic_categories = pc.coalesce(_labels(table.texts("semantic_category")), categories)
    columns = [ids, _integer_ids(ids), table.texts("name"), categories, category_ids, semantic_categories]

    products = pa.table(columns, PRODUCT_LABELS)
    for name, values in table.other_columns().items():
        while name in PRODUCTS.names or name in products.column_names:
            name = f"attribute_{name}"
        products = products.append_column(name, values)
    return products


class _OutfitRows:
    """The outfits table, whose rows may come in any order. A fact about an outfit may stand on any of its rows."""

    def __init__(self, table: RoleTable) -> None:
        self.table = table
        self.ids_by_row = table.ids("outfit_id")
        self.ids = pc.unique(self.ids_by_row)
        self.outfit_of_row = integer_codes(self.ids_by_row)

    def error(self, row: int, cause: str) -> PolyprepError:
        return self.table.error(row, f"outfit {self.ids_by_row[row].as_py()!r} {cause}")

    def by_outfit(self, values: pa.Array) -> tuple[pa.Array, np.ndarray]:
        """Each outfit's first value, and the rows that have another."""
        codes = integer_codes(values)
        firsts = first_rows(np.where(codes >= 0, self.outfit_of_row, -1), len(self.ids))
        differing = np.flatnonzero((codes >= 0) & (codes != codes[firsts][self.outfit_of_row]))
        return values.take(pa.array(firsts, mask=firsts < 0)), differing

    def single(self, role: str, values: pa.Array) -> pa.Array:
        firsts, differing = self.by_outfit(values)
        if len(differing):
            row = int(differing[0])
            first = firsts[self.outfit_of_row[row]].as_py()
            raise self.error(row, f"has two values for {role}, {first!r:.40} and {values[row].as_py()!r:.40}")
        return firsts

    def splits(self) -> pa.Array:
        stated = _labels(self.table.texts("split"))
        known_words = pc.index_in(pc.utf8_lower(stated), pa.array(list(SPLIT_WORDS)))
        if known_words.null_count > stated.null_count:
            row = pc.and_(known_words.is_null(), stated.is_valid()).index(True).as_py()
            raise self.error(row, f"is in the split {stated[row].as_py()!r:.40}, which is not train, valid or test")
        splits = self.single("split", pa.array(list(SPLIT_WORDS.values())).take(known_words))
        if 0 < splits.null_count < len(splits):
            row = int(np.asarray(splits.is_null())[self.outfit_of_row].argmax())
            raise self.error(row, "has no split, though others do; fill it in, or remove the column")
        return splits

    def likes(self) -> pa.Array:
        if "likes" not in self.table.columns:
            return pa.nulls(len(self.ids), pa.int64())
        counts = self.table.user_table.counts(self.table.columns["likes"], empty=np.nan)
        if (too_many := counts >= 1e15).any():
            raise self.error(int(too_many.argmax()), "has more likes than the limit of 10^15")
        return self.single("likes", pa.array(counts, from_pandas=True).cast(pa.int64()))

    def listed(self, product_ids: pa.Array) -> tuple[RaggedArray, np.ndarray]:
        """The product rows of each outfit, and the row of the table that each came from."""
        named = self.table.ids("product_id")
        product_rows = np.asarray(pc.index_in(named, product_ids).fill_null(-1))
        if len(unknown := np.flatnonzero(product_rows < 0)):
            row = int(unknown[0])
            name = named[unknown[0]].as_py()
            others = f" (and so do {len(unknown) - 1:,} more rows)" if len(unknown) > 1 else ""
            raise self.error(row, f"names an unknown product, {name!r}{others}{nearest(name, product_ids.to_pylist())}")
        sizes = np.bincount(self.outfit_of_row)
        if sizes.max() > MAX_OUTFIT_ITEMS:
            row = int((self.outfit_of_row == sizes.argmax()).argmax())
            raise self.error(row, f"has {sizes.max():,} items, more than the limit of {MAX_OUTFIT_ITEMS}")
        order = np.argsort(self.outfit_of_row, kind="stable")
        return RaggedArray(product_rows[order], sizes), order


def _as_json(columns: dict[str, pa.Array], rows: int) -> pa.Array:
    """An object for each row, as in the `extra` of other sources. Each distinct one is written once."""
    if not columns:
        return pa.nulls(rows, pa.string())
    codes = np.zeros(rows, np.int64)
    for values in columns.values():
        codes = integer_codes(pa.array(codes * (rows + 1) + integer_codes(values) + 1)).astype(np.int64)
    examples = pa.table(columns).take(first_rows(codes, int(codes.max()) + 1))
    texts = [json.dumps(row) for batch in examples.to_batches(1 << 14) for row in batch.to_pylist()]
    return pa.array(texts).take(codes)


def read_catalogue(files: LabelFiles, settings: ConvertSettings) -> Catalogue:
    if settings.variant:
        raise SettingsError(f"{files.path}: a catalogue has no variants; `split --by product` removes overlap from it")
    product_table, outfit_table = read_role_tables(files, settings)
    products = _read_products(product_table)
    image_paths = product_table.texts("image")
    if outfit_table is None:
        no_items = RaggedArray(np.zeros(0, np.int64), np.zeros(0, np.int64))
        return Catalogue(products, image_paths, OUTFITS.empty_table(), no_items, pa.nulls(0, pa.string()))
    rows = _OutfitRows(outfit_table)
    listed, table_rows = rows.listed(products["product_id"].combine_chunks())

    # A further column describes the outfits or, if it varies within one, their items. A name that varies within
    # most outfits is the product's, and otherwise the outfit's with a slip in it.
    text_roles = {role: outfit_table.texts(role) for role in ("name", "description") if role in outfit_table.columns}
    of_outfits, of_items = {}, {}
    for name, values in (outfit_table.other_columns() | text_roles).items():
        firsts, differing = rows.by_outfit(values)
        if len(differing):
            of_items[name] = values.take(table_rows)
        is_slip = name in text_roles and 2 * len(distinct(rows.outfit_of_row[differing])) < len(listed)
        if is_slip or not len(differing):
            of_outfits[name] = firsts
    labels: dict[str, pa.Array] = {role: of_outfits.pop(role) for role in text_roles if role in of_outfits}
    labels |= {"set_id": _integer_ids(rows.ids), "split": rows.splits(), "likes": rows.likes()}
    labels["extra"] = _as_json(of_outfits, len(listed))
    outfits = with_source_columns(with_nulls(labels, OUTFIT_LABELS), rows.ids)
    return Catalogue(products, image_paths, outfits, listed, _as_json(of_items, len(table_rows)))
