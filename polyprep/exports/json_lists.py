"""A table as a JSON list of objects, byte for byte as `json.dumps` gives it, but with no Python object for each row."""

import json
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from polyprep.store.stage import Writer

ROWS_AT_ONCE = 1 << 15


def _as_json(column: pa.Array) -> pa.Array:
    """Integers, texts, or lists of those."""
    if pa.types.is_list(column.type):
        offsets = pc.subtract(column.offsets, column.offsets[0])
        entries = pa.ListArray.from_arrays(offsets, _as_json(column.flatten()))
        return pc.binary_join_element_wise("[", pc.binary_join(entries, ", "), "]", "")
    if pa.types.is_integer(column.type):
        return column.cast(pa.string()).fill_null("null")
    encoded = column.dictionary_encode(null_encoding="encode")
    return pa.array(map(json.dumps, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)


def write_json_list(writer: Writer, name: str, table: pa.Table, only_where: Mapping[str, str] | None = None) -> None:
    """`only_where` names the columns that a row has only if its value in another column is not 0."""
    with writer.create(name) as file:
        file.write(b"[")
        for start in range(0, len(table), ROWS_AT_ONCE):
            piece = table.slice(start, ROWS_AT_ONCE)
            members = []
            for key in piece.column_names:
                member = pc.binary_join_element_wise(json.dumps(key), _as_json(piece[key].combine_chunks()), ": ")
                if only_where and key in only_where:
                    member = pc.if_else(piece[only_where[key]].combine_chunks().cast(pa.bool_()), member, None)
                members.append(member)
            objects = pc.binary_join_element_wise(*members, ", ", null_handling="skip")
            text = "{" + "}, {".join(objects.to_pylist()) + "}"
            file.write(b", " * (start > 0) + text.encode())
        file.write(b"]")
