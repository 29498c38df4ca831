"""The OutfitTransformer."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from pydantic import BaseModel
from torch import Tensor, nn

from polyprep.encode.linear import Linear
from polyprep.model.layers import EncoderLayer, Packing, dropout
from polyprep.model.pairs import PairTerms
from polyprep.model.settings import NetworkSettings

# Of shape (outfits, places, ...): "mask", features for each modality (zeros where an item has none), and "words".
Inputs = dict[str, Tensor]
RIDGE = 3  # of the whitening, in mean eigenvalues


class Shape(BaseModel):
    """The sizes that come from the data."""

    dimensions: dict[str, int]
    vocabulary: int = 0
    categories: int = 0


class Output(NamedTuple):
    logits: Tensor
    styles: list[Tensor]


class Whitening(nn.Module):
    """Centres features and damps their strongest directions, which mostly tell the kind of garment."""

    mean: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.rotate = Linear(size, size, bias=False).requires_grad_(False)

    def adapt(self, features: Tensor) -> None:
        features = features[features.any(1)].double()
        self.mean.copy_(features.mean(0).nan_to_num())
        centred = features - self.mean
        values, vectors = torch.linalg.eigh(centred.T @ centred / max(1, len(centred)))
        # Rotating back makes the result independent of the signs that eigh happens to choose.
        self.rotate.weight.copy_(vectors / (values + RIDGE * values.mean() + 1e-12).sqrt() @ vectors.T)

    def forward(self, features: Tensor) -> Tensor:
        return F.normalize(self.rotate(features - self.mean), dim=-1) * (features.abs().amax(-1, keepdim=True) > 0)


class OutfitTransformer(nn.Module):
    def __init__(self, settings: NetworkSettings, shape: Shape, backbone: nn.Module | None = None) -> None:
        super().__init__()
        dimensions, width = shape.dimensions, settings.width * len(shape.dimensions)
        self.rate, self.backbone = settings.dropout, backbone
        self.whitening = nn.ModuleDict(
            {name: Whitening(size) if settings.pair_rank else nn.Identity() for name, size in dimensions.items()}
        )
        self.projections = nn.ModuleDict({name: Linear(size, settings.width) for name, size in dimensions.items()})
        self.outfit_token = nn.Parameter(0.02 * torch.randn(width))
        self.layers = nn.ModuleList(
            EncoderLayer(width, settings.heads, settings.feed_forward, self.rate) for _ in range(settings.layers)
        )
        last = nn.Linear(width, 1)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.Mish(), last)
        self.pairs = None
        if settings.pair_rank:
            self.pairs = PairTerms(dimensions, shape.vocabulary, shape.categories, settings.pair_rank)
            nn.init.zeros_(last.weight)  # the transformer starts silent, and adds what pairs leave unexplained

    def forward(self, inputs: Inputs, held_out: Tensor | None = None) -> Output:
        items = Packing(inputs["mask"])
        features = {name: whiten(items.pack(inputs[name])) for name, whiten in self.whitening.items()}
        parts = [F.normalize(project(features[name]), dim=-1) for name, project in self.projections.items()]
        padded = items.unpack(torch.cat(parts, -1))

        packing = Packing(F.pad(inputs["mask"], (1, 0), value=True))
        tokens = packing.pack(torch.cat([self.outfit_token.expand(len(padded), 1, -1), padded], 1))
        for layer in self.layers:
            tokens = layer(tokens, packing, layer is self.layers[-1])
        logits = self.head(dropout(tokens, self.rate * self.training))[:, 0].float()
        if self.pairs is None:
            return Output(logits, [])
        paired, styles = self.pairs(features, inputs.get("words"), items, held_out)
        return Output(logits + paired, styles)
