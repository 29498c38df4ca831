"""Where a step writes until it is committed, and how its shards resume."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeVar

from polyprep.store.folder import WORK, FileRecord
from polyprep.store.parallel import parallel_map
from polyprep.store.settings import Workers

Unit = TypeVar("Unit")
Written = dict[str, tuple[int, str]]  # size and SHA-256, by path within the folder


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_file = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        partial_file.write_bytes(data)
        partial_file.replace(path)
    finally:
        partial_file.unlink(missing_ok=True)


def _link_or_copy(source: str, target: str) -> None:
    Path(target).unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:  # another file system, or one without hard links
        shutil.copyfile(source, target)


def has_size(path: str | Path, size: int) -> bool:
    try:
        return os.stat(path).st_size == size
    except OSError:
        return False


def receipts_of(step: str) -> str:
    return f"{WORK}/receipts/{step.replace('/', '-')}"


class Writer:
    """Writes files under a root and notes their hashes."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.written: Written = {}
        self._folders: set[str] = set()

    def path_of(self, name: str) -> str:
        path = f"{self.root}/{name}"
        if (folder := os.path.dirname(path)) not in self._folders:
            os.makedirs(folder, exist_ok=True)
            self._folders.add(folder)
        return path

    def _open(self, name: str) -> BinaryIO:
        try:
            return open(self.path_of(name), "x+b")
        except FileExistsError:
            os.unlink(self.path_of(name))  # a leftover may be a hard link to a committed file
            return self._open(name)

    def write(self, name: str, data: bytes | memoryview, sha256: str | None = None) -> None:
        with self._open(name) as file:
            file.write(data)
        self.written[name] = (len(data), sha256 or hashlib.sha256(data).hexdigest())

    def write_json(self, name: str, value: object, indent: int | None = None) -> None:
        self.write(name, json.dumps(value, indent=indent, allow_nan=False).encode())

    @contextmanager
    def create(self, name: str) -> Iterator[BinaryIO]:
        """A file for a library to write to."""
        with self._open(name) as file:
            yield file
            file.seek(0)
            digest = hashlib.sha256()
            while block := file.read(1 << 16):
                digest.update(block)
            self.written[name] = (file.tell(), digest.hexdigest())


class Stage(Writer):
    """One step's outputs, laid out as they will be in the folder."""

    def __init__(self, root: Path, committed: Path, step: str) -> None:
        super().__init__(root)
        self.committed = committed
        self.receipts = receipts_of(step)
        self.inputs: dict[str, str] = {}
        self.listing: str | None = None

    def run_shards(
        self, work: Callable[[Writer, Unit], None], units: Mapping[str, Unit], workers: Workers, label: str
    ) -> None:
        """Run `work` on each unit that no earlier run finished. A unit's key covers all that its files depend on."""
        done = {key: written for key in units if (written := self._reuse(key)) is not None}
        todo = [(key, unit) for key, unit in units.items() if key not in done]
        run = partial(_run_shard, work, self.root, self.receipts)
        done |= dict(parallel_map(run, todo, workers, label))
        for key in units:
            self.written |= done[key]

    def list_apart(self, listing: str) -> None:
        """Move the hashes of all files so far out of the manifest, into a file that `sha256sum -c` reads."""
        start = listing.rfind("/") + 1
        lines = "".join(f"{sha256}  {name[start:]}\n" for name, (_, sha256) in self.written.items())
        self.written, self.listing = {}, listing
        self.write(listing, lines.encode())

    def records(self) -> dict[str, FileRecord]:
        return {name: FileRecord(bytes=size, sha256=sha256) for name, (size, sha256) in self.written.items()}

    def _reuse(self, key: str) -> Written | None:
        name = f"{self.receipts}/{key}.json"
        for root in (self.root, self.committed):
            if not (root / name).is_file():
                continue
            receipt = (root / name).read_bytes()
            written: Written = json.loads(receipt)
            if all(has_size(f"{root}/{file}", size) for file, (size, _) in written.items()):
                if root != self.root:
                    for file in written:
                        _link_or_copy(f"{root}/{file}", self.path_of(file))
                    write_atomically(self.root / name, receipt)
                return written
        return None


def _run_shard(
    work: Callable[[Writer, Unit], None], root: Path, receipts: str, keyed: tuple[str, Unit]
) -> tuple[str, Written]:
    key, unit = keyed
    writer = Writer(root)
    work(writer, unit)
    write_atomically(root / receipts / f"{key}.json", json.dumps(writer.written).encode())
    return key, writer.written
