"""The settings of statistics and normalisation."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from polyprep.store.settings import Jobs, Settings

Level = Annotated[float, Field(ge=0, le=1)]
Spread = Annotated[float, Field(gt=0, le=1)]


class Reference(BaseModel, frozen=True):
    """Channel statistics to aim for, from 0 to 1."""

    mean: tuple[Level, Level, Level]
    std: tuple[Spread, Spread, Spread]


class StatsSettings(Jobs):
    """The settings of `stats`."""

    split: Literal["train", "valid", "test", "all"] | None = Field(
        None, description="Split of a dataset.  [default: train, or all if there is none]"
    )


class NormalizeSettings(Settings):
    """What to bring a dataset's pixels in line with, and how."""

    reference: Path | Reference | None = Field(
        None, description="Statistics to aim for: the output of `stats --json`, a folder of images or a dataset."
    )
    mode: Literal["match", "standardize"] = Field(
        "match", description="Map pixels so that they take the reference's statistics, or compute (x - mean) / std."
    )
    match_on: Literal["all", "train"] = Field("all", description="The kept images that `match` is solved on.")


class WriteSettings(Settings):
    """Where normalised images go. It is not stored with the dataset."""

    write: Path | None = Field(None, description="Also write the normalised images to this folder.")
