"""The layout that github.com/owj0421/outfit-transformer reads at commit 06b0b94."""

import html
import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.curate.settings import BY_PRODUCT
from polyprep.dataset.reading import Dataset
from polyprep.exports.json_lists import write_json_list
from polyprep.exports.pictures import pictures_step
from polyprep.images.normalization import transform_of
from polyprep.store.draft import Draft
from polyprep.store.settings import Workers
from polyprep.store.stage import Stage

VERSION = "2"
INSIDE_DATASET = "outfit_transformer"
NAMES = pa.list_(pa.string())


def _own_descriptions(dataset: Dataset, rows: pa.ChunkedArray) -> list[str]:
    """Never the outfit's description: items that share one would mark an outfit as real."""
    if dataset.source.is_catalogue:
        if "description" not in dataset.source.attributes:
            return [""] * len(rows)
        product_rows = dataset.table("items", ["product_row"])[0].take(rows)
        return dataset.texts(dataset.table("products", ["description"])[0].take(product_rows))
    extras = dataset.table("items", ["extra"])[0].take(rows).to_pylist()
    found = [json.loads(extra).get("description") if extra else None for extra in extras]
    return [html.unescape(text) if isinstance(text, str) else "" for text in found]


def _item_metadata(dataset: Dataset) -> pa.Table:
    own_ids = ["product_id"] if dataset.source.is_catalogue else []
    items = dataset.table("kept_items", ["item_id", "category_id", "semantic_category", "name", "row", *own_ids])
    items = items.take(np.sort(np.unique(items["item_id"], return_index=True)[1]))
    titles, category_names = dataset.texts(items["name"]), dataset.category_names()
    categories = [[category_names[key]] if key in category_names else [] for key in items["category_id"].to_pylist()]
    return pa.table(
        {
            "item_id": items["item_id"],
            "url_name": titles,
            "title": titles,
            "description": _own_descriptions(dataset, items["row"]),
            "categories": pa.array(categories, NAMES),
            "related": pa.array([[name.lower() for name in names] for names in categories], NAMES),
            **{name: items[name] for name in ("category_id", "semantic_category", *own_ids)},
        }
    )


def _write_split(stage: Stage, folder: str, dataset: Dataset, negatives: str, split: str) -> int:
    own_ids = ["outfit_id"] if dataset.source.is_catalogue else []
    outfits = dataset.table("kept_outfits", ["set_id", "item_ids", *own_ids, "description"], split)
    write_json_list(stage, f"{folder}/{split}.json", outfits.drop_columns("description"))

    examples = dataset.table(f"negatives/{negatives}", ["label", "item_ids", "likes", "set_id"], split)
    sources = pc.index_in(examples["set_id"], outfits["set_id"].combine_chunks())
    descriptions = pa.array(dataset.texts(outfits["description"]), pa.string()).take(sources)
    records = pa.table([*examples.columns[:3], descriptions], ["label", "question", "likes", "desc"])
    write_json_list(stage, f"{folder}/compatibility/{split}.json", records, {"likes": "label", "desc": "label"})

    blanks = dataset.table(f"blanks/{negatives}", ["question_ids", "answer_ids", "label"], split)
    questions = blanks.rename_columns(["question", "answers", "label"])
    write_json_list(stage, f"{folder}/fill_in_the_blank/{split}.json", questions)
    return len(examples)


def export_steps(draft: Draft, dataset: Dataset, negatives: str, workers: Workers) -> None:
    """Export into `draft`, which is the dataset's own or that of a separate folder."""
    dataset.negative_set(negatives)
    prefix = f"{INSIDE_DATASET}/" if draft.kind == "dataset" else ""
    source = dataset.source
    has_disjoint_splits = source.split.by == BY_PRODUCT if source.split else source.variant == "disjoint"
    is_disjoint = has_disjoint_splits or dataset.step("filter").settings["disjoint"]
    folder = prefix + ("disjoint" if is_disjoint else "nondisjoint")
    metadata, constants = f"{prefix}item_metadata.json", f"{prefix}normalization.json"

    def make(stage: Stage) -> dict[str, Any]:
        records = _item_metadata(dataset)
        write_json_list(stage, metadata, records)
        if transform := transform_of(dataset):
            stage.write_json(constants, {"mode": transform.mode} | transform.reference.model_dump(), indent=2)
        counts = {split: _write_split(stage, folder, dataset, negatives, split) for split in dataset.splits}
        return {"items": len(records), "examples": counts}

    draft.step(
        "export/labels",
        make,
        version=VERSION,
        settings={"negatives": negatives},
        needs=dataset.folder.fingerprints("filter", "normalize", f"negatives/{negatives}"),
        outputs=[folder, metadata, constants],
    )
    if dataset.has_images:
        pictures_step(draft, dataset, f"{prefix}images", workers)
    else:
        draft.drop("export/images")
