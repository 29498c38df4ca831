"""The files of an input, be it a folder, a tar, a zip or a Parquet file. Inputs are only ever read."""

import hashlib
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import IO

from polyprep.store.errors import PolyprepError
from polyprep.store.members import (
    IMAGE_SUFFIXES,
    LABEL_SUFFIXES,
    MAX_IMAGE_BYTES,
    MAX_LABEL_BYTES,
    PARQUET_SUFFIXES,
    Member,
    member_on_disk,
    single_file,
)
from polyprep.store.parquet_photos import open_parquet, photo_column, photo_entries
from polyprep.store.settings import PathLike, fingerprint
from polyprep.store.spool import MAX_SPOOL_BYTES, Entry, spooled

SIZE_LIMITS = {IMAGE_SUFFIXES: MAX_IMAGE_BYTES, LABEL_SUFFIXES: MAX_LABEL_BYTES, PARQUET_SUFFIXES: MAX_SPOOL_BYTES}
READ_SUFFIXES = tuple(suffix for suffixes in SIZE_LIMITS for suffix in suffixes)


def _is_system(part: str) -> bool:
    return part == "__MACOSX" or part.startswith("~$") or (part.startswith(".") and part not in (".", ".."))


def _walk(folder: str, prefix: str = "", above: tuple[str, ...] = ()) -> Iterator[Member]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if _is_system(entry.name):
            continue
        if entry.is_dir():
            real = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
            if real != folder and real not in above:  # a link back up would never end
                yield from _walk(real, f"{prefix}{entry.name}/", (*above, folder))
        elif entry.is_file():
            yield member_on_disk(prefix + entry.name, entry.path, entry.stat())


def _archived_files(path: Path) -> Iterator[tuple[str, int, Callable[[], IO[bytes] | None]]]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    yield entry.filename, entry.file_size, partial(zipped.open, entry)
        return
    with tarfile.open(path) as tarred:
        for info in tarred:
            if info.isfile() or info.islnk():
                yield info.name, info.size, partial(tarred.extractfile, info)
        while tarred.fileobj.read(1 << 20):  # gzip checks its sum only at the very end
            pass


def _archive_entries(path: Path) -> Iterator[Entry]:
    """A file of another kind, or past its limit, is only listed. Readers refuse the latter by its size."""
    for raw_name, size, open_entry in _archived_files(path):
        parts = [part for part in raw_name.replace("\\", "/").split("/") if part not in ("", ".")]
        name = "/".join(parts)
        if not any(map(_is_system, parts)):
            is_read = any(name.lower().endswith(suffixes) and size <= limit for suffixes, limit in SIZE_LIMITS.items())
            yield Entry(name, size, open_entry() if is_read else None)


class FileTree:
    """What an archive or a Parquet file holds is spooled under `work`, once and when first needed."""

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
    def _every_file(self) -> list[Member]:
        if self.path.is_dir():
            return list(_walk(os.path.realpath(self.path)))
        if self.path.suffix.lower() in PARQUET_SUFFIXES:
            return [single_file(self.path)._replace(name=self.path.name)]
        try:
            return spooled(_archive_entries(self.path), self.path, self.work / self.stamp)
        except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
            if getattr(error, "errno", None):
                raise
            cause = str(error).splitlines()[0].rstrip(":")
            raise PolyprepError(f"{self.path}: not a whole .zip or .tar archive ({cause})") from None

    @cached_property
    def members(self) -> list[Member]:
        """The files of a kind that polyprep reads."""
        return [member for member in self._every_file if member.name.lower().endswith(READ_SUFFIXES)]

    @property
    def other_names(self) -> list[str]:
        return [member.name for member in self._every_file if not member.name.lower().endswith(READ_SUFFIXES)]

    def location(self, member: Member) -> Path:
        """Where a user would look for it."""
        return self.path if self.path.name == member.name and self.path.is_file() else self.path / member.name

    @cached_property
    def photo_tables(self) -> list[Member]:
        """The Parquet files that hold photos."""
        found = []
        for member in self.members:
            if member.is_parquet:
                with open_parquet(member, self.location(member)) as parquet:
                    found += [member] if photo_column(parquet.schema_arrow) else []
        return found

    def images(self, photo_tables: list[Member] | None = None) -> list[Member]:
        """The image files, and the photos in all Parquet files or in these. One that several hold comes once."""
        embedded: dict[tuple[str, str], Member] = {}
        for table in self.photo_tables if photo_tables is None else photo_tables:
            location = self.location(table)
            stem = self.work / fingerprint(table.name, table.stamp)
            for photo in spooled(photo_entries(table, location), location, stem):
                embedded.setdefault((photo.basename, photo.stamp), photo)
        return [member for member in self.members if member.is_image] + list(embedded.values())
