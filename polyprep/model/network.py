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


class InputSizes(BaseModel):
    """The sizes that come from the data."""

    dimensions: dict[str, int]
    vocabulary: int = 0
    categories: int = 0


class Output(NamedTuple):
    """The network's verdict, and the style vectors that the contrastive loss needs."""

    logits: Tensor  # (outfits,)
    styles: list[Tensor]  # each (outfits, places, rank)


class Whitening(nn.Module):
    """Centres features and damps their strongest directions, which mostly tell the kind of garment."""

    mean: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.rotate = Linear(size, size, bias=False).requires_grad_(False)

    def adapt(self, features: Tensor) -> None:
        """Fit to `features` (items, size). Rows of zeros stand for none, and do not count."""
        features = features[features.any(1)].double()
        self.mean.copy_(features.mean(0).nan_to_num())
        centred = features - self.mean
        variances, axes = torch.linalg.eigh(centred.T @ centred / max(1, len(centred)))
        spreads = (variances + RIDGE * variances.mean() + 1e-12).sqrt()
        # Rotating back makes the result independent of the signs that eigh happens to choose.
        self.rotate.weight.copy_(axes / spreads @ axes.T)

    def forward(self, features: Tensor) -> Tensor:
        is_present = features.abs().amax(-1, keepdim=True) > 0
        return F.normalize(self.rotate(features - self.mean), dim=-1) * is_present


class OutfitTransformer(nn.Module):
    """A transformer over an outfit's items, with the pair terms added to its logit."""

    def __init__(self, settings: NetworkSettings, sizes: InputSizes, backbone: nn.Module | None = None) -> None:
        super().__init__()
        dimensions = sizes.dimensions
        width = settings.width * len(dimensions)
        self.rate = settings.dropout
        self.backbone = backbone  # a ResNet that is fine-tuned; callers run it, and it is saved with the rest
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
            self.pairs = PairTerms(dimensions, sizes.vocabulary, sizes.categories, settings.pair_rank)
            nn.init.zeros_(last.weight)  # the transformer starts silent, and adds what pairs leave unexplained

    def parameters_by_role(self) -> dict[str, list[Tensor]]:
        """Every parameter, under the role that decides its learning rate."""
        parts = (self.projections, self.layers, self.head)
        roles: dict[str, list[Tensor]] = {
            "transformer": [self.outfit_token, *(parameter for part in parts for parameter in part.parameters())]
        }
        if self.backbone:
            roles["backbone"] = list(self.backbone.parameters())
        return roles | self.pairs.parameters_by_role() if self.pairs else roles

    def forward(self, inputs: Inputs, held_out: Tensor | None = None) -> Output:
        """`held_out` is given in training alone; `pairs` explains it."""
        item_packing = Packing(inputs["mask"])
        features = {name: whiten(item_packing.pack(inputs[name])) for name, whiten in self.whitening.items()}
        projected = [F.normalize(project(features[name]), dim=-1) for name, project in self.projections.items()]
        item_tokens = item_packing.unpack(torch.cat(projected, -1))  # (outfits, places, width)

        outfit_tokens = self.outfit_token.expand(len(item_tokens), 1, -1)
        token_packing = Packing(F.pad(inputs["mask"], (1, 0), value=True))
        tokens = token_packing.pack(torch.cat([outfit_tokens, item_tokens], 1))
        for layer in self.layers:
            tokens = layer(tokens, token_packing, is_last=layer is self.layers[-1])
        logits = self.head(dropout(tokens, self.rate * self.training))[:, 0].float()
        if self.pairs is None:
            return Output(logits, [])
        pair_logits, styles = self.pairs(features, inputs.get("words"), item_packing, held_out)
        return Output(logits + pair_logits, styles)
