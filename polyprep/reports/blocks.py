"""What a page is made of. The template escapes every text."""

import base64
import io
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader
from PIL import Image

from polyprep.dataset.reading import Dataset
from polyprep.images.decoder import decode, square
from polyprep.images.normalization import Transform
from polyprep.store.console import cell, is_numeric

THUMBNAIL_SIDE = 144
NAME_LENGTH = 60


class Table(NamedTuple):
    """Rows under a header."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]

    def is_numeric(self, column: int) -> bool:
        return is_numeric(row[column] for row in self.rows)


class SideBySide(NamedTuple):
    """Tables that share a row of the page."""

    tables: Sequence[Table]


class Plot(NamedTuple):
    """One figure."""

    title: str
    svg: bytes

    @property
    def uri(self) -> str:
        return data_uri("image/svg+xml", self.svg)


class Plots(NamedTuple):
    """Figures that share a row of the page."""

    plots: Sequence[Plot]


class Card(NamedTuple):
    """One item, with its photo as a data URI. A marked one is framed, with that word."""

    name: str
    detail: str
    image: str | None
    mark: str = ""


class Strip(NamedTuple):
    """A row of items, such as an outfit."""

    caption: str
    cards: Sequence[Card]


class Gallery(NamedTuple):
    """Strips under a heading."""

    heading: str
    strips: Sequence[Strip]
    is_large: bool = False  # a strip on each line, with larger photos


Block = str | Table | SideBySide | Plots | Gallery


class Section(NamedTuple):
    """A titled part of a page. A string among its blocks is a paragraph."""

    title: str
    blocks: Sequence[Block]


class Page(NamedTuple):
    """A whole report, with its headline `figures` at the top."""

    title: str
    subtitle: str
    figures: dict[str, Any]
    sections: Sequence[Section]

    def html(self) -> str:
        loader = PackageLoader("polyprep.reports")
        environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        environment.filters["cell"] = cell
        return environment.get_template("page.html").render(self._asdict())


def short_name(name: str) -> str:
    """It is cut between words, if there are any."""
    first_line, *more = textwrap.wrap(name, NAME_LENGTH, break_on_hyphens=False) or [""]
    return first_line + "…" * bool(more)


def data_uri(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def thumbnail(image: Image.Image, transform: Transform | None = None) -> str:
    data = io.BytesIO()
    square(transform.apply(image) if transform else image, THUMBNAIL_SIDE).save(data, "JPEG", quality=80)
    return data_uri("image/jpeg", data.getvalue())


class Cards:
    """Cards for a dataset's items. They work without images."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.items = dataset.table("items", ["name", "category_id", "image_error", "product_id"])
        category_ids = self.items["category_id"].unique().to_pylist()
        self.categories = dict(zip(category_ids, dataset.category_labels(category_ids), strict=True))

    def __call__(self, rows: Sequence[int] | np.ndarray, transform: Transform | None = None) -> list[Card]:
        items = self.items.take(rows)
        return [
            Card(
                short_name(name or item["product_id"]),
                item["image_error"] or self.categories[item["category_id"]],
                thumbnail(decode(data).image, transform) if data else None,
            )
            for name, item, data in zip(
                self.dataset.texts(items["name"]), items.to_pylist(), self.dataset.images(rows), strict=True
            )
        ]
