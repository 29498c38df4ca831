"""What the words of item names say about a pair of items."""

import re
import zlib
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

MAX_WORDS = 12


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
    """Row 0 of each table is for padding, and the last for all unseen words."""

    rarity: Tensor
    usual: Tensor

    def __init__(self, vocabulary: int, rank: int) -> None:
        super().__init__()
        self.unseen = vocabulary + 1
        self.register_buffer("rarity", torch.zeros(vocabulary + 2))
        self.register_buffer("usual", torch.zeros(vocabulary + 2))  # a word's mean TF-IDF over the training items
        # How much a word counts in a match and in a style: colours and brands do, garment nouns don't.
        self.log_gates = nn.Parameter(torch.zeros(vocabulary + 2, 2))
        self.styles = nn.Parameter(0.01 * torch.randn(vocabulary + 2, rank))

    def adapt(self, training_words: Tensor) -> None:
        counts = torch.bincount(training_words.flatten(), minlength=len(self.rarity))
        self.rarity[1:] = (len(training_words) / (counts[1:] + 1)).log().clamp(min=0)
        totals = torch.bincount(training_words.flatten(), self._tf_idf(training_words).flatten(), len(self.rarity))
        self.usual.copy_(totals / len(training_words))

    def _tf_idf(self, rows: Tensor) -> Tensor:
        values = self.rarity[rows]
        return values / (MAX_WORDS * values.norm(dim=-1, keepdim=True).clamp(min=1e-6)).sqrt()  # halfway to unit length

    def style(self, words: Tensor) -> Tensor:
        """A vector for each row of word ids."""
        rows = words.clamp(max=self.unseen)
        gates = F.embedding(rows, self.log_gates)[..., 1].exp()
        shares = F.normalize(gates * (words > 0), dim=-1) * (words < self.unseen)
        return F.embedding_bag(rows, self.styles, mode="sum", per_sample_weights=shares)

    def matches(self, words: Tensor) -> Tensor:
        """From (outfits, places, words) to (outfits, places, places): shared words, less what chance would share."""
        outfits, places, _ = words.shape
        rows = words.clamp(max=self.unseen)
        gates = F.embedding(rows, self.log_gates)[..., 0].exp()
        values = self._tf_idf(rows) * gates
        equal = (words[..., None] == words.view(outfits, 1, 1, -1)).to(values.dtype)
        found = (values[:, :, None] @ equal).view(outfits, places, places, -1)
        chance = (values * gates * self.usual[rows]).sum(-1)
        return (found * values[:, None]).sum(-1) - chance[:, :, None] - chance[:, None]
