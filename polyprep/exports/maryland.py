"""The layout of the Maryland dump, which the Bi-LSTM of Han et al. and the graph models read."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.curate.taxonomy import stored_kinds
from polyprep.dataset.ragged import RaggedArray, distinct
from polyprep.dataset.splits import SPLITS
from polyprep.exports.contents import Contents, question_records, write_compatibility_lines
from polyprep.sources.maryland import COMPATIBILITY_NAMES, QUESTIONS_NAMES, STATED_TYPE, USUAL_NAME
from polyprep.store.stage import Writer

CATEGORIES = "category_id.txt"
FIRST_NEW_SET_ID = 100_000_001
UNKNOWN_PRICE = -1


def outputs(contents: Contents) -> list[str]:
    return [*map(USUAL_NAME.format, SPLITS), CATEGORIES, COMPATIBILITY_NAMES[0], QUESTIONS_NAMES[0]]


def set_ids_of(contents: Contents) -> np.ndarray:
    """For each item row. An item's id there is its set id and its index, so sets 1 and 11 may need new ids."""
    item_ids = pc.replace_substring(contents.use_names(contents.set_ids), "_", "").cast(pa.int64())
    if len(distinct(np.asarray(item_ids))) == len(item_ids):
        return contents.set_ids
    return FIRST_NEW_SET_ID + distinct(contents.set_ids).searchsorted(contents.set_ids)


def image_names(contents: Contents) -> pa.ChunkedArray:
    """For each item row."""
    return pc.replace_substring(contents.use_names(set_ids_of(contents)), "_", "/")


def _item_records(contents: Contents, rows: np.ndarray) -> pa.ChunkedArray:
    dataset = contents.dataset
    columns = [
        "index",
        "name",
        "price",
        "likes",
        "image_url",
        "item_id",
        "product_id",
        "category_id",
        "semantic_category",
    ]
    items = dataset.table("items", columns).take(rows)
    image = items["image_url"].fill_null("")
    if dataset.source.name != "maryland":  # readers take the product's id from the end of the URL
        image = pc.binary_join_element_wise("?tid=", items["item_id"].cast(pa.string()), "")
    records = {
        "index": items["index"],
        "name": items["name"].fill_null(""),
        "price": pc.if_else(pc.is_finite(items["price"]), items["price"], None).fill_null(UNKNOWN_PRICE),
        "likes": items["likes"],
        "image": image,
        "categoryid": items["category_id"],
        STATED_TYPE: stored_kinds(dataset, items)[1],
    }
    if dataset.source.is_catalogue:
        records["product_id"] = items["product_id"]
    return pa.table(records).to_struct_array()


def write(writer: Writer, prefix: str, contents: Contents) -> dict[str, int]:
    """Return the examples of the test split, the only one that has any in this layout."""
    dataset = contents.dataset
    set_ids = set_ids_of(contents)
    counts = {}
    lines = (f"{key} {' '.join(name.split())}\n" for key, name in dataset.category_names().items())
    writer.write(prefix + CATEGORIES, "".join(lines).encode())
    for split in dataset.splits:
        outfits, labels, example_set = contents.split(split)
        items = RaggedArray(np.arange(len(outfits.rows)), outfits.sizes).to_arrow(_item_records(contents, outfits.rows))
        texts = {"name": "name", "desc": "description", "date": "date", "set_url": "url", "image": "image_url"}
        records = {"set_id": pa.array(set_ids[outfits.rows[outfits.starts]]).cast(pa.string()), "items": items}
        records |= {key: labels[column].fill_null("") for key, column in texts.items()}
        records |= {key: labels[key] for key in ("likes", "views", *["outfit_id"] * dataset.source.is_catalogue)}
        writer.write_json(prefix + USUAL_NAME.format(split), pa.table(records).to_pylist())
        if split == "test" and example_set:
            names = contents.use_names(set_ids)
            write_compatibility_lines(writer, prefix + COMPATIBILITY_NAMES[0], example_set, names)
            questions = question_records(example_set, names)
            for question, label in zip(questions, example_set.blanks.labels.tolist(), strict=True):
                question["answers"].insert(0, question["answers"].pop(label))  # its readers take the first for right
            writer.write_json(prefix + QUESTIONS_NAMES[0], questions)
            counts[split] = len(example_set.examples.labels)
    return counts
