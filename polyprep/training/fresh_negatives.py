"""Examples whose negatives are drawn anew for each epoch, and never stored."""

import numpy as np

from polyprep.curate.item_codes import ItemCodes
from polyprep.curate.negative_sets import Examples
from polyprep.curate.sampler import Negatives, Sampler
from polyprep.curate.settings import NegativeSettings
from polyprep.dataset.ragged import RaggedArray
from polyprep.dataset.reading import Dataset


class FreshExamples:
    """An epoch's examples follow from the seed and its number, so all processes agree on them without talking."""

    def __init__(self, dataset: Dataset, split: str, settings: NegativeSettings) -> None:
        self.settings = settings
        item_codes = ItemCodes.of(dataset).pooled_by(dataset, settings)
        self._sampler = Sampler(item_codes, dataset.kept(split), settings.strategy, settings.k)
        self._first = self._draw(0)
        self._latest = 0, Examples.pair(self._sampler.outfits, self._first)

    def _draw(self, epoch: int) -> Negatives:
        return self._sampler.draw(np.random.default_rng([self.settings.seed, epoch]), self.settings.per_outfit)

    def _negatives(self, epoch: int) -> Negatives:
        """For just the outfits of the first epoch, since a loader's length must not change.

        A draw can give an outfit up, though seldom. That one then has the negatives of the first epoch again.
        """
        first = self._first
        drawn = self._draw(epoch)
        is_used = np.concatenate([np.isin(drawn.sources, first.sources), ~np.isin(first.sources, drawn.sources)])
        sources = np.append(drawn.sources, first.sources)
        replaced = np.append(drawn.replaced, first.replaced)
        outfits = RaggedArray.join(drawn.outfits, first.outfits)
        return Negatives(outfits.take(is_used), sources[is_used], replaced[is_used])

    def of_epoch(self, epoch: int) -> Examples:
        if self._latest[0] != epoch:
            self._latest = epoch, Examples.pair(self._sampler.outfits, self._negatives(epoch))
        return self._latest[1]
