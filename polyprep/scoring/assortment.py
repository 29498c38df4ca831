"""A dataset's products as a user names them: by id, by category or type, by a list, or by attribute."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyprep.dataset.ragged import integer_codes
from polyprep.dataset.reading import Dataset
from polyprep.scoring.product_vectors import ProductVectors
from polyprep.scoring.search import Pool
from polyprep.store.columns import column_name, text_column
from polyprep.store.console import log
from polyprep.store.errors import PolyprepError, SettingsError, nearest, some_of
from polyprep.store.table_reader import read_list

VALUES_LISTED = 60  # in an error


def _advice(word: str, known: Sequence[str]) -> str:
    return nearest(word, known) or f"; choose from: {some_of(sorted(known), VALUES_LISTED)}"


class Assortment:
    """Masks and codes have an entry for each row of the products table."""

    def __init__(self, dataset: Dataset, products: ProductVectors) -> None:
        self.dataset = dataset
        self.products = products
        self.ids, self.names = (of.combine_chunks() for of in dataset.table("products", ["product_id", "name"]).columns)
        candidates = products.candidates
        self.categories = pa.array(candidates.category_names).take(candidates.category)
        # The run's own type for a category comes first, since that is what its training outfits are told in.
        run_types = {name.casefold(): kind for name, kind in products.run.record.categories}
        known_types = pa.array([run_types.get(name.casefold()) for name in candidates.category_names], pa.string())
        if not dataset.source.is_catalogue:  # where Polyvore has one name for several categories
            known_types = pa.nulls(len(known_types), pa.string())
        stated_types = pc.if_else(pc.equal(candidates.types, "unknown"), self.categories, candidates.types)
        self.types = pc.coalesce(known_types.take(candidates.category), stated_types).combine_chunks()
        self.type_codes = integer_codes(self.types)
        self.type_names = pc.unique(self.types).to_pylist()
        self._pools: dict[tuple[str, bool], Pool] = {}
        self._columns: dict[str, tuple[np.ndarray, list[str]]] = {}

    @cached_property
    def _row_by_id(self) -> dict[str, int]:
        return {product_id: row for row, product_id in enumerate(self.ids.to_pylist())}

    def _look_up(self, product_ids: Sequence[str]) -> np.ndarray:
        """Each one's row, or -1."""
        return np.array([self._row_by_id.get(product_id, -1) for product_id in product_ids], np.int64)

    def rows(self, product_ids: Sequence[str]) -> np.ndarray:
        rows = self._look_up(product_ids)
        return self.dataset.product_rows(product_ids) if (rows < 0).any() else rows  # which names the unknown one

    @cached_property
    def _kinds(self) -> dict[str, str]:
        """Each category and type that has a candidate, by its name in lower case."""
        columns = (column.filter(self.products.is_candidate) for column in (self.categories, self.types))
        return {name.casefold(): name for column in columns for name in pc.unique(column).to_pylist()}

    def kind(self, wanted: str) -> str:
        """The category or type as the dataset spells it."""
        if (name := self._kinds.get(wanted.strip().casefold())) is None:
            advice = _advice(wanted, list(self._kinds.values()))
            raise SettingsError(f"{self.dataset.path}: has no products of the category {wanted!r}{advice}")
        return name

    def pool(self, kind: str, is_allowed: np.ndarray | None, type_only: bool = False) -> Pool:
        """The candidates whose type or category has this name."""
        if (kind, type_only) not in self._pools:
            columns = [self.types] if type_only else [self.types, self.categories]
            is_member = np.any([np.asarray(pc.equal(pc.utf8_lower(of), pc.utf8_lower(kind))) for of in columns], axis=0)
            rows = np.flatnonzero(is_member & self.products.is_candidate)
            self._pools[kind, type_only] = Pool(rows, self.products.vectors[rows], self.products.priors[rows])
        pool = self._pools[kind, type_only]
        if is_allowed is None:
            return pool
        return pool._replace(priors=np.where(is_allowed[pool.rows], pool.priors, -np.inf))

    def types_on_offer(self, is_allowed: np.ndarray | None) -> frozenset[str]:
        is_candidate = self.products.is_candidate if is_allowed is None else self.products.is_candidate & is_allowed
        return frozenset(self.type_names[code] for code in np.flatnonzero(np.bincount(self.type_codes[is_candidate])))

    def _ids_in(self, file: Path) -> list[str]:
        named = self.dataset.step("convert").settings.get("column", {})
        own_columns = [column_name(name) for role, name in named.items() if role.endswith("product_id")]
        if not (ids := text_column(read_list(file, ["product_id", *own_columns])).drop_null().to_pylist()):
            raise PolyprepError(f"{file}: lists no product")
        return ids

    def _listed(self, only: Path | Sequence[str]) -> np.ndarray:
        origin, ids = (only, self._ids_in(only)) if isinstance(only, Path) else ("the list", only)
        rows = self._look_up(ids)
        if unknown := [product_id for product_id, row in zip(ids, rows.tolist(), strict=True) if row < 0]:
            problem = f"{origin}: {self.dataset.path} has no product {some_of(unknown)}"
            problem += nearest(unknown[0], self._row_by_id)
            if len(unknown) == len(rows):
                raise PolyprepError(problem)
            log.warning(problem)  # a stock list may well hold more than the dataset
        return np.bincount(rows[rows >= 0], minlength=len(self.ids)) > 0

    def _having(self, given_column: str, values: Sequence[str]) -> np.ndarray:
        column = self.dataset.product_column(given_column)
        if column not in self._columns:
            own = {"category": self.categories, "semantic_category": self.types}
            cells = own[column] if column in own else self.dataset.table("products", [column])[0]
            self._columns[column] = integer_codes(cells), pc.unique(cells).drop_null().to_pylist()
        codes, names = self._columns[column]
        folded_names = [name.casefold() for name in names]
        wanted = [value.casefold() for value in values]
        for value, folded in zip(values, wanted, strict=True):
            if folded not in folded_names:
                raise SettingsError(
                    f"{self.dataset.path}: no product has the {column} {value!r}{_advice(value, names)}"
                )
        return np.array([*(name in wanted for name in folded_names), False])[codes]  # an empty cell picks the last

    def allowed(self, only: Path | Sequence[str] | None, where: dict[str, list[str]]) -> np.ndarray | None:
        """Whether each product is on the list and has one of the values in each column. None if nothing is asked."""
        masks = [self._having(column, values) for column, values in where.items()]
        masks += [] if only is None else [self._listed(only)]
        return np.all(masks, axis=0) if masks else None
