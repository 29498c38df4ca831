"""Writing, syncing and hashing single files."""

import errno
import hashlib
import os
from pathlib import Path
from typing import BinaryIO

HASH_BLOCK_BYTES = 1 << 18


def user_cache() -> Path:
    """Where polyprep keeps what belongs to no folder of its own."""
    from platformdirs import user_cache_path  # most commands never need it

    return user_cache_path("polyprep")


def sync(path: str | Path) -> None:
    """Make a file's bytes, or a folder's list of names, outlast a power cut."""
    if os.name == "nt" and os.path.isdir(path):  # Windows cannot open a folder
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some network file systems have no sync
            raise
    finally:
        os.close(descriptor)


def write_atomically(path: Path, data: bytes | memoryview, durable: bool = True) -> None:
    """Readers see the old file or the new one. Unless `durable`, a power cut may leave it empty."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_file = path.with_name(f".{path.name[:50]}.{os.urandom(6).hex()}.tmp")
    try:
        partial_file.write_bytes(data)
        if durable:
            sync(partial_file)
        partial_file.replace(path)
    finally:
        partial_file.unlink(missing_ok=True)
    if durable:
        sync(path.parent)


def stream_sha256(file: BinaryIO) -> str:
    digest = hashlib.sha256()
    while block := file.read(HASH_BLOCK_BYTES):
        digest.update(block)
    return digest.hexdigest()


def file_sha256(path: str | Path) -> str:
    with open(path, "rb", buffering=0) as file:
        return stream_sha256(file)


def file_size(path: str | Path) -> int | None:
    """None for a file that is not there."""
    try:
        return os.stat(path).st_size
    except OSError:
        return None
