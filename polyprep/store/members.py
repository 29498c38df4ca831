"""One file of an input, and the kinds of file that polyprep reads."""

import io
import os
from typing import Any, BinaryIO, NamedTuple

from polyprep.store.errors import PolyprepError
from polyprep.store.settings import PathLike

# Pictures that polyprep cannot decode. They count as images all the same, so that each is reported by name.
UNSUPPORTED_SUFFIXES = (".jxl", ".jp2", ".psd", ".svg", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2")
# In order of preference, where an item has several files.
IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".png", ".webp", ".heic", ".heif", ".hif", ".avif", ".jfif", ".jpe", ".pjpeg", ".pjp",
    ".tif", ".tiff", ".bmp", ".gif", *UNSUPPORTED_SUFFIXES,
)  # fmt: skip
PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_TEXT_SUFFIXES = (".json", ".txt", ".csv", ".tsv", ".jsonl", ".ndjson")
LABEL_SUFFIXES = (*_TEXT_SUFFIXES, *(f"{suffix}.gz" for suffix in _TEXT_SUFFIXES), *WORKBOOK_SUFFIXES)
MAX_IMAGE_BYTES = 64 << 20
MAX_LABEL_BYTES = 2 << 30


class Member(NamedTuple):
    """A file of an input, as a range of bytes on disk. `stamp` changes when its content may have."""

    name: str
    file: str
    offset: int
    size: int
    stamp: str
    sha256: str | None = None  # known for one that was spooled

    @property
    def basename(self) -> str:
        return self.name.rpartition("/")[2].lower()

    @property
    def is_image(self) -> bool:
        return self.name.lower().endswith(IMAGE_SUFFIXES)

    @property
    def is_parquet(self) -> bool:
        return self.name.lower().endswith(PARQUET_SUFFIXES)

    def read(self, most: int | None = None) -> bytes:
        with open(self.file, "rb", buffering=0) as file:
            file.seek(self.offset)
            return file.read(min(self.size, most or self.size))

    def open(self) -> BinaryIO:
        """For a member too large to read whole."""
        return io.BufferedReader(_Range(self))


class _Range(io.RawIOBase):
    """A member's bytes, as a file of their own."""

    def __init__(self, member: Member) -> None:
        self.member = member
        self.file = io.FileIO(member.file)
        self.file.seek(member.offset)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.file.tell() - self.member.offset

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        base = {os.SEEK_SET: 0, os.SEEK_CUR: self.tell(), os.SEEK_END: self.member.size}[whence]
        self.file.seek(self.member.offset + base + offset)
        return self.tell()

    def readinto(self, buffer: Any) -> int:
        remaining = max(0, self.member.size - self.tell())
        return self.file.readinto(memoryview(buffer)[:remaining])

    def close(self) -> None:
        self.file.close()
        super().close()


def member_on_disk(name: str, file: str, status: os.stat_result) -> Member:
    return Member(name, file, 0, status.st_size, f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}")


def single_file(path: PathLike) -> Member:
    if not os.path.isfile(path):
        raise PolyprepError(f"{path}: no such file")
    return member_on_disk(str(path), os.path.abspath(path), os.stat(path))
