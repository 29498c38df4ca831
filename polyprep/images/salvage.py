"""Cutting the metadata out of a file that Pillow refuses, in case its pixels are whole."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
JPEG_START_OF_SCAN = 0xDA
_TIFF_SIGNATURES = {b"II*\0": "<", b"MM\0*": ">"}
# Tags that only describe a TIFF, or point to directories that do: resolution, XMP, IPTC, Photoshop, EXIF and GPS.
_TIFF_DESCRIPTIONS = {282, 283, 296, 700, 33723, 34377, 34665, 34853, 40965}


def _png_chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The type and the whole bytes of each chunk."""
    start = len(PNG_SIGNATURE)
    while start < len(data):
        end = start + 12 + int.from_bytes(data[start : start + 4])
        yield data[start + 4 : start + 8], data[start:end]
        start = end


def _png(data: bytes, keep: tuple[bytes, ...]) -> bytes:
    def is_kept(kind: bytes, chunk: bytes) -> bool:
        is_critical = kind[:1].isupper()
        return is_critical or (kind in keep and zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:]))

    return PNG_SIGNATURE + b"".join(chunk for kind, chunk in _png_chunks(data) if is_kept(kind, chunk))


def _jpeg(data: bytes, keep: tuple[bytes, ...]) -> bytes:
    parts, start = [data[:2]], 2
    while data[start : start + 1] == b"\xff" and start + 4 < len(data) and data[start + 1] != JPEG_START_OF_SCAN:
        end = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        is_metadata = 0xE0 <= data[start + 1] <= 0xEF
        if not is_metadata or data[start + 4 : end].startswith(keep):
            parts.append(data[start:end])
        start = end
    return b"".join([*parts, data[start:]])


def _tiff(data: bytes, order: str) -> bytes:
    """Rewrite the first directory in place. All else stays where it is, since tags hold offsets."""
    with suppress(struct.error):
        (directory,) = struct.unpack_from(f"{order}I", data, 4)
        (count,) = struct.unpack_from(f"{order}H", data, directory)
        entries = [data[start : start + 12] for start in range(directory + 2, directory + 2 + 12 * count, 12)]
        kept = [entry for entry in entries if struct.unpack_from(f"{order}H", entry)[0] not in _TIFF_DESCRIPTIONS]
        rewritten = struct.pack(f"{order}H", len(kept)) + b"".join(kept) + bytes(4)
        return data[:directory] + rewritten + data[directory + len(rewritten) :]
    return data


def without_metadata(data: bytes) -> Iterator[bytes]:
    """Versions of the file with ever less metadata. What decides how it looks is the last to go."""
    if data.startswith(PNG_SIGNATURE):
        for keep in ((b"tRNS", b"eXIf", b"iCCP"), (b"tRNS", b"eXIf"), ()):
            yield _png(data, keep)
    elif data.startswith(b"\xff\xd8"):
        # Adobe's segment says how to read the colour channels.
        for keep in ((b"Adobe", b"ICC_PROFILE", b"Exif"), (b"Adobe", b"ICC_PROFILE"), (b"Adobe", b"Exif"), ()):
            yield _jpeg(data, keep)
    elif order := _TIFF_SIGNATURES.get(data[:4]):
        yield _tiff(data, order)
    elif data[4:8] == b"ftyp":
        yield data.replace(b"Exif", b"skip", 1)  # readers pass over an item of unknown type
