"""The alternatives in plain torch and torchvision."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision.datasets import ImageFolder
from torchvision.transforms.functional import normalize, to_tensor

from benchmarks.scripts import moments
from benchmarks.timing import Timed, best_of
from polyprep.encode.checkpoints import locate
from polyprep.encode.image_encoders import IMAGENET, load_resnet

WORKERS = os.cpu_count() or 1


def _sums(image: Image.Image) -> Tensor:
    pixels = to_tensor(image).flatten(1)
    return torch.cat([torch.tensor([pixels.shape[1]]), pixels.sum(1), pixels.square().sum(1)]).double()


def stats(folder: str) -> list[float]:
    return moments(
        torch.cat([sums for sums, _ in DataLoader(ImageFolder(folder, _sums), 64, num_workers=WORKERS)]).numpy()
    )


def network_input(image: Image.Image) -> Tensor:
    return normalize(to_tensor(ImageOps.pad(image, (224, 224), Image.Resampling.BILINEAR, "white")), *IMAGENET)


class PhotoFiles(Dataset):
    """The JPEGs at any depth of a folder. `ImageFolder` would need a folder for each class."""

    def __init__(self, folder: str) -> None:
        self.paths = sorted(Path(folder).rglob("*.jpg"))

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, row: int) -> Tensor:
        return network_input(Image.open(self.paths[row]).convert("RGB"))


def embed(folder: str, device: str, out: str) -> list[float]:
    network = load_resnet(locate("resnet18", "image")).to(device).eval()
    loader = DataLoader(PhotoFiles(folder), 128, num_workers=WORKERS, pin_memory=device != "cpu")
    with torch.inference_mode(), torch.autocast(device, enabled=device != "cpu"):
        features = torch.cat([network(batch.to(device, non_blocking=True)) for batch in loader]).float().cpu()
    np.save(Path(out), features.numpy())
    return F.normalize(features).mean(0).tolist()


class PaddedTransformer(nn.Module):
    """The paper-size model on `nn.TransformerEncoder`, with every batch padded to its longest outfit."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        layer = nn.TransformerEncoderLayer(256, 16, 2024, rate, F.mish, batch_first=True, norm_first=True)
        self.encoder = nn.TransformerEncoder(layer, 6, enable_nested_tensor=False)
        self.projections = nn.ModuleDict({"image": nn.Linear(512, 128), "text": nn.Linear(384, 128)})
        self.outfit_token = nn.Parameter(0.02 * torch.randn(256))
        self.head = nn.Sequential(nn.LayerNorm(256), nn.Linear(256, 256), nn.Mish(), nn.Linear(256, 1))

    def forward(self, inputs: dict[str, Tensor]) -> Tensor:
        items = torch.cat(
            [F.normalize(project(inputs[name]), dim=-1) for name, project in self.projections.items()], -1
        )
        tokens = torch.cat([self.outfit_token.expand(len(items), 1, -1), items], 1)
        return self.head(self.encoder(tokens, src_key_padding_mask=F.pad(~inputs["mask"], (1, 0)))[:, 0])[:, 0]


def training_data(outfits: int) -> tuple[dict[str, np.ndarray], Tensor]:
    """Random features, and pairs of outfits with the real dump's sizes."""
    rng = np.random.default_rng(0)
    features = {
        name: rng.normal(size=(20_000, size)).astype(np.float32) for name, size in (("image", 512), ("text", 384))
    }
    sizes = rng.choice([4, 5, 6, 7, 8], (outfits, 1, 1), p=[0.17, 0.22, 0.21, 0.16, 0.24])
    return features, torch.from_numpy(np.where(np.arange(8) < sizes, rng.integers(1, 20_000, (outfits, 2, 8)), -1))


def time_steps(step: Any, outfits: int, batch: int, device: str) -> float:
    batches = torch.arange(outfits, device=device).split(batch)

    def epoch() -> None:
        for rows in batches:
            step(rows)
        if device != "cpu":
            torch.cuda.synchronize()

    return best_of(3, epoch).seconds  # the first round warms up


def train(device: str, outfits: str, batch: str) -> Timed:
    arrays, pairs = training_data(int(outfits))
    features = {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}
    pairs = pairs.to(device)
    network = PaddedTransformer(0.3).to(device)
    optimizer = torch.optim.AdamW(network.parameters(), 2e-5)
    labels = torch.tensor([1.0, 0.0], device=device).repeat(int(batch))

    def step(chosen: Tensor) -> None:
        rows = pairs[chosen].flatten(0, 1)
        logits = network({name: table[rows] for name, table in features.items()} | {"mask": rows >= 0})
        entropy = F.binary_cross_entropy_with_logits(logits, labels, reduction="none")
        optimizer.zero_grad()
        (0.5 * (1 - (-entropy).exp()) ** 2 * entropy).mean().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimizer.step()

    return Timed(time_steps(step, int(outfits), int(batch), device), [sum(p.numel() for p in network.parameters())])
