"""The one way from a file's bytes to RGB pixels."""

import io
import warnings
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from polyprep.store.errors import PolyprepError
from polyprep.store.files import MAX_IMAGE_BYTES, Member

MAX_PIXELS = 64_000_000
FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF"]
WHITE = (255, 255, 255)

# MAX_PIXELS is the stricter limit, and odd EXIF data does no harm.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", module=r"PIL\.(Tiff|Jpeg)ImagePlugin")


class BadImage(PolyprepError):
    """The message is the reason alone; callers know the file."""


class Decoded(NamedTuple):
    image: Image.Image
    mode: str  # as stored
    plain_jpeg: bool  # whether any reader gets these pixels from the bytes as they are


def read_image(member: Member) -> bytes:
    if member.size > MAX_IMAGE_BYTES:
        raise BadImage(f"oversized: more than {MAX_IMAGE_BYTES >> 20} MB")
    try:
        return member.read()
    except (PermissionError, FileNotFoundError) as error:
        raise BadImage(f"unreadable: {error.strerror}") from None


def decode(data: bytes) -> Decoded:
    """Decode in full, turn upright, put transparency on white and convert to 8-bit RGB."""
    if not data:
        raise BadImage("empty file")
    oversized = BadImage(f"oversized: more than {MAX_PIXELS // 10**6} megapixels")
    try:
        image = _open(data)
        if image.width * image.height > MAX_PIXELS:
            raise oversized
        if min(image.size) < 2:
            raise BadImage(f"too small: {image.width}x{image.height} pixels")
        image.load()
        rgb = upright_rgb(image)
        return Decoded(rgb, image.mode, image.format == "JPEG" and rgb is image)
    except Image.DecompressionBombError:
        raise oversized from None
    except UnidentifiedImageError:
        raise BadImage("not an image") from None
    except (OSError, SyntaxError, ValueError, EOFError):
        raise BadImage("truncated or corrupt") from None


def _open(data: bytes) -> Image.Image:
    if data[4:8] != b"ftyp":
        return Image.open(io.BytesIO(data), formats=FORMATS)
    import pi_heif  # slow to import, and only phone photos need it

    pi_heif.register_heif_opener()
    return Image.open(io.BytesIO(data), formats=["HEIF"])


def upright_rgb(image: Image.Image) -> Image.Image:
    """The image itself, if it needs no change."""
    if "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation, 1) in range(2, 9):
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16-bit values at 255
        image = Image.fromarray(np.rint(np.asarray(image).clip(0, 65535) / 257).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, WHITE), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def square(image: Image.Image, side: int) -> Image.Image:
    """Fit the image on a white square. Items are tall or wide, so a crop would cut them."""
    width, height = (max(1, round(length * side / max(image.size))) for length in image.size)
    canvas = Image.new("RGB", (side, side), WHITE)
    small = image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=3.0)
    canvas.paste(small, ((side - width) // 2, (side - height) // 2))
    return canvas
