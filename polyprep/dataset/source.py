"""What a dataset was converted from."""

from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import BaseModel, Field

if TYPE_CHECKING:  # the command line imports this module before `--help`
    from polyprep.store.draft import Draft
    from polyprep.store.folder import Folder

ORIGIN_NOTE = "origin.json"
CATALOGUE = "catalogue"


class SplitSummary(BaseModel):
    """How polyprep divided the outfits."""

    by: str
    groups: int  # the looks, products or values that were each kept in one split
    items_outside: int  # those that belong to another split than their outfit, which the filter drops


class Source(BaseModel, populate_by_name=True, serialize_by_alias=True):
    """What conversion found. It is that step's summary in the manifest."""

    name: str = Field(alias="source")
    variant: str | None = None
    max_items: int | None = None  # the filter's default
    has_likes: bool = False
    outfits: dict[str, int] = {}  # by split
    items: dict[str, int] = {}  # by split
    image_layouts: dict[str, int] = {}  # the items that each layout covers; in a catalogue, the products
    images: int = 0  # the items with a usable one
    image_errors: dict[str, int] = {}  # counted as the layouts are
    benchmarks: dict[str, dict[str, int]] = {}  # rows, by benchmark and split
    products: int = 0
    attributes: list[str] = []
    split: SplitSummary | None = None  # None for the source's own splits

    @property
    def is_catalogue(self) -> bool:
        return self.name == CATALOGUE


class Origin(BaseModel):
    """How a dataset was last built on this machine. It is a note, so it may be absent."""

    raw: Path | None = None
    images: Path | None = None  # None for those in `raw`
    tables: dict[str, Path] = {}  # a catalogue's named ones: relative to `raw` if within it, and otherwise absolute
    negatives: str | None = None
    export: bool = True

    @classmethod
    def of(cls, folder: "Folder") -> Self:
        return cls.model_validate_json(folder.note(ORIGIN_NOTE) or b"{}")

    def keep_in(self, draft: "Draft") -> None:
        draft.keep_note(ORIGIN_NOTE, self.model_dump_json().encode())
