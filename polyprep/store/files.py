"""The files of an input, be it a folder, a tar or a zip. Inputs are only ever read."""

import hashlib
import json
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import IO, NamedTuple

from polyprep.store.console import log
from polyprep.store.disk import file_size, sync, write_atomically
from polyprep.store.errors import PolyprepError
from polyprep.store.settings import PathLike

# Pictures that polyprep cannot decode. They count as images all the same, so that each is reported by name.
UNSUPPORTED_SUFFIXES = (".jxl", ".jp2", ".psd", ".svg", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2")
# In order of preference, where an item has several files.
IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".png", ".webp", ".heic", ".heif", ".hif", ".avif", ".jfif", ".jpe", ".pjpeg", ".pjp",
    ".tif", ".tiff", ".bmp", ".gif", *UNSUPPORTED_SUFFIXES,
)  # fmt: skip
LABEL_SUFFIXES = (".json", ".txt", ".csv")
MAX_IMAGE_BYTES = 64 << 20
MAX_LABEL_BYTES = 2 << 30
MAX_ARCHIVE_BYTES = 200 << 30


class Member(NamedTuple):
    """A file of an input, as a range of bytes on disk. `stamp` changes when its content may have."""

    name: str
    file: str
    offset: int
    size: int
    stamp: str

    @property
    def basename(self) -> str:
        return self.name.rpartition("/")[2].lower()

    @property
    def is_image(self) -> bool:
        return self.name.lower().endswith(IMAGE_SUFFIXES)

    def read(self) -> bytes:
        with open(self.file, "rb", buffering=0) as file:
            file.seek(self.offset)
            return file.read(self.size)


def single_file(path: PathLike) -> Member:
    if not os.path.isfile(path):
        raise PolyprepError(f"{path}: no such file")
    return _member(str(path), os.path.abspath(path), os.stat(path))


def _member(name: str, file: str, status: os.stat_result) -> Member:
    return Member(name, file, 0, status.st_size, f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}")


def _is_system(part: str) -> bool:
    return part == "__MACOSX" or (part.startswith(".") and part not in (".", ".."))


def _is_wanted(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES + LABEL_SUFFIXES)


def _walk(folder: str, prefix: str = "", above: tuple[str, ...] = ()) -> Iterator[Member]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if _is_system(entry.name):
            continue
        if entry.is_dir():
            real = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
            if real != folder and real not in above:  # a link back up would never end
                yield from _walk(real, f"{prefix}{entry.name}/", (*above, folder))
        elif _is_wanted(entry.name) and entry.is_file():
            yield _member(prefix + entry.name, entry.path, entry.stat())


def _archive_entries(path: Path) -> Iterator[tuple[str, int, Callable[[], IO[bytes] | None]]]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zipped:
            for entry in zipped.infolist():
                yield entry.filename, entry.file_size, partial(zipped.open, entry)
        return
    with tarfile.open(path) as tarred:
        for info in tarred:
            if info.isfile() or info.islnk():
                yield info.name, info.size, partial(tarred.extractfile, info)
        while tarred.fileobj.read(1 << 20):  # gzip checks its sum only at the very end
            pass


class FileTree:
    """An archive is spooled once into one file under `work`, so no member's name is ever used as a path."""

    def __init__(self, path: PathLike, work: Path) -> None:
        self.path = Path(path)
        self.work = work
        if not self.path.exists():
            raise PolyprepError(f"{path}: no such folder or archive")

    @cached_property
    def stamp(self) -> str:
        members = self.members if self.path.is_dir() else [single_file(self.path.resolve())]
        text = "\n".join(f"{member.name} {member.stamp}" for member in members)
        return hashlib.sha256(os.fsencode(text)).hexdigest()[:20]

    @cached_property
    def members(self) -> list[Member]:
        if self.path.is_dir():
            return list(_walk(os.path.realpath(self.path)))
        spool, index = self.work / f"{self.stamp}.spool", self.work / f"{self.stamp}.json"
        if not file_size(index):
            log.info("Reading %s", self.path)
            self.work.mkdir(parents=True, exist_ok=True)
            try:
                with spool.open("wb") as file:
                    entries = {entry[0]: entry for entry in self._spool(file)}  # of two namesakes the last counts
            except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
                if getattr(error, "errno", None):
                    raise
                cause = str(error).splitlines()[0].rstrip(":")
                raise PolyprepError(f"{self.path}: not a whole .zip or .tar archive ({cause})") from None
            sync(spool)  # the index vouches for it
            write_atomically(index, json.dumps(sorted(entries.values())).encode())
        return [Member(name, str(spool), *rest) for name, *rest in json.loads(index.read_bytes())]

    def _spool(self, file: IO[bytes]) -> Iterator[tuple[str, int, int, str]]:
        for raw_name, size, open_entry in _archive_entries(self.path):
            parts = [part for part in raw_name.replace("\\", "/").split("/") if part not in ("", ".")]
            name = "/".join(parts)
            if not _is_wanted(name) or any(map(_is_system, parts)):
                continue
            if size > (MAX_IMAGE_BYTES if name.lower().endswith(IMAGE_SUFFIXES) else MAX_LABEL_BYTES):
                yield name, 0, size, "oversized"  # readers refuse it by its size
                continue
            if file.tell() + size > MAX_ARCHIVE_BYTES:
                raise PolyprepError(f"{self.path}: unpacks to more than the limit of {MAX_ARCHIVE_BYTES >> 30} GB")
            if entry := open_entry():
                data = entry.read()
                yield name, file.tell(), len(data), hashlib.sha256(data).hexdigest()
                file.write(data)
