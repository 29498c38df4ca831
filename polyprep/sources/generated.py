"""A generated Maryland dump and a generated catalogue. They show that the code works, never how good a model is."""

import io
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from polyprep.sources.drawings import Colour, draw_item
from polyprep.store.stage import Writer
from polyprep.store.table_writer import csv_bytes


class Look(NamedTuple):
    """What the products of one style look like and are called."""

    colours: dict[str, Colour]
    pattern: str
    words: tuple[str, ...]


LOOKS = {
    "boho": Look({"rust": (183, 85, 40), "mustard": (214, 166, 48)}, "dotted", ("fringed", "crochet", "paisley")),
    "goth": Look({"black": (24, 22, 28), "oxblood": (84, 16, 34)}, "plain", ("skull", "velvet", "occult")),
    "preppy": Look({"navy": (28, 44, 104), "green": (30, 104, 66)}, "checked", ("varsity", "argyle", "collegiate")),
    "sporty": Look({"lime": (140, 214, 40), "aqua": (30, 190, 214)}, "striped", ("running", "mesh", "training")),
    "romantic": Look({"pink": (238, 160, 184), "lilac": (190, 160, 224)}, "dotted", ("lace", "ruffled", "rose")),
    "minimalist": Look({"grey": (150, 152, 156), "sand": (206, 192, 168)}, "plain", ("plain", "basic", "simple")),
    "punk": Look({"red": (208, 28, 36), "charcoal": (64, 64, 70)}, "checked", ("studded", "ripped", "spiked")),
    "beach": Look({"coral": (250, 122, 90), "sky": (120, 180, 240)}, "striped", ("tropical", "surf", "palm")),
}
# Polyvore's id, a name for it, the shape drawn and the noun used.
CATEGORIES = {
    4: ("Day Dresses", "dress", "dress"),
    9: ("Knee Length Skirts", "skirt", "skirt"),
    21: ("T-Shirts", "top", "tee"),
    25: ("Jackets", "jacket", "jacket"),
    28: ("Pants", "trousers", "trousers"),
    36: ("Tote Bags", "bag", "tote"),
    42: ("Boots", "boot", "boots"),
    49: ("Sneakers", "shoe", "sneakers"),
    55: ("Hats", "hat", "hat"),
    200: ("Lipstick", "lipstick", "lipstick"),
    4506: ("Table Lamps", "lamp", "lamp"),
}
EXTRAS = {25: 0.45, 36: 0.75, 55: 0.35, 200: 0.15, 4506: 0.08}  # the chance that an outfit has one
NOT_WORN = (200, 4506)
SEASONS = ("spring", "summer", "autumn")
SPLIT_SHARES = {"train": 0.7, "valid": 0.15, "test": 0.15}
DESCRIPTION_START = "A generated outfit with"
REUSED, OFF_STYLE = 0.5, 0.03


class _Shop:
    """The products of one split. As on Polyvore, outfits share some."""

    def __init__(self, rng: np.random.Generator, first_tid: int) -> None:
        self.rng, self.next_tid = rng, first_tid
        self.stock: dict[tuple[str, int], list[tuple[dict[str, Any], bytes]]] = {}

    def pick(self, style: str, category: int) -> tuple[dict[str, Any], bytes]:
        rng = self.rng
        look = LOOKS[style]
        shelf = self.stock.setdefault((style, category), [])
        if len(shelf) > 2 and rng.random() < REUSED:
            return shelf[rng.integers(len(shelf))]
        colour = str(rng.choice(list(look.colours)))
        _, shape, noun = CATEGORIES[category]
        picture = io.BytesIO()
        draw_item(shape, look.colours[colour], look.pattern, rng).save(picture, "JPEG", quality=88)
        self.next_tid += 1
        product = {
            "name": " ".join([word for word in (colour, rng.choice(look.words)) if rng.random() < 0.7] + [noun]),
            "price": round(float(rng.lognormal(3.6, 0.8)), 2) if rng.random() < 0.9 else -1,
            "likes": int(rng.lognormal(4, 1.5)),
            "image": f"http://images.invalid/thing?tid={self.next_tid}",
            "categoryid": category,
        }
        shelf.append((product, picture.getvalue()))
        return shelf[-1]


