"""Simple drawings of garments, for the generated dump."""

import numpy as np
from PIL import Image, ImageDraw

Colour = tuple[int, int, int]
SIDE = 200


def _mirrored(*half: tuple[int, int]) -> list[tuple[int, int]]:
    return [*half, *((100 - x, y) for x, y in reversed(half))]


# Outlines on a 100 by 100 grid.
SHAPES = {
    "top": _mirrored((50, 22), (38, 14), (20, 20), (5, 42), (18, 50), (27, 38), (27, 88)),
    "jacket": _mirrored((50, 45), (38, 8), (20, 15), (4, 78), (16, 81), (26, 40), (24, 92), (48, 92)),
    "dress": _mirrored((50, 16), (41, 4), (34, 5), (35, 24), (39, 40), (16, 94)),
    "skirt": _mirrored((34, 18), (32, 28), (10, 84)),
    "trousers": _mirrored((31, 5), (23, 96), (43, 96), (50, 34)),
    "boot": [(24, 12), (54, 12), (56, 56), (90, 72), (92, 86), (46, 86), (42, 79), (40, 88), (22, 88)],
    "shoe": [(8, 42), (30, 50), (44, 40), (66, 56), (93, 62), (94, 74), (8, 74)],
    "bag": _mirrored((50, 10), (34, 15), (28, 38), (14, 38), (9, 90), (50, 90), (50, 38), (34, 38), (38, 20), (50, 15)),
    "hat": _mirrored((38, 26), (30, 34), (28, 56), (4, 64), (10, 73), (34, 76)),
    "lipstick": [(42, 24), (58, 10), (58, 44), (63, 44), (63, 92), (37, 92), (37, 44), (42, 44)],
    "lamp": _mirrored((36, 8), (20, 48), (47, 48), (47, 84), (32, 92)),
}


def _cloth(colour: Colour, pattern: str, rng: np.random.Generator) -> Image.Image:
    cloth = Image.new("RGB", (SIDE, SIDE), colour)
    pen = ImageDraw.Draw(cloth)
    step = int(rng.integers(16, 24))
    ink = tuple(value + 70 if sum(colour) < 380 else value - 70 for value in colour)
    for position in range(int(rng.integers(step)), SIDE, step):
        if pattern in ("striped", "checked"):
            pen.line([(0, position), (SIDE, position)], ink, 4)
        if pattern == "checked":
            pen.line([(position, 0), (position, SIDE)], ink, 4)
        if pattern == "dotted":
            for across in range(position // step % 2 * step // 2, SIDE, step):
                pen.circle((across, position), 3, ink)
    return cloth


def draw_item(shape: str, colour: Colour, pattern: str, rng: np.random.Generator) -> Image.Image:
    """The shape on white, cropped as product photos are. No two calls give the same pixels."""
    outline = (np.array(SHAPES[shape]) - 50) * rng.uniform(0.8, 1, 2) + 50 + rng.normal(0, 0.5, (len(SHAPES[shape]), 2))
    mask = Image.new("L", (2 * SIDE, 2 * SIDE))
    ImageDraw.Draw(mask).polygon((outline * SIDE / 50).ravel().tolist(), 255)
    mask = mask.reduce(2)
    red, green, blue = (np.array(colour) + rng.integers(-10, 11, 3)).clip(0, 255).tolist()
    picture = Image.composite(_cloth((red, green, blue), pattern, rng), Image.new("RGB", mask.size, "white"), mask)
    return picture.crop(mask.getbbox())
