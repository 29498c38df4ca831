"""Files that cannot be read where they lie, copied end to end into one. No entry's name is ever used as a path."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import IO, NamedTuple

from polyprep.store.console import log
from polyprep.store.disk import file_size, sync, write_atomically
from polyprep.store.errors import PolyprepError
from polyprep.store.members import Member

MAX_SPOOL_BYTES = 200 << 30
BLOCK_BYTES = 1 << 20


class Entry(NamedTuple):
    """A file to spool. One without `content` is only listed."""

    name: str
    size: int
    content: IO[bytes] | None


def _copy(entry: Entry, spool: IO[bytes]) -> tuple[str, int, int, str, str | None]:
    """A member's fields, less its file."""
    if entry.content is None:
        return entry.name, 0, entry.size, "unread", None
    start = spool.tell()
    digest = hashlib.sha256()
    while block := entry.content.read(BLOCK_BYTES):
        digest.update(block)
        spool.write(block)
    return entry.name, start, spool.tell() - start, digest.hexdigest(), digest.hexdigest()


def spooled(entries: Iterable[Entry], origin: Path, stem: Path) -> list[Member]:
    """The entries of `origin`, by name. They are read only if no earlier run has finished the spool at `stem`."""
    spool = stem.with_suffix(".spool")
    index = stem.with_suffix(".json")
    if not file_size(index):
        log.info("Reading %s", origin)
        stem.parent.mkdir(parents=True, exist_ok=True)
        records = {}
        with spool.open("wb") as file:
            for entry in entries:
                if entry.content and file.tell() + entry.size > MAX_SPOOL_BYTES:
                    raise PolyprepError(f"{origin}: unpacks to more than the limit of {MAX_SPOOL_BYTES >> 30} GB")
                records[entry.name] = _copy(entry, file)  # of two namesakes the last counts
        sync(spool)  # the index vouches for it
        write_atomically(index, json.dumps(sorted(records.values())).encode())
    return [Member(name, str(spool), *rest) for name, *rest in json.loads(index.read_bytes())]