def _categories(rng: np.random.Generator) -> list[int]:
    clothes = [4] if rng.random() < 0.3 else [21, int(rng.choice([9, 28]))]
    shoes = int(rng.choice([42, 49]))
    return [*clothes, shoes, *(extra for extra, chance in EXTRAS.items() if rng.random() < chance)]


def _outfit(writer: Writer, shop: _Shop, set_id: int) -> dict[str, Any]:
    rng = shop.rng
    style = str(rng.choice(list(LOOKS)))
    items, clashes = [], 0
    for index, category in enumerate(_categories(rng), 1):
        own = str(rng.choice(list(LOOKS))) if rng.random() < OFF_STYLE else style
        clashes += own != style
        product, picture = shop.pick(own, category)
        writer.write(f"images/{set_id}/{index}.jpg", picture)
        items.append({"index": index} | product)
    likes = int(rng.lognormal(4 - 1.5 * clashes, 1.3))
    return {
        "name": f"{style.capitalize()} {rng.choice(['weekend', 'day out', 'favourites', 'look'])}",
        "views": likes * 4 + int(rng.integers(50)),
        "items": items,
        "likes": likes,
        "date": f"{rng.integers(2, 12)} months",
        "set_id": str(set_id),
        "desc": f"{DESCRIPTION_START} {items[0]['name']} &amp; {items[1]['name']}.",
    }


def _write_benchmarks(writer: Writer, outfits: list[dict[str, Any]], rng: np.random.Generator) -> None:
    """As in the originals, wrong items ignore category and the right answer comes first."""
    real = [[f"{outfit['set_id']}_{item['index']}" for item in outfit["items"]] for outfit in outfits]
    everything = [name for outfit in real for name in outfit]

    def some(count: int) -> list[str]:
        return [everything[pick] for pick in rng.choice(len(everything), count, replace=False)]

    lines = [f"1 {' '.join(outfit)}" for outfit in real] + [f"0 {' '.join(some(len(outfit)))}" for outfit in real]
    writer.write("fashion_compatibility_prediction.txt", "\n".join(lines).encode())
    questions = [{"question": outfit[1:], "answers": outfit[:1] + some(3), "blank_position": 1} for outfit in real]
    writer.write_json("fill_in_blank_test.json", questions)


def is_generated(outfits: pa.Table) -> bool:
    return all((text or "").startswith(DESCRIPTION_START) for text in outfits["description"].to_pylist())


def generate_dump(writer: Writer, outfits: int, seed: int = 0) -> None:
    rng = np.random.default_rng(seed)
    for number, (split, share) in enumerate(SPLIT_SHARES.items(), 2):
        shop = _Shop(rng, number * 10**7)
        first_id = number * 10**8
        records = [_outfit(writer, shop, first_id + offset) for offset in range(round(share * outfits))]
        writer.write_json(f"{split}_no_dup.json", records, indent=1)
    _write_benchmarks(writer, records, rng)
    writer.write("category_id.txt", "".join(f"{key} {names[0]}\n" for key, names in CATEGORIES.items()).encode())
    writer.write("GENERATED.txt", b"polyprep generated this dump. No outfit, name, like or picture in it is real.\n")


def generate_catalogue(writer: Writer, outfits: int, seed: int = 0) -> None:
    """Two tables and a folder of photos, with no splits. Each season has products of its own."""
    rng = np.random.default_rng(seed)
    shops = {season: _Shop(rng, 10_000 * number) for number, season in enumerate(SEASONS, 1)}
    products: dict[str, dict[str, Any]] = {}
    uses = []
    for number in range(1, outfits + 1):
        season = str(rng.choice(SEASONS))
        style = str(rng.choice(list(LOOKS)))
        for category in [category for category in _categories(rng) if category not in NOT_WORN]:
            product, picture = shops[season].pick(style, category)
            sku = f"P{product['image'].rpartition('=')[2]}"
            uses.append({"outfit_id": f"look-{number}", "product_id": sku})
            if sku not in products:
                writer.write(f"photos/{sku}.jpg", picture)
                products[sku] = {
                    "product_id": sku,
                    "category": CATEGORIES[category][0],
                    "image": f"photos/{sku}.jpg",
                    "name": product["name"],
                    "pattern": LOOKS[style].pattern,
                    "season": season,
                }
    for name, rows in (("products.csv", list(products.values())), ("outfits.csv", uses)):
        writer.write(name, csv_bytes({column: [row[column] for row in rows] for column in rows[0]}))
