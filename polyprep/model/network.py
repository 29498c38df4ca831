"""The OutfitTransformer."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from polyprep.encode.linear import Linear
from polyprep.model.composition import Composition, Faults, likeness, with_composition
from polyprep.model.layers import DistinctPacking, EncoderLayer, Packing, dropout
from polyprep.model.loss import HUGE, RealItems
from polyprep.model.pairs import PairTerms
from polyprep.model.settings import InputSizes, NetworkSettings
from polyprep.model.style_networks import StyleNetworks

# Of shape (outfits, places, ...): "mask", features for each modality (zeros where an item has none), and "words".
# Out of training, "item_codes" may tell which items are equal, so that each is worked on once.
Inputs = dict[str, Tensor]
TOKEN_MODALITIES = ("image", "text")
PARTS = ("the transformer with the pair terms", "the style networks")
PLAIN_SUM, FIRST_BLEND = [1.0, 0.0, 0.0], [2.0, 8.0, -2.0]
RIDGE = 3  # of the whitening, in mean eigenvalues


class Output(NamedTuple):
    """The network's verdict on each outfit."""

    logits: Tensor  # (outfits,)
    parts: Tensor  # (outfits, PARTS): what the blend weighs
    composition: Tensor  # (outfits,): the logit that the items make an outfit at all; in training, before the rules

    @property
    def trained_logits(self) -> Tensor:
        """(outfits,): the part that the focal loss trains."""
        return self.parts[:, 0]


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
    """A transformer over an outfit's items, blended with the pair terms and the style networks.

    Each addition can be switched off, and with none it is the paper's network.
    """

    blend: Tensor

    def __init__(
        self,
        settings: NetworkSettings,
        sizes: InputSizes,
        category_types: Sequence[str] = (),
        backbone: nn.Module | None = None,
    ) -> None:
        """`category_types` names the type of each category, such as shoes for boots. Composition needs it."""
        super().__init__()
        dimensions = sizes.dimensions
        feature_size = sum(sizes.dimensions.values())
        token_modalities = [name for name in dimensions if name in TOKEN_MODALITIES] or list(dimensions)
        width = settings.width * len(token_modalities)
        has_blend = bool(settings.style_networks or settings.composition)
        self.rate = settings.dropout
        self.backbone = backbone  # a ResNet that is fine-tuned; callers run it, and it is saved with the rest
        self.whitening = nn.ModuleDict(
            {
                name: Whitening(size) if settings.pair_rank or has_blend else nn.Identity()
                for name, size in dimensions.items()
            }
        )
        self.projections = nn.ModuleDict({name: Linear(dimensions[name], settings.width) for name in token_modalities})
        self.outfit_token = nn.Parameter(0.02 * torch.randn(width))
        self.layers = nn.ModuleList(
            EncoderLayer(width, settings.heads, settings.feed_forward, self.rate) for _ in range(settings.layers)
        )
        last = nn.Linear(width, 1)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.Mish(), last)
        rate = settings.feature_dropout
        self.pairs = None
        if settings.pair_rank:
            self.pairs = PairTerms(sizes, settings.pair_rank, rate)
            nn.init.zeros_(last.weight)  # the transformer starts silent, and adds what pairs leave unexplained
        self.style_networks = (
            StyleNetworks(feature_size, settings.style_networks, rate) if settings.style_networks else None
        )
        self.composition = Composition(feature_size, category_types, width, rate) if settings.composition else None
        # A weight for each part, and a bias. Validation fits them, since training outfits would flatter the memorisers.
        self.register_buffer("blend", torch.tensor(FIRST_BLEND if has_blend else PLAIN_SUM), persistent=has_blend)
        self.has_blend = has_blend

    def parameters_by_role(self) -> dict[str, list[Tensor]]:
        """Every parameter, under the role that decides its learning rate."""
        parts = (self.projections, self.layers, self.head)
        roles: dict[str, list[Tensor]] = {
            "transformer": [self.outfit_token, *(parameter for part in parts for parameter in part.parameters())]
        }
        optional = {"backbone": self.backbone, "style networks": self.style_networks, "composition": self.composition}
        roles |= {role: list(part.parameters()) for role, part in optional.items() if part}
        return roles | self.pairs.parameters_by_role() if self.pairs else roles

    def _features(self, inputs: Inputs, packing: Packing) -> tuple[dict[str, Tensor], Tensor]:
        """Packed (items, size): each modality's, and all side by side."""
        features = {name: whiten(packing.pack(inputs[name])) for name, whiten in self.whitening.items()}
        return features, torch.cat(list(features.values()), 1)

    def _likeness(self, features: dict[str, Tensor], packing: Packing) -> Tensor:
        return likeness([packing.unpack(features[name]) for name in self.projections], packing.mask)

    def _outfit_tokens(self, features: dict[str, Tensor], cues: Tensor | None, packing: Packing) -> Tensor:
        """(outfits, width): what the transformer makes of each outfit. The `cues` are padded."""
        projected = [F.normalize(project(features[name]), dim=-1) for name, project in self.projections.items()]
        item_tokens = packing.unpack(torch.cat(projected, -1))
        if cues is not None:
            item_tokens = item_tokens + cues
        outfit_tokens = self.outfit_token.expand(len(packing.mask), 1, -1)
        token_packing = Packing(F.pad(packing.mask, (1, 0), value=True))
        tokens = token_packing.pack(torch.cat([outfit_tokens, item_tokens], 1))
        for layer in self.layers:
            tokens = layer(tokens, token_packing, is_last=layer is self.layers[-1])
        return dropout(tokens, self.rate * self.training)

    def forward(self, inputs: Inputs, held_out: Tensor | None = None) -> Output:
        """`held_out` is given in training alone; `pairs` explains it."""
        mask = inputs["mask"]
        packing = DistinctPacking(mask, inputs["item_codes"]) if "item_codes" in inputs else Packing(mask)
        features, joined = self._features(inputs, packing)
        nothing = torch.zeros(len(mask), device=joined.device)
        if self.composition:
            clues = self.composition.clues(joined, self._likeness(features, packing), packing)
            outfit_tokens = self._outfit_tokens(features, self.composition.item_cues(clues, mask), packing)
            composition = self.composition(outfit_tokens, clues)
        else:
            outfit_tokens = self._outfit_tokens(features, None, packing)
            composition = nothing + HUGE
        transformer = self.head(outfit_tokens)[:, 0].float()
        pairs = self.pairs(features, inputs.get("words"), packing, held_out) if self.pairs else nothing
        agreement = nothing
        if self.style_networks and not self.training:  # only their own loss trains them
            agreement = self.style_networks.agreement(joined, packing)
        parts = torch.stack([transformer + pairs, agreement], 1)
        return Output(self.blended(parts, composition), parts, composition)

    def blended(self, parts: Tensor, composition: Tensor) -> Tensor:
        fit_logits = (parts * self.blend[:-1]).sum(1) + self.blend[-1]
        return with_composition(fit_logits, composition) if self.composition else fit_logits

    def item_loss(self, inputs: Inputs, items: RealItems, held_out: Tensor) -> Tensor:
        """The contrastive losses and that of the categories, as a weighted sum over the items of real outfits."""
        features, joined = self._features(inputs, items.packing)
        losses = []
        if self.pairs:
            losses.append(self.pairs.contrastive_loss(features, inputs.get("words"), items, held_out))
        if self.style_networks:
            losses.append(self.style_networks.contrastive_loss(joined, items))
        if self.composition:
            losses.append(self.composition.category_loss(joined, items))
        return torch.stack(losses).sum()

    @property
    def has_item_loss(self) -> bool:
        return bool(self.pairs or self.has_blend)

    def faults(self, inputs: Inputs) -> Faults:
        """What could make each outfit none."""
        assert self.composition
        packing = Packing(inputs["mask"])
        features, joined = self._features(inputs, packing)
        return self.composition.faults(self.composition.clues(joined, self._likeness(features, packing), packing))

    def item_vectors(self, inputs: Inputs) -> dict[str, Tensor]:
        """By name, vectors (outfits, places, size) whose products tell how well two items go together."""
        packing = Packing(inputs["mask"])
        features, joined = self._features(inputs, packing)
        vectors = {f"features/{name}": packing.unpack(F.normalize(values)) for name, values in features.items()}
        if self.pairs:
            vectors |= self.pairs.item_vectors(features, inputs.get("words"), packing)
        if self.style_networks:
            vectors["style networks"] = packing.unpack(F.normalize(self.style_networks(joined).flatten(1)))
        return {name: values * packing.mask[..., None] for name, values in vectors.items()}
