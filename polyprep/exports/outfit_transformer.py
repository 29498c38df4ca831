"""The layout that github.com/owj0421/outfit-transformer reads at commit 06b0b94."""

import html
import json
from typing import Any

from polyprep.dataset.reading import Dataset, plain_texts
from polyprep.exports.pictures import pictures_step
from polyprep.images.normalization import transform_of
from polyprep.store.draft import Draft
from polyprep.store.settings import Workers
from polyprep.store.stage import Stage

VERSION = "2"
INSIDE_DATASET = "outfit_transformer"


def _own_description(extra: str | None) -> str:
    """Never the outfit's description: items that share one would mark an outfit as real."""
    description = json.loads(extra).get("description") if extra else None
    return html.unescape(description) if isinstance(description, str) else ""


def _item_metadata(dataset: Dataset) -> list[dict[str, Any]]:
    items = dataset.table("kept_items", ["item_id", "category_id", "semantic_category", "name", "row"])
    extras = dataset.table("items", ["extra"])[0].take(items["row"]).to_pylist()
    categories = dataset.table("categories")
    names = dict(zip(categories["category_id"].to_pylist(), plain_texts(categories["name"]), strict=True))
    lists = {category: ([name], [name.lower()]) for category, name in names.items()}
    columns = [column.to_pylist() for column in items.select(["item_id", "category_id", "semantic_category"]).columns]
    records: dict[int, dict[str, Any]] = {}
    for item_id, category, semantic, name, extra in zip(*columns, plain_texts(items["name"]), extras, strict=True):
        if item_id not in records:
            proper, related = lists.get(category, ([], []))
            records[item_id] = {
                "item_id": item_id,
                "url_name": name,
                "title": name,
                "description": _own_description(extra),
                "categories": proper,
                "related": related,
                "category_id": category,
                "semantic_category": semantic,
            }
    return list(records.values())


def _write_split(
    stage: Stage, folder: str, dataset: Dataset, negatives: str, split: str, descriptions: dict[int, str]
) -> int:
    stage.write_json(f"{folder}/{split}.json", dataset.table("kept_outfits", ["set_id", "item_ids"], split).to_pylist())
    examples = dataset.table(f"negatives/{negatives}", ["label", "item_ids", "likes", "set_id"], split)
    stage.write_json(
        f"{folder}/compatibility/{split}.json",
        [
            {"label": label, "question": ids} | ({"likes": likes, "desc": descriptions[set_id]} if label else {})
            for label, ids, likes, set_id in zip(*examples.to_pydict().values(), strict=True)
        ],
    )
    blanks = dataset.table(f"blanks/{negatives}", ["question_ids", "answer_ids", "label"], split)
    stage.write_json(
        f"{folder}/fill_in_the_blank/{split}.json", blanks.rename_columns(["question", "answers", "label"]).to_pylist()
    )
    return len(examples)


def export_steps(draft: Draft, dataset: Dataset, negatives: str, workers: Workers) -> None:
    """Export into `draft`, which is the dataset's own or that of a separate folder."""
    dataset.negative_set(negatives)
    prefix = f"{INSIDE_DATASET}/" if draft.kind == "dataset" else ""
    is_disjoint = dataset.source.variant == "disjoint" or dataset.step("filter").settings["disjoint"]
    folder = prefix + ("disjoint" if is_disjoint else "nondisjoint")
    metadata, constants = f"{prefix}item_metadata.json", f"{prefix}normalization.json"

    def make(stage: Stage) -> dict[str, Any]:
        outfits = dataset.table("kept_outfits", ["set_id", "description"])
        descriptions = dict(zip(outfits["set_id"].to_pylist(), plain_texts(outfits["description"]), strict=True))
        records = _item_metadata(dataset)
        stage.write_json(metadata, records)
        if transform := transform_of(dataset):
            stage.write_json(constants, {"mode": transform.mode} | transform.reference.model_dump(), indent=2)
        counts = {
            split: _write_split(stage, folder, dataset, negatives, split, descriptions) for split in dataset.splits
        }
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
