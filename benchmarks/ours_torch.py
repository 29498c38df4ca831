"""The model jobs through polyprep's Python API."""

import json
from pathlib import Path

import numpy as np
import torch
import torchvision  # noqa: F401  (imported before the clock starts, as for the alternative)

import polyprep
from benchmarks.timing import Timed, best_of
from benchmarks.with_torch import time_steps, training_data
from polyprep.encode import commands
from polyprep.encode.features import Features, unit_length
from polyprep.model import layers
from polyprep.model.network import OutfitTransformer
from polyprep.model.settings import InputSizes
from polyprep.store.vectors import SUFFIX, VectorFile
from polyprep.training.feature_tables import FeatureTables
from polyprep.training.objective import Epoch, ItemLabels, Objective
from polyprep.training.processes import Processes
from polyprep.training.settings import TrainSettings
from polyprep.training.stepping import Stepper


def embed(dataset: str, settings: str) -> Timed:
    """The result is the mean of the features, each at unit length."""
    seconds, _ = best_of(1, lambda: commands.embed(dataset, **json.loads(settings)))
    files = map(VectorFile, Path(dataset).glob(f"features/*/*{SUFFIX}"))
    vectors = np.concatenate([file.rows(np.arange(len(file.keys))) for file in files])
    return Timed(seconds, unit_length(vectors).mean(axis=0).tolist())


def whole(raw: str, out: str) -> float | None:
    polyprep.train(polyprep.build(raw, f"{out}/dataset", export=False), f"{out}/run")
    return polyprep.evaluate(f"{out}/run", retrieval=False)["auc"]


def train(device: str, outfits: str, batch: str) -> Timed:
    arrays, pairs = training_data(int(outfits))
    settings = TrainSettings(preset="paper")
    where = torch.device(device)
    items = FeatureTables.of({name: Features(array, np.arange(len(array))) for name, array in arrays.items()}, where)
    network = OutfitTransformer(settings, InputSizes(dimensions={"image": 512, "text": 384})).to(where)
    weights = torch.ones(pairs.shape[:2], device=where)
    epoch = Epoch(pairs.to(where), weights, weights, weights[:, 0])
    no_labels = ItemLabels(*torch.zeros(3, 1))
    stepper = Stepper(Objective(network, no_labels, settings), items, epoch, Processes(where))
    seconds = time_steps(lambda rows: stepper(rows, 1), int(outfits), int(batch), device)
    return Timed(seconds, [sum(parameter.numel() for parameter in network.parameters())])


def train_with_torchs(part: str, outfits: str, batch: str) -> Timed:
    """The same steps on a CPU, with torch's own 'Mish' or 'dropout' in place of polyprep's."""
    if part == "Mish":
        layers.mish_dropout = lambda x, rate: layers.dropout(torch.nn.functional.mish(x), rate)
    else:
        layers._dropout_mask = lambda like, rate: torch.empty_like(like).bernoulli_(1 - rate).div_(1 - rate)
    return train("cpu", outfits, batch)
