"""`build` with Hugging Face `datasets`."""

import hashlib
import io
import os
from pathlib import Path
from typing import Any

import datasets
from PIL import Image

from benchmarks.scripts import channel_sums, moments, read_splits, write_labels


def build(raw: str, out: str) -> list[float]:
    def convert(item: dict[str, Any]) -> dict[str, Any]:
        data = Path(item["path"]).read_bytes()
        Path(out, f"images/{item['item_id']}.jpg").write_bytes(data)
        sums = [float(value) for value in channel_sums(Image.open(io.BytesIO(data)))]
        return {"photo": {"bytes": data, "path": None}, "sha256": hashlib.sha256(data).hexdigest(), "sums": sums}

    items = datasets.Dataset.from_list(write_labels(read_splits(raw), out)).map(convert, num_proc=os.cpu_count())
    items.cast_column("photo", datasets.Image()).save_to_disk(f"{out}/items")
    return moments(items.data["sums"].to_pylist())
