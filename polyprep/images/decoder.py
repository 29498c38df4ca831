"""The one way from a file's bytes to RGB pixels."""

import io
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PIL import Image, UnidentifiedImageError

from polyprep.images.colour import WHITE, as_srgb
from polyprep.images.orientation import upright
from polyprep.images.salvage import without_metadata
from polyprep.store.errors import PolyprepError
from polyprep.store.members import MAX_IMAGE_BYTES, UNSUPPORTED_SUFFIXES, Member

# Raise this when any file decodes to other pixels. Steps and cached features that depend on pixels are then redone.
DECODER_VERSION = "2"
MAX_PIXELS = 64_000_000
FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF"]


class BadImage(PolyprepError):
    """The message is the reason alone; callers know the file."""


class Decoded(NamedTuple):
    """A photo as a viewer shows it, with two facts about its file."""

    image: Image.Image
    mode: str  # as stored
    plain_jpeg: bool  # whether any reader gets these pixels from the bytes as they are


def read_image(member: Member) -> bytes:
    if member.basename.endswith(UNSUPPORTED_SUFFIXES):
        raise BadImage("unsupported format")
    if member.size > MAX_IMAGE_BYTES:
        raise BadImage(f"oversized: more than {MAX_IMAGE_BYTES >> 20} MB")
    try:
        return member.read()
    except (PermissionError, FileNotFoundError) as error:
        raise BadImage(f"unreadable: {error.strerror}") from None


def decode(data: bytes) -> Decoded:
    """Decode in full, to the upright 8-bit sRGB pixels that a viewer shows on a white page."""
    if not data:
        raise BadImage("empty file")
    try:
        return _decode(data)
    except _Unreadable as failure:
        for stripped in without_metadata(data):
            with suppress(_Unreadable):
                return _decode(stripped)._replace(plain_jpeg=False)
        raise BadImage(str(failure)) from None


class _Unreadable(Exception):
    """Pillow gave up on the file, which may be for its metadata alone."""


def _decode(data: bytes) -> Decoded:
    oversized = BadImage(f"oversized: more than {MAX_PIXELS // 10**6} megapixels")
    try:
        image = _open(data)
        if image.width * image.height > MAX_PIXELS:
            raise oversized
        if min(image.size) < 2:
            raise BadImage(f"too small: {image.width}x{image.height} pixels")
        stored_mode = image.mode
        _resolve_png_colour_key(image, data)
        shown = as_shown(image)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise oversized from None
    except UnidentifiedImageError:
        raise _Unreadable("not an image") from None
    except (PolyprepError, MemoryError):
        raise
    except Exception:  # on odd bytes, Pillow's plugins raise errors of nearly every class
        raise _Unreadable("truncated or corrupt") from None
    return Decoded(shown, stored_mode, image.format == "JPEG" and shown is image)


def _open(data: bytes) -> Image.Image:
    if data[4:8] != b"ftyp":
        return Image.open(io.BytesIO(data), formats=FORMATS)
    brands = data[8 : int.from_bytes(data[:4])]
    if b"avif" in brands or b"avis" in brands:
        return Image.open(io.BytesIO(data), formats=["AVIF"])
    if not any(brand in brands for brand in (b"hei", b"hev", b"mif1", b"msf1")):
        raise UnidentifiedImageError  # a video, most likely
    try:
        import pillow_heif
    except ImportError:
        # Not a BadImage: the photo is sound, and must not be dropped for want of a decoder.
        raise PolyprepError("HEIC photos need polyprep's 'heic' extra: run `pip install pillow-heif`") from None
    pillow_heif.register_heif_opener()
    return Image.open(io.BytesIO(data), formats=["HEIF"])


def _resolve_png_colour_key(image: Image.Image, data: bytes) -> None:
    """Pillow scales a PNG's samples to 8 bits, but not the one colour that the file calls transparent."""
    if image.format != "PNG" or (key := image.info.get("transparency")) is None:
        return
    bits = data[24]
    if image.mode == "L" and bits < 8 and key < 2**bits:  # from 13.1 on, Pillow has scaled this one
        image.info["transparency"] = key * 255 // (2**bits - 1)
    elif image.mode == "RGB" and bits == 16:
        low_bytes = Image.open(io.BytesIO(data), formats=["PNG"])
        low_bytes.tile = [tile._replace(args="RGB;16L") for tile in low_bytes.tile]
        samples = 256 * np.asarray(image, np.uint16) + np.asarray(low_bytes)
        del image.info["transparency"]
        image.putalpha(Image.fromarray((samples != key).any(axis=-1)).convert("L"))


def as_shown(image: Image.Image) -> Image.Image:
    """An opened image as a viewer shows it. The image itself, if it needs no change."""
    image.load()
    shown = as_srgb(upright(image))
    if shown is not image:
        shown.info = {}  # all of it has been applied, and must not be applied again
    return shown


def square(image: Image.Image, side: int) -> Image.Image:
    """Fit the image on a white square. Items are tall or wide, so a crop would cut them."""
    width, height = (max(1, round(length * side / max(image.size))) for length in image.size)
    canvas = Image.new("RGB", (side, side), WHITE)
    small = image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=3.0)
    canvas.paste(small, ((side - width) // 2, (side - height) // 2))
    return canvas
