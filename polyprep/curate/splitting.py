"""Dividing outfits into train, valid and test, so that a test is no repeat of the training."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.curate.looks import Looks
from polyprep.curate.settings import BY_OUTFIT, BY_PRODUCT, BY_SOURCE, SplitSettings
from polyprep.dataset.converted import Assignment, ConvertedTables
from polyprep.dataset.ragged import RaggedArray, first_rows, integer_codes
from polyprep.dataset.source import SplitSummary
from polyprep.dataset.splits import SPLITS
from polyprep.store.columns import column_name
from polyprep.store.console import log
from polyprep.store.errors import PolyprepError, SettingsError, nearest

LARGE_GROUP = 0.005  # of all outfits
SMOOTHING_ROUNDS = 60
TRAIN, VALID, TEST = range(len(SPLITS))


def _deal_groups(sizes: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(groups,): a split for each group of `sizes` outfits, so that the splits come near their shares."""
    shuffled = rng.permutation(len(sizes))
    is_large = sizes[shuffled] > LARGE_GROUP * sizes.sum()
    large, small = shuffled[is_large], shuffled[~is_large]
    splits = np.zeros(len(sizes), np.int64)
    lacking = shares * sizes.sum()

    # Each goes where most is lacking. So the largest go to train, and none comes to dominate a test.
    is_empty = shares > 0
    for number, group in enumerate(large[np.argsort(-sizes[large], kind="stable")]):
        is_last_chance = len(sizes) - number <= is_empty.sum()
        is_open = is_empty if is_last_chance else shares > 0
        splits[group] = np.where(is_open, lacking, -np.inf).argmax()
        lacking[splits[group]] -= sizes[group]
        is_empty[splits[group]] = False

    if len(small):
        ends = np.cumsum(lacking.clip(0))
        middles = np.cumsum(sizes[small]) - sizes[small] / 2
        splits[small] = np.searchsorted(ends / ends[-1], middles / sizes[small].sum())
    return splits


def _cut_between_products(products: RaggedArray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(outfits,): splits with few products in common.

    Random values are averaged to and fro between outfits and their products, until outfits that share products have
    close ones. Valid and test then take the two ends of that line.
    """
    outfit_of_item = products.group_index
    uses = np.bincount(products.rows).clip(1)
    position = rng.standard_normal(len(products))
    for _ in range(SMOOTHING_ROUNDS):
        product_position = np.bincount(products.rows, position[outfit_of_item]) / uses
        sums = np.bincount(outfit_of_item, product_position[products.rows], len(products))
        position = np.where(products.sizes, sums / products.sizes.clip(1), position)
    quantiles = (np.argsort(np.argsort(position, kind="stable")) + 0.5) / len(products)
    return np.select([quantiles < shares[VALID], quantiles > 1 - shares[TEST]], [VALID, TEST], TRAIN)


def _commonest(values: RaggedArray) -> np.ndarray:
    """(groups,): the commonest of each group's codes, and of equally common ones the lowest. It is 0 for none."""
    stride = values.rows.max(initial=0) + 1
    keys, counts = np.unique(values.group_index * stride + values.rows, return_counts=True)
    groups, codes = np.divmod(keys[np.argsort(-counts, kind="stable")], stride)
    return np.append(codes, 0)[first_rows(groups, len(values))]


def _from_json(extras: pa.ChunkedArray) -> dict[str, pa.Array]:
    """The columns that an `extra` column holds, as text."""
    texts = pc.unique(extras).drop_null()
    records = list(map(json.loads, texts.to_pylist()))
    rows = pc.index_in(extras, texts)
    names = dict.fromkeys(name for record in records for name in record)
    return {column_name(name): pa.array([str(record.get(name)) for record in records]).take(rows) for name in names}


def _column_by_item(tables: ConvertedTables, name: str) -> np.ndarray:
    """(items,): codes for a column of the outfits, of their items or of the products. No value is a value too."""
    outfits, products = tables.outfits, tables.products
    own_columns = {column: outfits[column] for column in ("name", "description", "date", "likes")}
    of_outfits = {name: values for name, values in own_columns.items() if values.null_count < len(values)}
    of_outfits |= _from_json(outfits["extra"])
    of_items = _from_json(tables.items["extra"])
    if name in of_outfits:
        return 1 + integer_codes(of_outfits[name])[tables.listed.group_index]
    if name in of_items:
        return 1 + integer_codes(of_items[name])
    if name in products.column_names:
        return 1 + integer_codes(products[name])[tables.items["product_row"]]
    known = [BY_OUTFIT, BY_PRODUCT, *of_outfits, *of_items, *products.column_names]
    raise SettingsError(f"cannot split by {name!r}: neither the outfits nor the products have it{nearest(name, known)}")


def _warn_if_uneven(splits: np.ndarray, settings: SplitSettings) -> None:
    reached = np.bincount(splits, minlength=len(SPLITS)) / len(splits)
    if (reached < np.array(settings.shares) / 2).any():
        shares = ", ".join(f"{split} {share:.0%}" for split, share in zip(SPLITS, reached, strict=True))
        log.warning(
            "Split by %s, too many outfits must stay together to reach the shares: %s. See `polyprep split --help`",
            *(settings.by, shares),
        )


def assign_splits(tables: ConvertedTables, settings: SplitSettings | None) -> Assignment:
    """With no settings, a source keeps its own splits if it has any."""
    if not len(tables.outfits) or (tables.has_own_splits and (settings is None or settings.by == BY_SOURCE)):
        return tables.own_splits()
    settings = settings or SplitSettings()
    if settings.by == BY_SOURCE:
        raise PolyprepError("the source has no splits of its own; split it by outfit, product or a column")
    shares = np.array(settings.shares)
    rng = np.random.default_rng(settings.seed)
    products = RaggedArray(np.asarray(tables.items["product_row"]), tables.listed.sizes)
    outfit_of_item = products.group_index

    # Each item belongs to a unit, and each unit has a home split.
    if settings.by == BY_OUTFIT:
        look = Looks(products).groups()
        unit = look[outfit_of_item]
        home = _deal_groups(np.bincount(look), shares, rng)
        splits = home[look]
    elif settings.by == BY_PRODUCT:
        splits = _cut_between_products(products, shares, rng)
        unit = products.rows
        home = _commonest(RaggedArray.grouping(unit).mapped(splits[outfit_of_item]))
    else:
        unit = _column_by_item(tables, column_name(settings.by))
        main_value = _commonest(RaggedArray(unit, products.sizes))
        outfit_counts = np.bincount(main_value, minlength=unit.max() + 1)
        home = np.full(len(outfit_counts), TRAIN)
        home[outfit_counts > 0] = _deal_groups(outfit_counts[outfit_counts > 0], shares, rng)
        splits = home[main_value]

    _warn_if_uneven(splits, settings)
    outside = home[unit] != splits[outfit_of_item]
    summary = SplitSummary(by=settings.by, groups=np.count_nonzero(np.bincount(unit)), items_outside=outside.sum())
    return Assignment(splits, outside, summary)
