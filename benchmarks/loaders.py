"""An epoch of padded batches: from polyprep's dataset, and from that of owj0421/outfit-transformer on the export."""

import importlib
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

import polyprep
from benchmarks.timing import Timed, best_of

BATCH_SIZE, SIDE = 64, 224


def _mean_value(batches: Iterable[dict[str, Any]], key: str) -> list[float]:
    """Of a few values of each item, so that both contenders are seen to give the same."""
    total = items = 0.0
    for batch in batches:
        values = batch[key][..., 112, 112] if key == "photos" else batch[key][..., :3]
        total += float(values.sum())
        items += float(batch["mask"].sum())
    return [total / items / (255 if key == "photos" else 1)]


def ours(dataset: str, split: str, key: str, workers: str) -> Timed:
    data = polyprep.OutfitDataset(dataset, split, text_encoder="none", photo_size=SIDE if key == "photos" else None)
    loader = DataLoader(data, BATCH_SIZE, shuffle=True, collate_fn=polyprep.collate, num_workers=int(workers))
    return best_of(3 if key == "image" else 1, lambda: _mean_value(loader, key))


def _padded(examples: list[Any]) -> dict[str, Any]:
    """That code pads within its model. This does no more than it takes to get the same batches."""
    outfits = [example["query"].outfit for example in examples]
    batch = {"label": torch.tensor([example["label"] for example in examples])}
    batch["mask"] = torch.arange(max(map(len, outfits))) < torch.tensor(list(map(len, outfits)))[:, None]
    if outfits[0][0].image is None:
        vectors = [torch.from_numpy(np.array([item.embedding for item in outfit])) for outfit in outfits]
        return batch | {"image": pad_sequence(vectors, batch_first=True)}
    squares = [
        [ImageOps.pad(item.image, (SIDE, SIDE), Image.Resampling.BILINEAR, "white") for item in outfit]
        for outfit in outfits
    ]
    return batch | {"photos": pad_sequence([torch.from_numpy(np.array(own)) for own in squares], True).movedim(-1, 2)}


def theirs(checkout: str, dataset: str, export: str, split: str, key: str, workers: str) -> Timed:
    sys.path.insert(0, checkout)
    source = polyprep.Dataset(dataset)
    vectors = None
    if key == "image":
        by_product = polyprep.features(source, text_encoder="none")["image"]
        item_ids, product_rows = source.table("items", ["item_id", "product_row"]).to_pydict().values()
        vectors = {item_id: by_product[row] for item_id, row in zip(item_ids, product_rows, strict=True)}
    dataset_class = importlib.import_module("src.data.datasets.polyvore").PolyvoreCompatibilityDataset
    data = dataset_class(export, "nondisjoint", split, embedding_dict=vectors, load_image=key == "photos")
    loader = DataLoader(data, BATCH_SIZE, shuffle=True, collate_fn=_padded, num_workers=int(workers))
    return best_of(3 if key == "image" else 1, lambda: _mean_value(loader, key))
