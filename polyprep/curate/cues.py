"""What an outfit shows besides compatibility. A label that one of these predicts is a shortcut for any model."""

import re
from functools import cached_property

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from polyprep.curate.item_codes import ItemCodes
from polyprep.dataset.ragged import RaggedArray, first_rows, integer_codes
from polyprep.dataset.reading import Dataset
from polyprep.images.colour import backdrop_colour
from polyprep.images.decoder import decode
from polyprep.store.folder import StoredFile
from polyprep.store.parallel import in_tasks, parallel_map
from polyprep.store.settings import Workers

PHOTOS_PER_TASK = 64
type Cue = np.ndarray | sparse.csr_matrix | None  # (outfits, features), or None if the dataset cannot show it


def _measure_backdrops(photos: list[StoredFile]) -> list[int]:
    return [backdrop_colour(decode(photo.read()).image) for photo in photos]


class Cues:
    """Each cue's features, for outfits of a dataset's item rows."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.item_codes = ItemCodes.of(dataset)

    def of(self, outfits: RaggedArray, pool: np.ndarray) -> dict[str, Cue]:
        """`pool` has the item rows among which a product's frequency is counted."""
        category = self.item_codes.category
        return {
            "size": sparse.csr_matrix((np.ones(len(outfits)), (np.arange(len(outfits)), outfits.sizes))),
            "categories": outfits.mapped(category).holdings(category.max() + 1),
            "frequency": self._frequency(outfits, pool),
            "backdrop": self._backdrop_spread(outfits) if self.dataset.source.images else None,
            "words": self.shared_words(outfits),
        }

    def _frequency(self, outfits: RaggedArray, pool: np.ndarray) -> np.ndarray:
        product = self.item_codes.product
        uses = np.bincount(product[pool], minlength=product.max() + 1)
        mean_log_uses = np.bincount(outfits.group_index, np.log1p(uses[product[outfits.rows]])) / outfits.sizes
        return mean_log_uses.round(9)[:, None]

    @cached_property
    def _backdrops(self) -> np.ndarray:
        """(item rows,): 0xRRGGBB, or -1 without a photo. Those that are not stored are measured now."""
        colours = self.dataset.table("photo_facts", ["backdrop"])[0].fill_null(-1).to_numpy().copy()
        numbers = self.dataset.photo_numbers()
        unmeasured = np.intersect1d(np.flatnonzero(colours < 0), numbers)
        tasks = in_tasks(self.dataset.stored_photos(unmeasured), PHOTOS_PER_TASK)
        by_task = parallel_map(_measure_backdrops, tasks, Workers(), "Reading backdrops")
        colours[unmeasured] = [colour for task in by_task for colour in task]
        return np.where(numbers >= 0, colours[numbers], -1)

    def _backdrop_spread(self, outfits: RaggedArray) -> np.ndarray:
        """(outfits, 3): the log of each channel's deviation over an outfit's backdrops."""
        with_photo = outfits.keep(self._backdrops[outfits.rows] >= 0)
        colours = self._backdrops[with_photo.rows]
        owners = with_photo.group_index
        sizes = with_photo.sizes.clip(1)
        spreads = []
        for shift in (16, 8, 0):
            levels = (colours >> shift) & 255
            means = np.bincount(owners, levels, len(outfits)) / sizes
            variances = np.bincount(owners, (levels - means[owners]) ** 2, len(outfits)) / sizes
            spreads.append(np.log1p(np.sqrt(variances)))
        return np.stack(spreads, axis=1).round(9)

    @cached_property
    def _name_vectors(self) -> tuple[sparse.csr_matrix, np.ndarray] | None:
        """The unit TF-IDF vector of each distinct name, and the name of each item row."""
        column = self.dataset.table("items", ["name"])[0].fill_null("")
        name_of_item = integer_codes(column)
        names = self.dataset.texts(column.take(first_rows(name_of_item, name_of_item.max() + 1)))
        if not any(re.search(r"\w", name) for name in names):
            return None
        return TfidfVectorizer(token_pattern=r"\w+", binary=True).fit_transform(names), name_of_item

    def shared_words(self, outfits: RaggedArray) -> np.ndarray | None:
        """(outfits, 1): the root of the mean cosine between the names of two of an outfit's items."""
        if self._name_vectors is None:
            return None
        vectors, name_of_item = self._name_vectors
        names = outfits.mapped(name_of_item).holdings(vectors.shape[0])
        sums = names @ vectors
        all_products = np.asarray(sums.multiply(sums).sum(axis=1)).ravel()
        own_products = names @ (vectors.getnnz(axis=1) > 0)
        pairs = (outfits.sizes * (outfits.sizes - 1)).clip(1)
        return np.sqrt(((all_products - own_products) / pairs).round(9).clip(0))[:, None]
