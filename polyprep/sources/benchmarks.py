"""The original benchmarks. Both sources name an item there as `<set_id>_<index>`."""

import re
from typing import Annotated, Any, NotRequired, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, TypeAdapter

from polyprep.dataset.converted import use_names
from polyprep.dataset.ragged import RaggedArray
from polyprep.sources.labels import MAX_OUTFIT_ITEMS, Count, Dump, LabelFiles

References = Annotated[list[str], Field(min_length=1, max_length=MAX_OUTFIT_ITEMS)]
_NAMES = pa.list_(pa.string())


class Question(TypedDict):
    """A record of an original fill-in-the-blank file."""

    question: References
    answers: References
    blank_position: NotRequired[Count]


def _resolve(records: list[dict[str, Any]], schema: pa.Schema, items: pa.Table, lists: dict[str, str]) -> pa.Table:
    """Add the item rows that each list of names stands for (-1 where the dump lacks the item)."""
    table = pa.Table.from_pylist(records, schema)
    uses = use_names(items).combine_chunks()
    resolved = np.ones(len(table), bool)
    for column, row_column in lists.items():
        rows = np.asarray(pc.index_in(pc.list_flatten(table[column]), uses).fill_null(-1))
        groups = RaggedArray(rows, np.asarray(pc.list_value_length(table[column])))
        resolved &= groups.count(rows < 0) == 0
        table = table.append_column(row_column, groups.to_arrow())
    return table.append_column("resolved", pa.array(resolved))


def _compatibility(files: LabelFiles, dump: Dump) -> pa.Table:
    records = []
    for split, member in dump.compatibility_files.items():
        for number, line in enumerate(files.text(member).splitlines(), 1):
            if not (words := re.findall(r"[^\s,;]+", line)):
                continue
            if words[0] not in ("0", "1") or not 1 < len(words) <= MAX_OUTFIT_ITEMS + 1:
                raise files.error(member, f"line {number}: expected 0 or 1 and then items, got {line!r:.60}")
            records.append({"split": split, "label": int(words[0]), "items": words[1:]})
    schema = pa.schema({"split": pa.string(), "label": pa.int8(), "items": _NAMES})
    return _resolve(records, schema, dump.items, {"items": "item_rows"})


def _blanks(files: LabelFiles, dump: Dump) -> pa.Table:
    records = []
    for split, member in dump.blank_files.items():
        for number, question in enumerate(files.records(member, TypeAdapter(list[Question])), 1):
            own = question["question"][0].partition("_")[0]
            sets = [answer.partition("_")[0] for answer in question["answers"]]
            if own not in sets:
                raise files.error(member, f"record {number}: no answer comes from the question's set {own:.30}")
            records.append(question | {"split": split, "label": sets.index(own)})
    schema = pa.schema(
        {"split": pa.string(), "label": pa.int8(), "question": _NAMES, "answers": _NAMES, "blank_position": pa.int64()}
    )
    return _resolve(records, schema, dump.items, {"question": "question_rows", "answers": "answer_rows"})


def read_benchmarks(files: LabelFiles, dump: Dump) -> dict[str, pa.Table]:
    """Those that the dump has, by name."""
    tables = {"compatibility": _compatibility(files, dump), "blanks": _blanks(files, dump)}
    return {name: table for name, table in tables.items() if len(table)}
