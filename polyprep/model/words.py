"""What the words of item names say about a pair of items."""

import re
import zlib
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

MAX_WORDS = 12
PRICE_RIDGE = 2
MATCH_GATE, STYLE_GATE = 0, 1  # the columns of `log_gates`


def _words(name: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"\w+", name.lower())))[:MAX_WORDS]


def vocabulary_of(names: Sequence[str]) -> list[str]:
    return sorted({word for name in set(names) for word in _words(name)})


def word_ids(names: Sequence[str], vocabulary: Sequence[str]) -> np.ndarray:
    """A padded row for each name. An unseen word, such as a new brand, gets its hash, so it still matches itself."""
    known = {word: number for number, word in enumerate(vocabulary, 1)}
    ids = np.zeros((len(names), MAX_WORDS), np.int32)
    for row, name in zip(ids, names, strict=True):
        words = _words(name)
        row[: len(words)] = [known.get(word) or len(known) + 1 + zlib.crc32(word.encode()) % 2**30 for word in words]
    return ids


class Words(nn.Module):
    """Style vectors and match weights for words. Row 0 of each table is for padding, and the last for unseen words."""

    rarity: Tensor
    usual: Tensor
    prices: Tensor | None

    def __init__(self, vocabulary: int, rank: int, has_prices: bool = False) -> None:
        super().__init__()
        self.unseen = vocabulary + 1
        self.register_buffer("prices", torch.zeros(vocabulary + 2) if has_prices else None)  # what each word adds
        self.register_buffer("rarity", torch.zeros(vocabulary + 2))
        self.register_buffer("usual", torch.zeros(vocabulary + 2))  # a word's mean TF-IDF over the training items
        # How much a word counts in a match and in a style: colours and brands do, garment nouns don't.
        self.log_gates = nn.Parameter(torch.zeros(vocabulary + 2, 2))
        self.styles = nn.Parameter(0.01 * torch.randn(vocabulary + 2, rank))

    def adapt(self, training_words: Tensor) -> None:
        """Count the words of the training items, given as (items, words)."""
        items = len(training_words)
        ids = training_words.flatten()
        counts = torch.bincount(ids, minlength=len(self.rarity))
        self.rarity[1:] = (items / (counts[1:] + 1)).log().clamp(min=0)
        totals = torch.bincount(ids, self._tf_idf(training_words).flatten(), len(self.rarity))
        self.usual.copy_(totals / items)

    def adapt_prices(self, training_words: Tensor, levels: np.ndarray) -> None:
        """Learn to guess the price `levels` (items,) from the words (items, words), which brands mostly give away."""
        from scipy import sparse
        from sklearn.linear_model import Ridge

        items = np.repeat(np.arange(len(levels)), training_words.shape[1])
        entries = self._tf_idf(training_words).flatten().numpy(), (items, training_words.flatten().numpy())
        bags_of_words = sparse.csr_matrix(entries, shape=(len(levels), len(self.rarity)))
        regression = Ridge(PRICE_RIDGE, fit_intercept=False).fit(bags_of_words, levels)
        self.prices = torch.from_numpy(regression.coef_).float()

    def price_levels(self, words: Tensor) -> Tensor:
        """From (outfits, places, words) to (outfits, places, 1): how dear each item sounds, for its category."""
        assert self.prices is not None
        rows = words.clamp(max=self.unseen)
        return (self._tf_idf(rows) * self.prices[rows]).sum(-1, keepdim=True)

    def _tf_idf(self, rows: Tensor) -> Tensor:
        """A value for each word of each name, in the shape of `rows`. A name is scaled halfway to unit length."""
        rarity = self.rarity[rows]
        length = rarity.norm(dim=-1, keepdim=True).clamp(min=1e-6)
        return rarity / (MAX_WORDS * length).sqrt()

    def style(self, words: Tensor) -> Tensor:
        """From (items, words) to (items, rank)."""
        rows = words.clamp(max=self.unseen)
        gates = F.embedding(rows, self.log_gates)[..., STYLE_GATE].exp()
        shares = F.normalize(gates * (words > 0), dim=-1) * (words < self.unseen)
        return F.embedding_bag(rows, self.styles, mode="sum", per_sample_weights=shares)

    def matches(self, words: Tensor) -> Tensor:
        """From (outfits, places, words) to (outfits, places, places): shared words, less what chance would share."""
        outfits, places, _ = words.shape
        rows = words.clamp(max=self.unseen)
        gates = F.embedding(rows, self.log_gates)[..., MATCH_GATE].exp()
        values = self._tf_idf(rows) * gates
        # Each word of an item against every word of its outfit: (outfits, places, words, places * words).
        is_same_word = (words[..., None] == words.view(outfits, 1, 1, -1)).to(values.dtype)
        # What each item gives to each word of each other item: (outfits, places, places, words).
        given_values = (values[:, :, None] @ is_same_word).view(outfits, places, places, -1)
        shared = (given_values * values[:, None]).sum(-1)
        by_chance = (values * gates * self.usual[rows]).sum(-1)
        return shared - by_chance[:, :, None] - by_chance[:, None]
