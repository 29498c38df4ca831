"""The model jobs through polyprep's Python API."""

import logging
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import torchvision  # noqa: F401  (imported before the clock starts, as for the alternative)

from benchmarks.timing import Timed, best_of
from benchmarks.with_torch import time_steps, training_data
from polyprep.encode import embedding
from polyprep.model import training
from polyprep.model.items import Items
from polyprep.model.network import OutfitTransformer, Shape
from polyprep.model.objective import Epoch, Objective
from polyprep.model.ranks import Ranks
from polyprep.model.settings import TrainSettings
from polyprep.model.stepping import Stepper
from polyprep.store.console import log


def embed(dataset: str, device: str) -> Timed:
    seconds, _ = best_of(1, lambda: embedding.embed(dataset, text_encoder="none", device=device))
    return Timed(seconds, np.stack(pd.read_parquet(Path(dataset, "features"))["features"]).mean(axis=0).tolist())


def train(device: str, outfits: str, batch: str) -> Timed:
    (arrays, pairs), settings, where = training_data(int(outfits)), TrainSettings(preset="paper"), torch.device(device)
    items = Items.of({name: embedding.Features(array, np.arange(len(array))) for name, array in arrays.items()}, where)
    network = OutfitTransformer(settings, Shape(dimensions={"image": 512, "text": 384})).to(where)
    epoch = Epoch(pairs.to(where), torch.ones(pairs.shape[:2], device=where))
    stepper = Stepper(Objective(network, items, torch.zeros(1), None, settings), epoch, Ranks(where))
    seconds = time_steps(lambda rows: stepper(rows, 1), int(outfits), int(batch), device)
    return Timed(seconds, [sum(parameter.numel() for parameter in network.parameters())])


class _Stop(Exception):
    pass


def time_to_auc(dataset: str, run: str, preset: str, target: str, limit: str) -> Timed:
    """Train until validation reaches `target`, or until the first epoch that ends after `limit` seconds."""
    start, seen = time.perf_counter(), []

    class Watcher(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if row := getattr(record, "history", None):
                seen.append(row["valid_auc"])
                if seen[-1] >= float(target) or time.perf_counter() - start > float(limit):
                    raise _Stop

    log.addHandler(Watcher())
    log.setLevel(logging.INFO)
    with suppress(_Stop):
        training.train(dataset, run, preset=preset, extra_validation_negatives=7)
    return Timed(time.perf_counter() - start, max(seen))
