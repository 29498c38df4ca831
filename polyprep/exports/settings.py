"""The settings of exports."""

from typing import Literal

from pydantic import Field

from polyprep.curate.settings import DEFAULT_NEGATIVES
from polyprep.store.settings import Jobs

Layout = Literal["outfit-transformer", "polyvore-outfits", "maryland"]
DEFAULT_LAYOUT: Layout = "outfit-transformer"


class ExportSettings(Jobs):
    """The settings of `export`."""

    layout: Layout = Field(
        DEFAULT_LAYOUT, description="Whose code reads it: OutfitTransformer, or that of either dump."
    )
    negatives: str = Field(
        DEFAULT_NEGATIVES, description="Name of the negative set, or benchmark for the source's original questions."
    )
