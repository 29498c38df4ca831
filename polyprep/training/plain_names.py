"""Outfits as a person might type them, with a word or two for each item. They are a reference for style."""

import numpy as np

from polyprep.dataset.ragged import RaggedArray

GARMENTS = {
    "top": "top, t-shirt, shirt, blouse, sweater, tank top, hoodie, vest, pullover, tunic",
    "outer": "jacket, blazer, coat, cardigan, raincoat",
    "bottom": "skirt, trousers, pants, jeans, shorts, leggings",
    "whole": "dress, jumpsuit, suit, romper",
    "shoes": "shoes, boots, sneakers, sandals, heels, flats, loafers, pumps",
    "bag": "bag, backpack, clutch, handbag, tote",
    "accessory": "belt, hat, cap, scarf, gloves, sunglasses",
    "jewellery": "necklace, earrings, bracelet, ring, watch",
}
CHANCES = [0.7, 0.4, 0.65, 0.15, 0.75, 0.35, 0.45, 0.25]  # that an outfit has one of each kind
COLOURS = ("", "black", "white", "blue", "red", "brown", "grey")
SHARE_WITH_COLOURS = 0.25

_BY_KIND = [garments.split(", ") for garments in GARMENTS.values()]
PLAIN_NAMES = [f"{colour} {garment}".strip() for garments in _BY_KIND for garment in garments for colour in COLOURS]


def plain_outfits(count: int) -> RaggedArray:
    """Up to so many, as places in PLAIN_NAMES. Half are whole outfits, and half any three garments."""
    rng = np.random.default_rng(0)
    kind_sizes = np.array(list(map(len, _BY_KIND)))
    has_kind = rng.random((count // 2, len(kind_sizes))) < CHANCES
    of_each_kind = np.cumsum(kind_sizes) - kind_sizes + rng.integers(kind_sizes, size=has_kind.shape)
    whole = RaggedArray(of_each_kind[has_kind], has_kind.sum(axis=1))
    any_three = RaggedArray(rng.integers(kind_sizes.sum(), size=3 * len(whole)), np.full(len(whole), 3))
    outfits = RaggedArray.join(whole.take(whole.sizes > 1), any_three)

    has_colours = (rng.random(len(outfits)) < SHARE_WITH_COLOURS)[outfits.group_index]
    colours = rng.integers(1, len(COLOURS), len(outfits.rows)) * has_colours
    return RaggedArray(outfits.rows * len(COLOURS) + colours, outfits.sizes)
