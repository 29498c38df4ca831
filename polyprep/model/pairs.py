"""Pairwise terms that are added to the transformer's logit, and the contrastive loss that trains them.

Style vectors soon memorise the training outfits, and a classifier would then trust them too much. So they are
cross-fitted: each outfit trains one half of their dimensions, and while training it is scored with the other half.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from polyprep.encode.linear import Linear
from polyprep.model.layers import Packing, dropout
from polyprep.model.words import Words

FEATURE_DROPOUT = 0.2
SHARPNESS = 4  # the inverse temperature of the contrastive loss
MATCH_START = 3.0


class PairTerms(nn.Module):
    def __init__(self, dimensions: dict[str, int], vocabulary: int, categories: int, rank: int) -> None:
        super().__init__()
        self.styles = nn.ModuleDict({name: Linear(size, rank, bias=False) for name, size in dimensions.items()})
        for projection in self.styles.parameters():
            projection.data *= 0.3
        self.words = Words(vocabulary, rank) if vocabulary else None
        # For each modality: a style product, a cosine and an offset for absence. For words: a style product, a match.
        self.mix = nn.Parameter(torch.tensor([1.0, 0, 0] * len(dimensions) + [1.0, MATCH_START] * bool(vocabulary)))
        self.pool = nn.Parameter(torch.tensor([1.0, 0]))  # of the mean item and of the weakest
        self.bias = nn.Parameter(torch.zeros(()))
        self.category_pairs = nn.Parameter(torch.zeros(categories, categories))

    def forward(
        self, features: dict[str, Tensor], words: Tensor | None, packing: Packing, held_out: Tensor | None
    ) -> tuple[Tensor, list[Tensor]]:
        """From packed features to a logit for each outfit, and the padded style vectors."""
        signals, styles = [], []

        def add_style(packed: Tensor) -> None:
            styles.append(packing.unpack(packed))
            fixed = styles[-1].detach()
            signals.append((fixed if held_out is None else 2 * held_out * fixed) @ fixed.mT)

        for name, projection in self.styles.items():
            add_style(projection(dropout(features[name], FEATURE_DROPOUT * self.training)))
            padded = packing.unpack(features[name])
            cosines = padded @ padded.mT
            present = cosines.diagonal(dim1=1, dim2=2) > 0
            signals += [cosines, ~(present[:, :, None] & present[:, None])]
        if self.words and words is not None:
            add_style(self.words.style(packing.pack(words)))
            signals.append(self.words.matches(words))
        fits = (torch.stack([signal.float() for signal in signals], -1) * self.mix).sum(-1)
        return self._pool(fits, packing.mask), styles

    def _pool(self, fits: Tensor, mask: Tensor) -> Tensor:
        sizes = mask.sum(1)
        pairs = mask[:, :, None] & mask[:, None] & ~torch.eye(mask.shape[1], dtype=torch.bool, device=mask.device)
        items = (fits * pairs).sum(2) / (sizes[:, None] - 1).clamp(min=1)
        pooled = torch.stack([items.sum(1), items.masked_fill(~mask, 1e4).amin(1) * sizes], 1)
        return (pooled * self.pool).sum(1) / 2 + self.bias

    def contrastive_loss(self, styles: list[Tensor], categories: Tensor, mask: Tensor, held_out: Tensor) -> Tensor:
        """From the rest of its outfit, pick each item out of the batch. Summed over items and style vectors."""
        packing, others = Packing(mask), (mask.sum(1) - 1).clamp(min=1).sqrt()[:, None, None]

        def rest(vectors: Tensor) -> Tensor:
            vectors = vectors * mask[..., None]
            return packing.pack((vectors.sum(1, keepdim=True) - vectors) / others)

        real = packing.pack(mask)
        outfit = packing.pack(torch.arange(len(mask), device=mask.device)[:, None].expand_as(mask))
        own = torch.arange(len(real), device=mask.device)
        barred = ((outfit[:, None] == outfit) | ~real) & (own[:, None] != own)
        # Negatives keep the categories, so which of them go together is no use. This table learns it instead.
        table = F.embedding(categories, self.category_pairs + self.category_pairs.T)
        prior = rest(table).index_select(1, packing.pack(categories)).masked_fill(barred, -1e4)
        learning, targets = 2 * SHARPNESS * (1 - held_out), own.masked_fill(~real, -100)
        logits = (prior + rest(vectors * learning) @ packing.pack(vectors).T for vectors in styles)
        return torch.stack([F.cross_entropy(choices, targets, reduction="sum") for choices in logits]).sum()
