"""The display types, and the settings of the `display` commands."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from polyprep.encode.settings import DeviceSettings
from polyprep.store.settings import Jobs, Settings

TYPES = ("person", "mannequin", "flat")
SIGLIP = "google/siglip-base-patch16-224"
DINOV2 = "facebook/dinov2-small"
# Table 7 of the paper, in the order of TYPES.
PRESET_WEIGHTS = {"market": (1.0, 0.8609, 0.8566), "survey": (1.0, 0.5217, 0.2341)}


class ClassifierSettings(Jobs, DeviceSettings):
    """How to classify photos, where a command needs to."""

    model: Path | None = Field(None, description="Classifier made by `display fit`.  [default: zero-shot]")


class ClassifySettings(ClassifierSettings):
    """The settings of `display classify`."""

    encoder: str = Field(SIGLIP, description="CLIP or SigLIP model for zero-shot classification.")
    out: Path | None = Field(None, description="CSV or Parquet file for the types and scores.")
    store: bool = Field(False, description="Store each item's type in the dataset, for `filter --display-type`.")


class FitSettings(Jobs, DeviceSettings):
    """The settings of `display fit`."""

    encoder: str = Field(DINOV2, description="Image model, by Hub name or folder, or `sift` for the paper's features.")
    folds: int = Field(5, ge=2, le=20, description="Folds of cross-validation.")
    sources: Path | None = Field(None, description="Table (path, source): also hold out each source in turn.")
    seed: int = Field(0, ge=0, lt=2**32, description="Random seed.")


class EngagementSettings(ClassifierSettings):
    """The settings of `display engagement`."""

    price_bands: int = Field(4, ge=1, le=20, description="Price bands, of equal counts.")
    decimal: Literal[".", ","] | None = Field(None, description="Decimal mark of the prices, if it is ambiguous.")


class RerankSettings(ClassifierSettings):
    """The settings of `display rerank`."""

    method: Literal["pmfp", "pmfs", "pmfl", "ranksvm"] | None = Field(
        None, description="Ranker of the written list.  [default: the best on the fitting searches]"
    )
    rho: int | None = Field(None, ge=1, description="Types of highest weight to sum over.  [default: 1, 2 and 3]")
    weights: Literal["fit", "market", "survey"] = Field("fit", description="Fit the weights, or take the paper's.")
    protocol: Literal["page", "paper"] = Field("page", description="Score whole pages, or three items of each type.")
    top: int = Field(10, ge=1, le=1000, description="Largest K of nDCG@K.")
    seed: int = Field(0, ge=0, description="Random seed.")
    out: Path | None = Field(None, description="CSV or Parquet file for the re-ranked list.")


class SimulateSettings(Settings):
    """The size and the true weights of a simulated log."""

    searches: int = Field(2000, ge=1, le=5_000_000, description="Searches to simulate.")
    page: int = Field(24, ge=2, le=5000, description="Items on a page.")
    mannequin: float = Field(0.75, gt=0, description="True weight of mannequin photos; person has 1.")
    flat: float = Field(0.55, gt=0, description="True weight of flat photos.")
    seed: int = Field(0, ge=0, description="Random seed.")
