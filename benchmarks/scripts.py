"""The alternatives for the data jobs that need only Pillow, NumPy and Arrow. All use every core."""

import hashlib
import io
import json
import random
from collections import defaultdict
from functools import partial
from multiprocessing import Pool
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from benchmarks.timing import Timed, best_of

Outfits = list[list[dict[str, Any]]]


def channel_sums(image: Image.Image) -> list[float]:
    pixels = np.asarray(image.convert("RGB")).reshape(-1, 3) / 255
    return [len(pixels), *pixels.sum(axis=0), *(pixels**2).sum(axis=0)]


def moments(sums: Any) -> list[float]:
    total = np.sum(sums, axis=0)
    mean = total[1:4] / total[0]
    return [*mean, *np.sqrt(total[4:] / total[0] - mean**2)]


def read_splits(raw: str) -> dict[str, Outfits]:
    def item(outfit: dict[str, Any], listed: dict[str, Any]) -> dict[str, Any]:
        path = f"{raw}/images/{outfit['set_id']}/{listed['index']}.jpg"
        return listed | {"item_id": int(f"{outfit['set_id']}{listed['index']}"), "path": path}

    files = {split: Path(raw, f"{split}_no_dup.json") for split in ("train", "valid", "test")}
    return {s: [[item(o, i) for i in o["items"]] for o in json.loads(file.read_bytes())] for s, file in files.items()}


def draw_negatives(outfits: Outfits) -> Outfits:
    """k* with k = 7."""
    pools = defaultdict(list)
    real = {frozenset(item["image"] for item in outfit) for outfit in outfits}
    for outfit in outfits:
        for item in outfit:
            pools[item["categoryid"]].append(item)
    negatives = []
    for outfit in outfits:
        negative = list(outfit)
        held = {item["image"] for item in outfit}
        for place in random.sample(range(len(outfit)), min(7, len(outfit) - 2)):
            for _ in range(50):
                candidate = random.choice(pools[outfit[place]["categoryid"]])
                if candidate["image"] not in held:
                    negative[place] = candidate
                    held.add(candidate["image"])
                    break
        if frozenset(item["image"] for item in negative) not in real:
            negatives.append(negative)
    return negatives


def negatives(raw: str) -> Timed:
    outfits = read_splits(raw)["train"]
    seconds, drawn = best_of(3, lambda: draw_negatives(outfits))
    return Timed(seconds, [len(drawn), sum(map(len, drawn))])


def write_labels(splits: dict[str, Outfits], out: str) -> list[dict[str, Any]]:
    items = [item for outfits in splits.values() for outfit in outfits for item in outfit]
    Path(out, "images").mkdir(parents=True)
    Path(out, "item_metadata.json").write_text(json.dumps(items))
    for split, outfits in splits.items():
        labelled = ((1, outfits), (0, draw_negatives(outfits)))
        rows = [{"label": label, "question": [i["item_id"] for i in o]} for label, some in labelled for o in some]
        Path(out, f"{split}.json").write_text(json.dumps(rows))
    return items


def _build_shard(out: str, items: list[dict[str, Any]]) -> list[list[float]]:
    rows, sums = [], []
    for item in items:
        data = Path(item["path"]).read_bytes()
        sums.append(channel_sums(Image.open(io.BytesIO(data))))
        rows.append(item | {"bytes": data, "sha256": hashlib.sha256(data).hexdigest()})
        Path(out, f"images/{item['item_id']}.jpg").write_bytes(data)
    pq.write_table(pa.Table.from_pylist(rows), f"{out}/{items[0]['item_id']}.parquet")
    return sums


def build(raw: str, out: str) -> list[float]:
    items = write_labels(read_splits(raw), out)
    with Pool() as pool:
        shards = pool.map(partial(_build_shard, out), [items[n : n + 256] for n in range(0, len(items), 256)], 1)
    return moments(np.concatenate(shards))


def _file_sums(path: Path) -> list[float]:
    return channel_sums(Image.open(path))


def stats(folder: str) -> list[float]:
    with Pool() as pool:
        return moments(pool.map(_file_sums, list(Path(folder).rglob("*.jpg")), 32))


def _normalize_file(out: str, gain: np.ndarray, offset: np.ndarray, path: Path) -> None:
    pixels = np.asarray(Image.open(path).convert("RGB"), np.float32) * gain + offset
    Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8)).save(
        f"{out}/{path.parent.name}{path.name}", quality=95
    )


def normalize(folder: str, out: str, transform: str) -> None:
    """It is handed the gain and offset, and so spared the pass that would find them."""
    Path(out).mkdir()
    gain, offset = (np.array(json.loads(transform)[key], np.float32) for key in ("gain", "offset"))
    with Pool() as pool:
        pool.map(partial(_normalize_file, out, gain, offset), list(Path(folder).rglob("*.jpg")), 32)
