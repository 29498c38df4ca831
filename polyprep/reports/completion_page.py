"""The page of completed outfits."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from PIL import Image

from polyprep.images.decoder import as_shown, decode, read_image
from polyprep.reports.blocks import Card, Gallery, Page, Section, Strip, short_name, thumbnail
from polyprep.scoring.assortment import Assortment
from polyprep.scoring.completions import Completion
from polyprep.scoring.items import Item, describe, path_of
from polyprep.store.members import single_file

MOST_OUTFITS = 50
MOST_SUGGESTIONS = 30  # of a category, or whole outfits


class _Cards:
    """Cards for products and for a user's own items."""

    def __init__(self, assortment: Assortment) -> None:
        self.assortment = assortment
        self.photos = assortment.dataset.photo_numbers("products")
        self.product = cache(self._product)

    def _product(self, product_id: str) -> Card:
        dataset = self.assortment.dataset
        rows = self.assortment.rows([product_id])
        [name] = dataset.texts(self.assortment.names.take(rows))
        category = self.assortment.categories[rows[0]].as_py()
        stored = dataset.stored_photos(self.photos[rows][self.photos[rows] >= 0])
        image = thumbnail(decode(stored[0].read()).image) if stored else None
        return Card(short_name(name or product_id), f"{category} · {product_id}" if name else category, image)

    def given(self, item: Item, place: int) -> Card:
        if item.product is not None:
            return self.product(str(item.product))._replace(mark="given")
        image = as_shown(item.image) if isinstance(item.image, Image.Image) else None
        if path := path_of(item):
            image = decode(read_image(single_file(path))).image
        name = item.text or (Path(path).name if path else describe(item, place))
        return Card(short_name(name), "", thumbnail(image) if image else None, "given")


def _section(title: str, items: Sequence[Item], completion: Completion, cards: _Cards) -> Section:
    given = [cards.given(item, place) for place, item in enumerate(items)]
    strips = [
        Strip(f"Outfit {rank}", [*given, *(cards.product(product.product_id) for product in outfit.products)])
        for rank, outfit in enumerate(completion.outfits[:MOST_SUGGESTIONS], 1)
    ]
    if not strips:
        strips = [Strip("Given" if completion.suggestions else "Given. Nothing on offer adds to it.", given)]
    for kind, suggestions in completion.suggestions.items():
        shown = [cards.product(suggestion.product_id) for suggestion in suggestions[:MOST_SUGGESTIONS]]
        strips.append(Strip(f"{kind}, best first" if shown else f"{kind}: none is on offer", shown))
    return Section(title, [Gallery("", strips, is_large=True)])


def completion_page(
    completed: dict[str, tuple[Sequence[Item], Completion]], outfit_count: int, assortment: Assortment
) -> Page:
    """`completed` has the first of `outfit_count` outfits, by title."""
    cards = _Cards(assortment)
    run = assortment.products.run
    sections = [_section(title, items, completion, cards) for title, (items, completion) in completed.items()]
    subtitle = f"Products of {assortment.dataset.path.name}, chosen by the run {run.folder.path.name}."
    if outfit_count > len(completed):
        subtitle += f" These are the first {len(completed)} of {outfit_count:,} outfits."
    return Page("Completed outfits", subtitle, {}, sections)
