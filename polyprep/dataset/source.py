"""What a dataset was converted from."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field

from polyprep.store.draft import Draft
from polyprep.store.folder import Folder

ORIGIN_NOTE = "origin.json"


class Source(BaseModel, populate_by_name=True, serialize_by_alias=True):
    """What conversion found. It is that step's summary in the manifest."""

    name: str = Field(alias="source")
    variant: str | None
    max_items: int | None  # the filter's default
    has_likes: bool
    outfits: dict[str, int]  # by split
    items: dict[str, int]  # by split
    image_layouts: dict[str, int]  # the items that each layout covers
    images: int  # the items with a usable one
    image_errors: dict[str, int]
    benchmarks: dict[str, dict[str, int]]  # rows, by benchmark and split
    shard_rows: list[int]


class Origin(BaseModel):
    """How a dataset was last built on this machine. It is a note, so it may be absent."""

    raw: Path | None = None
    images: Path | None = None  # None for those in `raw`
    negatives: str | None = None
    export: bool = True

    @classmethod
    def of(cls, folder: Folder) -> Self:
        return cls.model_validate_json(folder.note(ORIGIN_NOTE) or b"{}")

    def keep_in(self, draft: Draft) -> None:
        draft.keep_note(ORIGIN_NOTE, self.model_dump_json().encode())
