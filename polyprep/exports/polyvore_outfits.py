"""The layout of Polyvore Outfits, which github.com/mvasil/fashion-compatibility reads at commit 10a1717."""

import csv
import io
import pickle
from itertools import combinations_with_replacement

import pyarrow as pa

from polyprep.exports.contents import Contents, question_records, write_compatibility_lines
from polyprep.store.stage import Writer

ROOT = "polyvore_outfits"
METADATA, TITLES, CATEGORIES = "polyvore_item_metadata.json", "polyvore_outfit_titles.json", "categories.csv"
PYTHON_2_PROTOCOL = 2  # that code was written for it


def outputs(contents: Contents) -> list[str]:
    return [contents.variant, METADATA, TITLES, CATEGORIES]


def _write_metadata(writer: Writer, prefix: str, contents: Contents) -> list[str]:
    """Return the semantic categories."""
    records = {}
    kinds: dict[int, str] = {}
    for record in contents.item_metadata().to_pylist():
        record["catgeories"] = record.pop("categories")  # as the original spells it
        kinds.setdefault(record["category_id"], record["semantic_category"])
        records[str(record.pop("item_id"))] = record | {"category_id": str(record["category_id"])}
    writer.write_json(prefix + METADATA, records)

    text = io.StringIO()
    rows = sorted(zip(kinds, contents.dataset.category_labels(list(kinds)), kinds.values(), strict=True))
    csv.writer(text, lineterminator="\n").writerows(rows)
    writer.write(prefix + CATEGORIES, text.getvalue().encode())
    return sorted({record["semantic_category"] for record in records.values()})


def write(writer: Writer, prefix: str, contents: Contents) -> dict[str, int]:
    """Return the examples of each split."""
    dataset = contents.dataset
    folder = prefix + contents.variant
    types = _write_metadata(writer, prefix, contents)
    type_pairs = list(combinations_with_replacement(types, 2))
    writer.write(f"{folder}/typespaces.p", pickle.dumps(type_pairs, PYTHON_2_PROTOCOL))
    writer.write(f"{folder}/train_hglmm_pca6000.txt", b"\n")  # training opens it, and goes on without text features

    item_ids, indices = dataset.table("items", ["item_id", "index"]).columns
    uses = pa.table({"item_id": item_ids.cast(pa.string()), "index": indices}).to_struct_array()
    names = contents.use_names(contents.set_ids)
    titles = {}
    counts = {}
    for split in dataset.splits:
        outfits, labels, example_set = contents.split(split, ["set_id", "outfit_id", "name"])
        set_ids = labels["set_id"].cast(pa.string())
        own_ids = {"outfit_id": labels["outfit_id"]} if dataset.source.is_catalogue else {}
        listing = pa.table({"items": outfits.to_arrow(uses), "set_id": set_ids} | own_ids)
        writer.write_json(f"{folder}/{split}.json", listing.to_pylist())
        for set_id, title in zip(set_ids.to_pylist(), dataset.texts(labels["name"]), strict=True):
            titles[set_id] = {"url_name": title, "title": title}
        counts[split] = len(example_set.examples.labels) if example_set else 0
        if example_set:
            write_compatibility_lines(writer, f"{folder}/compatibility_{split}.txt", example_set, names)
            writer.write_json(f"{folder}/fill_in_blank_{split}.json", question_records(example_set, names))
    writer.write_json(prefix + TITLES, titles)
    return counts
