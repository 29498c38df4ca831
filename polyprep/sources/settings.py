"""The settings of conversion."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from polyprep.store.settings import Settings


class ConvertSettings(Settings):
    """Which images and which variant of a dump to convert."""

    images: Path | None = Field(None, description="Folder or archive of the images.  [default: those in RAW]")
    no_images: bool = Field(False, description="Convert the labels alone.")
    variant: Literal["nondisjoint", "disjoint"] | None = Field(
        None, description="Version of Polyvore Outfits.  [default: nondisjoint, or the only one present]"
    )

    @model_validator(mode="after")
    def _images_or_none(self) -> Self:
        if self.images and self.no_images:
            raise ValueError("give --images or --no-images, not both")
        return self
