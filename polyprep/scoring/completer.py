"""Completing any number of outfits from a dataset's products."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from polyprep.dataset.ragged import RaggedArray
from polyprep.scoring.assortment import Assortment
from polyprep.scoring.given_items import GivenItemReader, GivenItems
from polyprep.scoring.items import Item, ItemReader, require_readable
from polyprep.scoring.product_vectors import ProductVectors
from polyprep.scoring.settings import CompleteChoice
from polyprep.scoring.whole_outfits import Shapes, Shortlist, build_outfits
from polyprep.store.errors import SettingsError

OUTFITS_AT_ONCE = 8192
MAX_WHOLE_OUTFITS = 1000
SHORTLIST = 64  # products of each type, beyond one for each outfit that is built


class Suggestions(NamedTuple):
    """An entry for each suggestion, outfit by outfit. In a whole outfit, all have its rank and its score."""

    outfit: np.ndarray  # the number of the outfit that it completes
    kind: np.ndarray  # the wanted category, or the chosen type, as a place in the list that comes with these
    rank: np.ndarray
    product_row: np.ndarray
    score: np.ndarray


def _in_blocks(numbers: Sequence[int]) -> Iterator[np.ndarray]:
    return (np.array(numbers[start : start + OUTFITS_AT_ONCE]) for start in range(0, len(numbers), OUTFITS_AT_ONCE))


class Completer:
    """Holds a dataset's product vectors, so that a query reads no file."""

    def __init__(self, reader: ItemReader) -> None:
        self.reader = reader
        self.run = reader.run
        self.products = ProductVectors(self.run, reader.dataset, keep=True)
        self.assortment = Assortment(reader.dataset, self.products)
        self.item_reader = GivenItemReader(reader, self.assortment)
        self._ways_to_complete = lru_cache(4096)(lambda given, on_offer: self._shapes.lacking(given, on_offer))

    @cached_property
    def _shapes(self) -> Shapes:
        if not self.run.ranking.shapes:
            raise SettingsError(
                f"{self.run.folder.path}: has no record of what outfits hold; name what is --wanted, or train again"
            )
        return Shapes(self.run.ranking.shapes)

    def _whole_outfits(
        self, given: GivenItems, outfits: RaggedArray, is_allowed: np.ndarray | None, top: int
    ) -> Iterator[tuple[int, str, int, int, float]]:
        """The fields of each suggestion, with the name of its type."""
        if top > MAX_WHOLE_OUTFITS:
            raise SettingsError(f"top: the limit for whole outfits is {MAX_WHOLE_OUTFITS} (got {top})")
        on_offer = self.assortment.types_on_offer(is_allowed)
        if self.assortment.types_on_offer(None).isdisjoint(self._shapes.types):
            raise SettingsError(
                f"{self.reader.dataset.path}: has none of the categories that the run was trained on; "
                "name what is --wanted"
            )
        readable = outfits.keep(given.is_readable[outfits.rows])
        if None in given.types[readable.rows]:
            raise SettingsError(
                f"{self.run.folder.path}: was trained without composition, so it cannot tell what these items are; "
                "name what is --wanted"
            )
        items_by_outfit = np.split(readable.rows, readable.starts[1:])
        ways = [self._ways_to_complete(frozenset(given.types[items]), on_offer)[:top] for items in items_by_outfit]

        outfits_lacking: dict[str, list[int]] = defaultdict(list)
        for number, own_ways in enumerate(ways):
            for name in {name for way in own_ways for name in way}:
                outfits_lacking[name].append(number)
        shortlisted: list[dict[str, np.ndarray]] = [{} for _ in ways]
        for name, numbers in outfits_lacking.items():
            pool = self.assortment.pool(name, is_allowed, type_only=True)
            found = given.search(outfits.take(np.array(numbers)), pool, SHORTLIST + top)
            for number, rows, scores in zip(numbers, *found, strict=True):
                shortlisted[number][name] = rows[scores > -np.inf]

        for number, items in enumerate(items_by_outfit):
            shortlists = {
                name: Shortlist(rows, self.products.vectors[rows], self.products.priors[rows])
                for name, rows in shortlisted[number].items()
            }
            possible_ways = [way for way in ways[number] if all(len(shortlists[name].priors) for name in way)]
            for rank, built in enumerate(build_outfits(given.vectors[items], possible_ways, shortlists, top), 1):
                yield from ((number, name, rank, row, built.score) for name, row in built.product_rows.items())

    def suggest(
        self,
        items: list[Item],
        outfits: RaggedArray,
        wanted: Sequence[Sequence[str]],
        choice: CompleteChoice,
        names: Sequence[str],
    ) -> tuple[Suggestions, list[str]]:
        """For `outfits` whose rows are places in `items`, each with its `wanted`. Errors call them by their `names`."""
        spellings = {word: self.assortment.kind(word) for word in {word for words in wanted for word in words}}
        is_allowed = self.assortment.allowed(choice.only, choice.where)
        if is_allowed is None and not self.reader.dataset.source.is_catalogue:
            is_allowed = self.item_reader.twins.is_first  # in a dump without product ids, each use is a product
        given = self.item_reader.read(items, () if all(wanted) else self._shapes.types)
        require_readable(self.run, outfits, items, given.is_readable, names, fewest=1)

        outfits_wanting: dict[str, list[int]] = defaultdict(list)
        for number, words in enumerate(wanted):
            for kind in dict.fromkeys(spellings[word] for word in words):
                outfits_wanting[kind].append(number)
        kinds = {kind: code for code, kind in enumerate(dict.fromkeys([*outfits_wanting, *self.assortment.type_names]))}
        parts: list[Sequence[np.ndarray]] = [[*np.zeros((4, 0), np.int32), np.zeros(0, np.float32)]]
        for kind, numbers in outfits_wanting.items():
            pool = self.assortment.pool(kind, is_allowed)
            for block in _in_blocks(numbers):
                found = given.search(outfits.take(block), pool, choice.top)
                outfit, place = is_found = np.nonzero(found.scores > -np.inf)
                kind_codes = np.full(len(place), kinds[kind])
                parts.append(
                    [block[outfit], kind_codes, 1 + place, found.product_rows[is_found], found.scores[is_found]]
                )
        for block in _in_blocks([number for number, words in enumerate(wanted) if not words]):
            picks = self._whole_outfits(given, outfits.take(block), is_allowed, choice.top)
            if entries := [(block[number], kinds[name], *rest) for number, name, *rest in picks]:
                parts.append(list(map(np.array, zip(*entries, strict=True))))

        columns = list(map(np.concatenate, zip(*parts, strict=True)))
        by_outfit = np.argsort(columns[0], kind="stable")
        return Suggestions(*(column[by_outfit] for column in columns)), list(kinds)
