"""Dumps and catalogues of any size, with photos of the real dump's size."""

import io
import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageChops

from polyprep import Dataset
from polyprep.sources.drawings import SHAPES, draw_item

SPLIT_SHARES = {"train": 0.791, "valid": 0.068, "test": 0.141}
CATEGORIES = [4, 9, 11, 17, 19, 21, 24, 25, 27, 28, 36, 37, 38, 42, 43, 46, 49, 55, 57, 61, 62, 64, 65, 106, 200, 115]


def photo_pool(folder: Path | None) -> list[bytes]:
    """The JPEGs of a folder or, without one, textured drawings of 400 pixels and about 25 KB."""
    if folder:
        return [path.read_bytes() for path in sorted(folder.rglob("*.jpg"))]
    rng = np.random.default_rng(0)
    pool = []
    for shape in list(SHAPES) * 20:
        red, green, blue = rng.integers(20, 230, 3).tolist()
        drawing = draw_item(shape, (red, green, blue), "checked", rng)
        drawing = drawing.resize((400 * drawing.width // max(drawing.size), 400 * drawing.height // max(drawing.size)))
        grain = Image.fromarray(rng.integers(0, 22, drawing.size[::-1], np.uint8)).convert("RGB")
        ImageChops.add(drawing, grain).save(data := io.BytesIO(), "JPEG", quality=88)
        pool.append(data.getvalue())
    return pool


def _distinct_copy(pool: list[bytes], number: int) -> bytes:
    """A comment segment makes every file distinct."""
    photo = pool[number % len(pool)]
    return photo[:2] + b"\xff\xfe\x00\x0a" + number.to_bytes(8) + photo[2:]


def write_catalogue(folder: Path, products: int, outfits: int, pool: list[bytes] | None, categories: int = 40) -> Path:
    """Outfits of 3 to 8 items, with no splits. A few products are in very many, and a fifth repeat the look before."""
    rng = np.random.default_rng(outfits)
    folder.mkdir(parents=True)
    ids = np.array([f"SKU-{number:07d}" for number in range(products)])
    table = {
        "product_id": ids,
        "category": [f"family {number % categories}" for number in range(products)],
        "name": [f"brand{number % 997} colour{number % 41} garment{number % 40}" for number in range(products)],
        "colour": [f"colour{number % 41}" for number in range(products)],
        "season": [f"season {number % 7}" for number in range(products)],
    }
    pd.DataFrame(table).to_csv(folder / "products.csv", index=False)

    popularity = 1 / (np.arange(products) + 20)
    chosen = rng.choice(products, (outfits, 8), p=popularity / popularity.sum())
    sizes = rng.integers(3, 9, outfits)
    repeats = np.arange(1, outfits, 5)
    chosen[repeats, 1:] = chosen[repeats - 1, 1:]
    sizes[repeats] = sizes[repeats - 1]
    outfit_ids = np.array([f"look-{number}" for number in range(outfits)])
    uses = {"outfit_id": outfit_ids.repeat(sizes), "product_id": ids[chosen[np.arange(8) < sizes[:, None]]]}
    pd.DataFrame(uses).to_csv(folder / "outfits.csv", index=False)
    for number, product_id in enumerate(ids):
        if pool:
            (folder / f"{product_id}.jpg").write_bytes(_distinct_copy(pool, number))
    return folder


def write_copies(folder: Path, dataset: Dataset, copies: int) -> Path:
    """A catalogue that holds a dataset's so many times over, each time with other ids and distinct photo files."""
    columns = ["product_id", "category", "name", *dataset.source.attributes]
    products = dataset.table("products", columns).to_pandas()
    uses = dataset.table("items", ["outfit_id", "product_id", "split"]).to_pandas()
    photos = [photo or b"" for photo in dataset.photos(products["product_id"].tolist())]
    folder.mkdir(parents=True)
    for name, table in (("products", products), ("outfits", uses)):
        id_columns = table.filter(regex="^(product|outfit)_id$")
        parts = [table.assign(**id_columns.add(f"-{copy}")) for copy in range(copies)]
        pd.concat(parts).to_csv(folder / f"{name}.csv", index=False)
    for number, (copy, product_id) in enumerate(itertools.product(range(copies), products["product_id"])):
        (folder / f"{product_id}-{copy}.jpg").write_bytes(_distinct_copy(photos, number))
    return folder


def write_first_products(folder: Path, dataset: Dataset, count: int) -> Path:
    """A catalogue of a dataset's first products and their photos, with no outfits."""
    products = dataset.table("products", ["product_id", "category"]).slice(0, count).to_pandas()
    folder.mkdir(parents=True)
    products.to_csv(folder / "products.csv", index=False)
    ids = products["product_id"].tolist()
    for product_id, photo in zip(ids, dataset.photos(ids), strict=True):
        (folder / f"{product_id}.jpg").write_bytes(photo or b"")
    return folder


def write_dump(folder: Path, outfits: int, pool: list[bytes] | None) -> Path:
    """Outfits of 4 to 8 items, 6.5 on average."""
    rng = np.random.default_rng(outfits)
    tid = 10**7
    folder.mkdir(parents=True)
    for number, (split, share) in enumerate(SPLIT_SHARES.items(), 1):
        records = []
        for set_id in range(number * 10**8, number * 10**8 + round(share * outfits)):
            items = []
            for index, category in enumerate(rng.choice(CATEGORIES, rng.choice([4, 5, 6, 7, 8, 8, 8, 6])).tolist(), 1):
                tid += 1
                name = f"brand{tid % 997} colour{tid % 41} garment{category}"
                url = f"http://images.invalid/?tid={tid}"
                items.append(
                    {"index": index, "name": name, "price": 20.0, "likes": 5, "image": url, "categoryid": category}
                )
                if pool:
                    path = folder / f"images/{set_id}/{index}.jpg"
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(_distinct_copy(pool, tid))
            description = "A generated look, with a description about as long as those of the real dump. " * 2
            records.append(
                {"set_id": str(set_id), "name": "look", "likes": set_id % 500, "desc": description, "items": items}
            )
        (folder / f"{split}_no_dup.json").write_text(json.dumps(records))
    return folder
