"""The items of the outfits that are to be completed: where each lies among the products, and what it is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from polyprep.dataset.ragged import RaggedArray
from polyprep.scoring.assortment import Assortment
from polyprep.scoring.items import Item, ItemReader, describe
from polyprep.scoring.product_vectors import ITEMS_PER_PASS, mean_vectors
from polyprep.scoring.search import Found, Pool, search
from polyprep.scoring.twins import Twins
from polyprep.store.console import log
from polyprep.store.errors import some_of
from polyprep.training.feature_tables import FeatureTables


class GivenItems(NamedTuple):
    """What completion needs of each distinct item."""

    vectors: np.ndarray  # (items, size), and zeros for one that the run cannot read
    twins: RaggedArray  # the product rows that each bars
    types: np.ndarray  # (items,), of names; None where the run cannot tell

    @property
    def is_readable(self) -> np.ndarray:
        return np.asarray(self.vectors.any(axis=1))

    def barred(self, outfits: RaggedArray) -> RaggedArray:
        by_item = self.twins.take(outfits.rows)
        return RaggedArray(by_item.rows, np.add.reduceat(by_item.sizes, outfits.starts))

    def search(self, outfits: RaggedArray, pool: Pool, top: int) -> Found:
        return search(mean_vectors(self.vectors, outfits), pool, self.barred(outfits), top)


class GivenItemReader:
    """Products are looked up, and a user's own items go through the encoders."""

    def __init__(self, reader: ItemReader, assortment: Assortment) -> None:
        self.reader = reader
        self.run = reader.run
        self.assortment = assortment
        self.products = assortment.products
        self.twins = Twins(reader.dataset)

    @torch.inference_mode()
    def _guessed_types(self, tables: FeatureTables, count: int) -> Sequence[str | None]:
        if not (composition := self.run.network.composition):
            return [None] * count
        passes = torch.arange(count, device=tables.home)[:, None].split(ITEMS_PER_PASS)  # each item as an outfit
        guesses = torch.cat([self.run.network.faults(tables.gather(rows)).commonest_type for rows in passes])
        return [composition.type_names[guess] for guess in guesses.tolist()]

    def _own_types(
        self, items: list[Item], tables: FeatureTables, twins: RaggedArray, known_types: Sequence[str]
    ) -> list[str | None]:
        """A photo of the catalogue has its product's type. Any other item's is guessed."""
        types = list(self._guessed_types(tables, len(items)))
        for place in np.flatnonzero(twins.sizes):
            known_type = self.assortment.types[twins.rows[twins.starts[place]]].as_py()
            if items[place].image and known_type in known_types:
                types[place] = known_type
        if all(types):
            log.info("Taken for: %s", some_of([f"{types[n]} ({describe(item, n)})" for n, item in enumerate(items)]))
        return types

    def _tables(self, items: list[Item]) -> FeatureTables:
        return FeatureTables.of(self.reader.features(items), self.run.device)

    def read(self, items: list[Item], known_types: Sequence[str]) -> GivenItems:
        """Their types are worked out only if there are `known_types` to choose from."""
        is_product = np.array([item.product is not None for item in items])
        rows = self.assortment.rows([str(item.product) for item in items if item.product is not None])
        row_of_item = np.zeros(len(items), np.int64)  # the vectors of a user's own items are put in below
        row_of_item[is_product] = rows
        vectors = self.products.vectors[row_of_item]
        # A kind of product that the filter drops is never suggested, so it has no stored vector.
        dropped = np.flatnonzero(is_product & ~self.products.candidates.is_offered[row_of_item])
        if len(dropped):
            vectors[dropped] = self.products.of_items(self._tables([items[place] for place in dropped]), len(dropped))
        types = np.full(len(items), None)
        twins = self.twins.of_products(rows)
        if known_types:
            types[is_product] = self.assortment.types.take(rows).to_pylist()
            # A category that the run has not seen, such as next season's, counts as the type that it looks like.
            if unseen := [place for place in np.flatnonzero(is_product) if types[place] not in known_types]:
                types[unseen] = self._guessed_types(self._tables([items[place] for place in unseen]), len(unseen))

        if own_items := [item for item in items if item.product is None]:
            tables = self._tables(own_items)
            own_twins = self.twins.of_own_items(own_items)
            vectors[~is_product] = self.products.of_items(tables, len(own_items))
            if known_types:
                types[~is_product] = self._own_types(own_items, tables, own_twins, known_types)
            products_first = np.argsort(~is_product, kind="stable")
            twins = RaggedArray.join(twins, own_twins).take(np.argsort(products_first))
        return GivenItems(vectors, twins, types)
