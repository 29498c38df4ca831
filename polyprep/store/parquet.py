"""Tables to and from the bytes of a Parquet file."""

from collections.abc import Sequence
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq


def to_parquet(table: pa.Table, **options: Any) -> memoryview:
    """`options` are those of `pyarrow.parquet.write_table`."""
    sink = pa.BufferOutputStream()
    pq.write_table(table.combine_chunks(), sink, **{"compression": "zstd"} | options)
    return memoryview(sink.getvalue())


def parquet_writer(file: BinaryIO, schema: pa.Schema) -> pq.ParquetWriter:
    """For a table that is written piece by piece."""
    return pq.ParquetWriter(file, schema, compression="zstd")


def from_parquet(data: bytes, columns: Sequence[str] | None = None) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(data)).read(columns, use_threads=False)
