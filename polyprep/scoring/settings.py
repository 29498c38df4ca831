"""The settings of the commands that use a run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from polyprep.curate.settings import DEFAULT_NEGATIVES
from polyprep.dataset.splits import Split
from polyprep.encode.settings import DeviceSettings
from polyprep.store.settings import SWITCH, Settings, Typed

StyleMethod = Literal["calibrated", "paper", "multi"]
DEFAULT_STYLE_METHOD: StyleMethod = "calibrated"
DEFAULT_TOP = 10
ProductId = Annotated[str, BeforeValidator(str)]


class DatasetChoice(DeviceSettings):
    """The dataset that a run is used on."""

    dataset: Path | None = Field(None, description="Dataset to read.  [default: the one that the run was trained on]")


class ExamplesSettings(Settings):
    """The settings of `examples`."""

    out: Path | None = Field(None, description="CSV or Parquet file to write.")
    split: Split = Field("test", description="Split to list.")
    negatives: str = Field(
        DEFAULT_NEGATIVES, description="Name of the negative set, or benchmark for the source's own."
    )


class MeasureSettings(DatasetChoice):
    """What models are measured on."""

    split: Split = Field("test", description="Split to score.")
    negatives: str | None = Field(
        None,
        description="Name of the negative set, or benchmark for the source's own.  [default: the run's, or k7-star]",
    )
    retrieval: Annotated[bool | None, SWITCH] = Field(
        None, description="Measure recall over all products too.  [default: for a run]"
    )


class EvaluateSettings(MeasureSettings):
    """The settings of `evaluate`."""

    threshold: float | None = Field(
        None, description="Lowest compatible score.  [default: the run's, or that which passes as many as are real]"
    )
    scores: Path | None = Field(None, description="CSV or Parquet file for each example's label and score.")


class CompareSettings(MeasureSettings):
    """The settings of `compare`."""

    report: Path | None = Field(None, description="HTML page to write.")


class StyleChoice(Settings):
    """Which styles to score, and how."""

    style: tuple[str, ...] = Field((), description="Any style keyword (repeatable).")
    keywords: tuple[str, ...] = Field(
        (), description="Your own keywords in place of the built-in 20 (comma-separated or repeated)."
    )
    method: StyleMethod = Field(DEFAULT_STYLE_METHOD, description="How a style's fit is scaled.")


class ItemSources(DatasetChoice):
    """The ways to give items besides their photos and names."""

    outfit: Path | None = Field(
        None, description="Table with a `product_id`, or an `image`, a `text` or both, for each item."
    )
    product: tuple[ProductId, ...] = Field((), description="Product id in the dataset (repeatable).")
    item_id: tuple[int, ...] = Field((), description="Item id in the dataset (repeatable).")
    batch: Path | None = Field(
        None, description="Table of many outfits: `outfit_id`, and `product_id` or an `image`, a `text` or both."
    )
    out: Path | None = Field(None, description="CSV or Parquet file for the results of a batch.")


class ScoreSettings(ItemSources, StyleChoice):
    """The settings of `score`."""


def _values_by_column(given: Any) -> dict[str, list[str]]:
    """From a mapping, or from texts of the form COLUMN=VALUE."""
    if isinstance(given, Mapping):
        lists = {
            column: values if isinstance(values, list | tuple | set) else [values] for column, values in given.items()
        }
        return {str(column): list(map(str, values)) for column, values in lists.items()}
    values_by_column: dict[str, list[str]] = {}
    for text in given if isinstance(given, list | tuple) else [given]:
        column, _, value = (part.strip() for part in str(text).partition("="))
        if not value:
            raise ValueError(f"{text!r} is not of the form COLUMN=VALUE")
        values_by_column.setdefault(column.lower(), []).append(value)
    return values_by_column


class CompleteChoice(Settings):
    """What to suggest, and from which products."""

    wanted: tuple[str, ...] = Field(
        (), max_length=1000, description="Category or type to suggest (repeatable).  [default: build whole outfits]"
    )
    top: int = Field(DEFAULT_TOP, ge=1, le=100_000, description="Products for each category, or whole outfits.")
    only: Path | tuple[ProductId, ...] | None = Field(
        None, description="File that lists the products to choose from, such as those in stock."
    )
    where: Annotated[
        dict[str, list[str]], BeforeValidator(_values_by_column), Typed("COLUMN=VALUE", repeatable=True)
    ] = Field({}, description="Choose only from products with this attribute (repeatable).")


class CompleteSettings(ItemSources, CompleteChoice):
    """The settings of `complete`."""

    report: Path | None = Field(None, description="HTML page to write, with the photos.")


class StyleSettings(DatasetChoice, StyleChoice):
    """The settings of `style`."""

    split: Literal["train", "valid", "test", "all"] = Field("test", description="Split to score.")
    names_only: bool = Field(False, description="Hide each outfit's title and description.")
    out: Path | None = Field(None, description="CSV or Parquet file for the scores.")
