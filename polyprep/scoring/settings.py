"""The settings of the commands that use a run."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from polyprep.dataset.splits import Split
from polyprep.encode.settings import DeviceSettings
from polyprep.store.settings import Settings

StyleMethod = Literal["calibrated", "paper", "multi"]
DEFAULT_STYLE_METHOD: StyleMethod = "calibrated"


class DatasetChoice(DeviceSettings):
    """The dataset that a run is used on."""

    dataset: Path | None = Field(None, description="Dataset to read.  [default: the one that the run was trained on]")


class EvaluateSettings(DatasetChoice):
    """The settings of `evaluate`."""

    split: Split = Field("test", description="Split to score.")
    negatives: str | None = Field(None, description="Name of the negative set.  [default: the run's]")
    threshold: float | None = Field(None, ge=0, le=1, description="Lowest compatible score.  [default: the run's]")
    scores: Path | None = Field(None, description="CSV or Parquet file for each example's label and score.")


class StyleChoice(Settings):
    """Which styles to score, and how."""

    style: tuple[str, ...] = Field((), max_length=1000, description="Any style keyword (repeatable).")
    keywords: tuple[str, ...] = Field(
        (), max_length=1000, description="Your own keywords in place of the built-in 20 (comma-separated or repeated)."
    )
    method: StyleMethod = Field(DEFAULT_STYLE_METHOD, description="How a style's fit is scaled.")


class ScoreSettings(DatasetChoice, StyleChoice):
    """The settings of `score`."""

    outfit: Path | None = Field(
        None, description="Table with a `product_id`, or an `image`, a `text` or both, for each item."
    )
    product: tuple[Annotated[str, BeforeValidator(str)], ...] = Field(
        (), description="Product id in the dataset (repeatable)."
    )
    item_id: tuple[int, ...] = Field((), description="Item id in the dataset (repeatable).")
    batch: Path | None = Field(
        None, description="Table of many outfits: `outfit_id`, and `product_id` or an `image`, a `text` or both."
    )
    out: Path | None = Field(None, description="CSV or Parquet file for the scores of a batch.")


class StyleSettings(DatasetChoice, StyleChoice):
    """The settings of `style`."""

    split: Literal["train", "valid", "test", "all"] = Field("test", description="Split to score.")
    names_only: bool = Field(False, description="Hide each outfit's title and description.")
    out: Path | None = Field(None, description="CSV or Parquet file for the scores.")
