"""The layout that github.com/owj0421/outfit-transformer reads at commit 06b0b94."""

import pyarrow as pa
import pyarrow.compute as pc

from polyprep.exports.contents import Contents
from polyprep.exports.json_lists import write_json_list
from polyprep.store.stage import Writer

METADATA = "item_metadata.json"


def outputs(contents: Contents) -> list[str]:
    return [contents.variant, METADATA]


def _write_split(writer: Writer, folder: str, contents: Contents, split: str, item_ids: pa.ChunkedArray) -> int:
    dataset = contents.dataset
    own_ids = ["outfit_id"] if dataset.source.is_catalogue else []
    outfits, labels, example_set = contents.split(split, ["set_id", *own_ids, "description", "likes"])
    listing = labels.select(["set_id", *own_ids]).add_column(1, "item_ids", outfits.to_arrow(item_ids))
    write_json_list(writer, f"{folder}/{split}.json", listing)
    if example_set is None:
        return 0

    # Only a positive has likes and a description, which are those of its first item's outfit.
    examples, blanks = example_set.examples, example_set.blanks
    first_rows = examples.outfits.rows[examples.outfits.starts]
    sources = pc.index_in(contents.set_ids[first_rows], labels["set_id"].combine_chunks())
    records = {
        "label": examples.labels,
        "question": examples.outfits.to_arrow(item_ids),
        "likes": labels["likes"].take(sources),
        "desc": pa.array(dataset.texts(labels["description"]), pa.string()).take(sources),
    }
    only_positives = {"likes": "label", "desc": "label"}
    write_json_list(writer, f"{folder}/compatibility/{split}.json", pa.table(records), only_positives)

    questions = {"question": blanks.questions.to_arrow(item_ids), "answers": blanks.answers.to_arrow(item_ids)}
    write_json_list(writer, f"{folder}/fill_in_the_blank/{split}.json", pa.table(questions | {"label": blanks.labels}))
    return len(examples.labels)


def write(writer: Writer, prefix: str, contents: Contents) -> dict[str, int]:
    """Return the examples of each split."""
    write_json_list(writer, prefix + METADATA, contents.item_metadata())
    item_ids = contents.dataset.table("items", ["item_id"])[0]
    folder = prefix + contents.variant
    return {split: _write_split(writer, folder, contents, split, item_ids) for split in contents.dataset.splits}
