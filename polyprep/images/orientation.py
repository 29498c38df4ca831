"""Turning a photo upright. Metadata is read for this one value, so that no other tag can cause trouble."""

import re
import struct
from contextlib import suppress

from PIL import Image

ORIENTATION_TAG = 0x0112
TRANSPOSITIONS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_INTEGER_FORMATS = {1: "B", 3: "H", 4: "I", 8: "h", 9: "i"}  # by TIFF field type
_XMP_ORIENTATION = re.compile(rb"""tiff:Orientation(?:\s*=\s*["']|\s*>\s*)([1-8])""")


def _from_exif(exif: bytes) -> int | None:
    tiff = exif.replace(b"Exif\0\0", b"", 2) if exif.startswith(b"Exif") else exif
    order = {b"II": "<", b"MM": ">"}.get(tiff[:2])
    if order is None:
        return None
    with suppress(struct.error):  # the block is cut before the tag
        (directory,) = struct.unpack_from(f"{order}I", tiff, 4)
        (entries,) = struct.unpack_from(f"{order}H", tiff, directory)
        for start in range(directory + 2, directory + 2 + 12 * entries, 12):
            tag, field_type = struct.unpack_from(f"{order}HH", tiff, start)
            if tag == ORIENTATION_TAG and field_type in _INTEGER_FORMATS:
                return struct.unpack_from(order + _INTEGER_FORMATS[field_type], tiff, start + 8)[0]
    return None


def _exif_of(image: Image.Image) -> bytes:
    if isinstance(exif := image.info.get("exif"), bytes):
        return exif
    with suppress(ValueError):  # ImageMagick's form in a PNG: three lines of heading, then hexadecimal
        return bytes.fromhex("".join(image.info.get("Raw profile type exif", "").split("\n")[3:]))
    return b""


def _from_xmp(image: Image.Image) -> int | None:
    xmp = image.info.get("xmp")
    match = _XMP_ORIENTATION.search(xmp) if isinstance(xmp, bytes) else None
    return int(match[1]) if match else None


def upright(image: Image.Image) -> Image.Image:
    """The loaded image as EXIF or, failing that, XMP says to show it. The image itself, if it needs no turn."""
    if image.format in ("TIFF", "HEIF"):  # their decoders have turned it already
        return image
    transposition = TRANSPOSITIONS.get(_from_exif(_exif_of(image)) or _from_xmp(image) or 1)
    return image if transposition is None else image.transpose(transposition)
