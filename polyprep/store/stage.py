"""Where a step writes until it is committed, and how its shards resume."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, Protocol

from polyprep.store.disk import file_sha256, file_size, stream_sha256, write_atomically
from polyprep.store.folder import WORK, FileRecord
from polyprep.store.parallel import parallel_map
from polyprep.store.settings import Workers, fingerprint


class Sized(Protocol):
    """A unit of parallel work, and how many photos it has."""

    @property
    def size(self) -> int: ...


Written = dict[str, tuple[int, str]]  # size and SHA-256, by path within the folder


def _link_or_copy(source: str, target: str) -> None:
    Path(target).unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:  # another file system, or one without hard links
        shutil.copyfile(source, target)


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
            sha256 = stream_sha256(file)
            self.written[name] = (file.tell(), sha256)


class Stage(Writer):
    """One step's outputs, laid out as they will be in the folder."""

    def __init__(self, root: Path, committed: Path, step: str, version: str) -> None:
        super().__init__(root)
        self.committed = committed
        self.version = version
        self.receipts = receipts_of(step)
        self.inputs: dict[str, str] = {}
        self.listing: str | None = None

    def run_shards[Unit: Sized](
        self, work: Callable[[Writer, Unit], None], units: Mapping[str, Unit], workers: Workers, label: str
    ) -> None:
        """Run `work` on each unit that no earlier run finished. A unit's key covers all that its files depend on."""
        units = {fingerprint(self.version, key): unit for key, unit in units.items()}
        done = {key: written for key in units if (written := self._reuse(key)) is not None}
        todo = [(key, unit) for key, unit in units.items() if key not in done]
        todo.sort(key=lambda keyed: -keyed[1].size)  # or else a large unit that starts last keeps the others waiting
        run = partial(_run_shard, work, self.root, self.receipts)
        done |= dict(parallel_map(run, todo, workers, label, photos=sum(unit.size for _, unit in todo)))
        for key in units:
            self.written |= done[key]

    def write_checksum_file(self, listing: str) -> None:
        """Move the hashes of all files so far out of the manifest, into a file that `sha256sum -c` reads."""
        start = listing.rfind("/") + 1
        lines = "".join(f"{sha256}  {name[start:]}\n" for name, (_, sha256) in self.written.items())
        self.written, self.listing = {}, listing
        self.write(listing, lines.encode())

    def records(self) -> dict[str, FileRecord]:
        return {name: FileRecord(bytes=size, sha256=sha256) for name, (size, sha256) in self.written.items()}

    def _reuse(self, key: str) -> Written | None:
        """The files of a unit that this stage, or the committed step, has finished already."""
        name = f"{self.receipts}/{key}.json"
        staged = _read_receipt(self.root / name)
        # Staged files were never synced, so a power cut may have spoiled them.
        if staged and _has_sizes(self.root, staged) and _has_hashes(self.root, staged):
            return staged
        committed = _read_receipt(self.committed / name)
        if not (committed and _has_sizes(self.committed, committed)):
            return None
        for file in committed:
            _link_or_copy(f"{self.committed}/{file}", self.path_of(file))
        _write_receipt(self.root / name, committed)
        return committed


def _has_sizes(root: Path, written: Written) -> bool:
    return all(file_size(f"{root}/{file}") == size for file, (size, _) in written.items())


def _has_hashes(root: Path, written: Written) -> bool:
    return all(file_sha256(f"{root}/{file}") == sha256 for file, (_, sha256) in written.items())


def _read_receipt(path: Path) -> Written | None:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):  # a receipt that a power cut emptied is as good as none
        return None


def _write_receipt(path: Path, written: Written) -> None:
    write_atomically(path, json.dumps(written).encode(), durable=False)


def _run_shard[Unit: Sized](
    work: Callable[[Writer, Unit], None], root: Path, receipts: str, keyed: tuple[str, Unit]
) -> tuple[str, Written]:
    key, unit = keyed
    writer = Writer(root)
    work(writer, unit)
    _write_receipt(root / receipts / f"{key}.json", writer.written)
    return key, writer.written
