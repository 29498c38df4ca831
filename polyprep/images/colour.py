"""From a photo's own colours to 8-bit sRGB on white."""

import io
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageCms

WHITE = (255, 255, 255)
SRGB_TOLERANCE = 2  # levels by which the many sRGB profiles differ from each other
_PROFILE_SPACES = {"RGB": b"RGB ", "L": b"GRAY", "CMYK": b"CMYK"}


def _test_colours(mode: str) -> Image.Image:
    """Every grey and, in RGB, a grid through the colour cube."""
    if mode == "L":
        return Image.fromarray(np.arange(256, dtype=np.uint8)[None])
    steps = np.arange(0, 256, 51, dtype=np.uint8)
    grid = np.stack(np.meshgrid(steps, steps, steps), axis=-1).reshape(-1, 3)
    greys = np.arange(256, dtype=np.uint8)[:, None].repeat(3, axis=1)
    return Image.fromarray(np.concatenate([grid, greys])[None])


@lru_cache(maxsize=64)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that changes nothing, or that a viewer would pass over as broken or meant for another mode."""
    if profile[16:20] != _PROFILE_SPACES.get(mode):
        return None
    try:
        # Without its one-pixel cache, a transform can be shared between threads.
        transform = ImageCms.buildTransform(
            io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except ImageCms.PyCMSError:
        return None
    if mode == "CMYK":
        return transform
    colours = _test_colours(mode)
    change = np.asarray(transform.apply(colours), np.int16) - np.asarray(colours.convert("RGB"))
    return transform if np.abs(change).max() > SRGB_TOLERANCE else None


def _to_8_bit_grey(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, and forgets which level is transparent."""
    levels = np.asarray(image)
    white = 1 if image.mode == "F" and np.nanmax(levels) <= 1 else 255 if image.mode == "F" else 65535
    grey = Image.fromarray(np.rint(np.nan_to_num(levels).clip(0, white) * (255 / white)).astype(np.uint8))
    if (transparent := image.info.get("transparency")) is not None:
        grey.putalpha(Image.fromarray(levels != transparent).convert("L"))
    return grey


def as_srgb(image: Image.Image) -> Image.Image:
    """Apply the colour profile and put transparency on white. The image itself, if it needs no change."""
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = _to_8_bit_grey(image)
    colour_mode = "CMYK" if image.mode == "CMYK" else "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    alpha = None
    if image.has_transparency_data:
        image = image.convert("RGBA")
        alpha = image.getchannel("A")
    if image.mode != colour_mode:
        image = image.convert(colour_mode)
    if transform := isinstance(profile, bytes) and _to_srgb(profile, colour_mode):
        image = transform.apply(image)
    if image.mode != "RGB":
        image = image.convert("RGB")
    return image if alpha is None else Image.composite(image, Image.new("RGB", image.size, WHITE), alpha)


def backdrop_colour(image: Image.Image) -> int:
    """The colour of an RGB photo's corners as 0xRRGGBB. A garment may reach one, so each channel takes their median."""
    corners: list[Any] = [image.getpixel((x, y)) for x in (0, -1) for y in (0, -1)]
    return int.from_bytes(sorted(levels)[2] for levels in zip(*corners, strict=True))
