"""Pairwise terms that are added to the transformer's logit, and the contrastive loss that trains them.

Style vectors soon memorise the training outfits, and a classifier would then trust them too much. So they are
cross-fitted: each outfit trains one half of their dimensions, and while training it is scored with the other half.
`held_out` (outfits, 1, rank) is 1 in the half that scores an outfit, and 0 in the half that it trains.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from polyprep.encode.linear import Linear
from polyprep.model.layers import Packing, dropout
from polyprep.model.loss import HUGE, RealItems, picking_loss
from polyprep.model.settings import InputSizes
from polyprep.model.words import Words

SHARPNESS = 4  # the inverse temperature of the contrastive loss
STYLE_INIT_SCALE = 0.3
MODALITY_MIX = [1.0, 0.0, 0.0]  # the first weights of a style product, a cosine and an offset for absence
WORDS_MIX = [1.0, 3.0]  # of a style product and of shared words
PRICE_MIX = [0.5]


def pair_products(vectors: Tensor) -> Tensor:
    """From (outfits, places, size) to (outfits, places, places)."""
    return vectors @ vectors.mT


def _style_products(styles: Tensor, held_out: Tensor | None) -> Tensor:
    """From (outfits, places, rank) to (outfits, places, places)."""
    if held_out is None:
        return pair_products(styles)
    return (2 * held_out * styles) @ styles.mT  # half the dimensions, so twice the weight


def _rest_of_outfit(vectors: Tensor, mask: Tensor) -> Tensor:
    """(outfits, places, size): for each item, the sum of the others' vectors over the root of their count."""
    vectors = vectors * mask[..., None]
    sum_of_others = vectors.sum(1, keepdim=True) - vectors
    count_of_others = (mask.sum(1) - 1).clamp(min=1)
    return sum_of_others / count_of_others.sqrt()[:, None, None]


class PairTerms(nn.Module):
    """Scores each pair of items by a learned mix of signals, and pools the pairs into a logit for the outfit."""

    def __init__(self, sizes: InputSizes, rank: int, rate: float) -> None:
        super().__init__()
        dimensions, vocabulary, categories = sizes.dimensions, sizes.vocabulary, sizes.categories
        self.rate = rate
        self.styles = nn.ModuleDict({name: Linear(size, rank, bias=False) for name, size in dimensions.items()})
        for projection in self.styles.parameters():
            projection.data *= STYLE_INIT_SCALE
        self.words = Words(vocabulary, rank, sizes.has_prices) if vocabulary else None
        mix = MODALITY_MIX * len(dimensions) + WORDS_MIX * bool(vocabulary) + PRICE_MIX * sizes.has_prices
        self.mix = nn.Parameter(torch.tensor(mix))
        self.pool = nn.Parameter(torch.tensor([1.0, 0.0]))  # of the mean item and of the weakest
        self.bias = nn.Parameter(torch.zeros(()))
        self.category_pairs = nn.Parameter(torch.zeros(categories, categories))

    def parameters_by_role(self) -> dict[str, list[Tensor]]:
        roles: dict[str, list[Tensor]] = {
            "style": list(self.styles.parameters()),
            "scalar": [self.mix, self.pool, self.bias],
            "table": [self.category_pairs],
        }
        if self.words:
            roles["style"].append(self.words.styles)
            roles["table"].append(self.words.log_gates)
        return roles

    def _styles(self, features: dict[str, Tensor], words: Tensor | None, packing: Packing) -> list[Tensor]:
        """The vectors (outfits, places, rank) of each modality, and then of the words."""
        rate = self.rate * self.training
        packed = [projection(dropout(features[name], rate)) for name, projection in self.styles.items()]
        if self.words and words is not None:
            packed.append(self.words.style(packing.pack(words)))
        return list(map(packing.unpack, packed))

    def item_vectors(self, features: dict[str, Tensor], words: Tensor | None, packing: Packing) -> dict[str, Tensor]:
        """By name, the vectors (outfits, places, size) whose products the mix weighs."""
        names = [f"styles/{name}" for name in (*self.styles, "words")]
        vectors = dict(zip(names, self._styles(features, words, packing), strict=False))
        if self.words and words is not None and self.words.prices is not None:
            vectors["price"] = self.words.price_levels(words)
        return vectors

    def forward(
        self, features: dict[str, Tensor], words: Tensor | None, packing: Packing, held_out: Tensor | None
    ) -> Tensor:
        """From packed `features` (items, size) and padded `words` (outfits, places, words) to logits (outfits,)."""
        with torch.no_grad():  # only the contrastive loss trains them
            style_products = [_style_products(styles, held_out) for styles in self._styles(features, words, packing)]
        signals: list[Tensor] = []  # each (outfits, places, places), in the order of `mix`
        for name, products in zip(self.styles, style_products, strict=False):
            cosines = pair_products(packing.unpack(features[name]))
            is_present = cosines.diagonal(dim1=1, dim2=2) > 0  # an absent feature is all zeros
            either_is_absent = ~(is_present[:, :, None] & is_present[:, None])
            signals += [products, cosines, either_is_absent]
        if self.words and words is not None:
            signals += [style_products[-1], self.words.matches(words)]
            if self.words.prices is not None:
                signals.append(pair_products(self.words.price_levels(words)))
        stacked_signals = torch.stack([signal.float() for signal in signals], -1)
        pair_fits = (stacked_signals * self.mix).sum(-1)
        return self._pool(pair_fits, packing.mask)

    def _pool(self, pair_fits: Tensor, mask: Tensor) -> Tensor:
        """From (outfits, places, places) to (outfits,). An item's fit is its mean over its pairs."""
        sizes = mask.sum(1)
        is_same_place = torch.eye(mask.shape[1], dtype=torch.bool, device=mask.device)
        is_pair = mask[:, :, None] & mask[:, None] & ~is_same_place
        item_fits = (pair_fits * is_pair).sum(2) / (sizes[:, None] - 1).clamp(min=1)
        weakest_fit = item_fits.masked_fill(~mask, HUGE).amin(1)
        pooled = torch.stack([item_fits.sum(1), weakest_fit * sizes], 1)
        return (pooled * self.pool).sum(1) / 2 + self.bias

    def contrastive_loss(
        self, features: dict[str, Tensor], words: Tensor | None, items: RealItems, held_out: Tensor
    ) -> Tensor:
        """From the rest of its outfit, each kind of vector picks each item out of all the others.

        Square matrices here are (blanks, candidates), both packed items.
        """
        packing, mask = items.packing, items.packing.mask
        outfit = packing.pack(torch.arange(len(mask), device=mask.device)[:, None].expand_as(mask))

        # Negatives keep the categories, so which of them go together is no use. This table learns it instead.
        category_affinities = F.embedding(items.categories, self.category_pairs + self.category_pairs.T)
        prior_by_category = packing.pack(_rest_of_outfit(category_affinities, mask))
        prior = prior_by_category.index_select(1, packing.pack(items.categories))

        scale_of_trained_half = 2 * SHARPNESS * (1 - held_out)
        logits = [
            packing.pack(_rest_of_outfit(vectors * scale_of_trained_half, mask)) @ packing.pack(vectors).T
            for vectors in self._styles(features, words, packing)
        ]
        return picking_loss(torch.stack(logits), prior, outfit[:, None] == outfit, items)
