from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from polyprep.curate.settings import DEFAULT_NEGATIVES
from polyprep.encode.settings import DeviceSettings, EncoderSettings
from polyprep.store.settings import Settings, Split

# The paper's protocol, with the sizes and optimiser of the public implementation, since the paper gives none.
PAPER = {
    "width": 128,
    "dropout": 0.3,
    "layers": 6,
    "heads": 16,
    "feed_forward": 2024,
    "pair_rank": 0,
    "modality_dropout": 0,
    "epochs": 50,
    "batch_size": 1024,
    "learning_rate": 2e-5,
    "weight_decay": 0.01,
    "schedule": "one-cycle",
    "clip": 1,
    "resample": False,
    "negative_weight": "one",
    "select": "f1",
    "patience": None,
    "extra_validation_negatives": 0,
    "calibrate": False,
}


class NetworkSettings(Settings):
    width: int = Field(128, ge=1, le=2048)  # of a token, for each modality
    layers: int = Field(2, ge=1, le=48)
    heads: int = Field(4, ge=1)
    feed_forward: int = Field(512, ge=1, le=16384)
    dropout: float = Field(0.3, ge=0, lt=1)
    pair_rank: int = Field(256, ge=0, le=4096, multiple_of=2)  # 0 leaves the plain transformer

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        return self


class TrainSettings(NetworkSettings, EncoderSettings):
    """A training recipe: all that decides the weights. docs/training.md explains each key."""

    preset: Literal["default", "paper"] = "default"
    seed: int = Field(0, ge=0, lt=2**63)
    fine_tune: bool = False

    negatives: str = DEFAULT_NEGATIVES
    resample: bool = True
    modality_dropout: float = Field(0.1, ge=0, le=0.25)

    a: float = Field(1, ge=0)
    b: float = Field(10, gt=0)
    max_weight: float | None = Field(None, ge=1)
    negative_weight: Literal["source", "one"] = "source"
    alpha: float = Field(0.5, gt=0, lt=1)
    gamma: float = Field(2, ge=0)

    epochs: int = Field(4, ge=1, le=10_000)
    batch_size: int | None = Field(None, ge=1, le=65_536)
    learning_rate: float = Field(3e-4, gt=0)
    pair_learning_rate: float = Field(2e-3, gt=0)
    encoder_learning_rate: float = Field(2e-5, gt=0)
    weight_decay: float = Field(0.05, ge=0)
    schedule: Literal["linear", "one-cycle"] = "linear"
    clip: float | None = Field(None, gt=0)

    select: Literal["auc", "f1", "last"] = "auc"
    patience: int | None = Field(5, ge=1)
    extra_validation_negatives: int = Field(7, ge=0, le=100)
    calibrate: bool = True

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: Any) -> Any:
        return PAPER | values if isinstance(values, dict) and values.get("preset") == "paper" else values


class TrainOptions(DeviceSettings):
    """How a run is carried out. None of it is part of the run's fingerprint."""

    overwrite: bool = Field(False, description="Replace a finished run that has other settings or data.")
    tensorboard: bool = Field(False, description="Log each epoch to RUN/tensorboard.")
    feature_memory: float = Field(8, ge=0, description="GB of features to hold in memory; more are memory-mapped.")


class DatasetChoice(DeviceSettings):
    dataset: Path | None = Field(None, description="Dataset to read.  [default: the one that the run was trained on]")


class EvaluateSettings(DatasetChoice):
    split: Split = Field("test", description="Split to score.")
    negatives: str | None = Field(None, description="Name of the negative set.  [default: the run's]")
    threshold: float | None = Field(None, ge=0, le=1, description="Lowest compatible score.  [default: the run's]")
    scores: Path | None = Field(None, description="CSV or Parquet file for each example's label and score.")


class StyleChoice(Settings):
    style: tuple[str, ...] = Field((), max_length=1000, description="Any style keyword (repeatable).")
    keywords: tuple[str, ...] = Field(
        (), max_length=1000, description="Your own keywords in place of the built-in 20 (comma-separated or repeated)."
    )
    method: Literal["calibrated", "paper", "multi"] = Field("calibrated", description="How a style's fit is scaled.")


class ScoreSettings(DatasetChoice, StyleChoice):
    outfit: Path | None = Field(None, description="Table with an `image`, a `text` or both for each item.")
    item_id: tuple[int, ...] = Field((), description="Item id in the dataset (repeatable).")


class StyleSettings(DatasetChoice, StyleChoice):
    split: Literal["train", "valid", "test", "all"] = Field("test", description="Split to score.")
    names_only: bool = Field(False, description="Hide each outfit's title and description.")
    out: Path | None = Field(None, description="CSV or Parquet file for the scores.")
