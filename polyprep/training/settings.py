"""Training recipes, and how a run is carried out."""

from typing import Any, Literal

from pydantic import Field, model_validator

from polyprep.curate.settings import DEFAULT_NEGATIVES
from polyprep.dataset.splits import Split
from polyprep.encode.settings import DeviceSettings, EncoderSettings
from polyprep.model.settings import NetworkSettings
from polyprep.store.settings import Jobs

# The paper's protocol, with the sizes and optimiser of the public implementation, since the paper gives none.
PAPER = {
    "width": 128,
    "dropout": 0.3,
    "layers": 6,
    "heads": 16,
    "feed_forward": 2024,
    "pair_rank": 0,
    "style_networks": 0,
    "composition": False,
    "colours": False,
    "attributes": ["none"],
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


class TrainSettings(NetworkSettings, EncoderSettings):
    """A training recipe: all that decides the weights. docs/training.md explains each key."""

    preset: Literal["default", "paper"] = Field(
        "default", description="`paper` changes the defaults to the paper's protocol."
    )
    seed: int = Field(0, ge=0, lt=2**63, description="Random seed.")
    fine_tune: bool = Field(False, description="Train ResNet-18 too.")

    colours: bool = Field(True, description="Add the histograms of a garment's colours to its image features.")
    attributes: tuple[str, ...] = Field(
        ("auto",), min_length=1, description="A catalogue's product columns to learn from, or auto, or none."
    )

    negatives: str = Field(DEFAULT_NEGATIVES, description="Name of the negative set.")
    resample: bool = Field(True, description="Draw that set's strategy afresh each epoch.")
    modality_dropout: float = Field(
        0.1, ge=0, le=0.25, description="Chance of hiding an item's image or text, and again a whole outfit's."
    )

    a: float = Field(1, ge=0, description="An outfit weighs 1 + a ln(1 + likes / b); 0 is the unweighted baseline.")
    b: float = Field(10, gt=0, description="The scale of likes in that weight.")
    max_weight: float | None = Field(None, ge=1, description="Clip the weight.")
    negative_weight: Literal["source", "one"] = Field(
        "source", description="A negative weighs what its source outfit does, or 1."
    )
    alpha: float = Field(0.5, gt=0, lt=1, description="The focal loss's weight of positives.")
    gamma: float = Field(2, ge=0, description="The focal loss's exponent.")

    epochs: int | None = Field(
        None,
        ge=1,
        le=10_000,
        description="Most epochs to train; by default from 4 to 20, and more for a small dataset.",
    )
    batch_size: int | None = Field(
        None,
        ge=1,
        le=65_536,
        description="Outfits a step, each with its negatives; by default 128, or fewer for a small dataset.",
    )
    learning_rate: float = Field(3e-4, gt=0, description="AdamW's peak rate for the transformer.")
    pair_learning_rate: float = Field(2e-3, gt=0, description="Peak rate for the pair terms' vectors.")
    style_learning_rate: float = Field(1e-2, gt=0, description="Peak rate for the style networks.")
    encoder_learning_rate: float = Field(2e-5, gt=0, description="Peak rate for a fine-tuned ResNet.")
    weight_decay: float = Field(0.05, ge=0, description="AdamW's weight decay.")
    schedule: Literal["linear", "one-cycle"] = Field("linear", description="How the learning rate changes.")
    clip: float | None = Field(None, gt=0, description="Largest norm of the gradient.")

    select: Literal["auc", "f1", "last"] = Field(
        "auc", description="The validation metric that picks the epoch, or `last`."
    )
    patience: int | None = Field(5, ge=1, description="Stop after this many epochs without a better one.")
    extra_validation_negatives: int = Field(
        7, ge=0, le=100, description="Further negatives for each validation outfit, which steady the AUC."
    )
    calibrate: bool = Field(True, description="Fit the calibration and the threshold on validation.")

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: Any) -> Any:
        return PAPER | values if isinstance(values, dict) and values.get("preset") == "paper" else values


class TrainOptions(Jobs, DeviceSettings):
    """How a run is carried out. None of it is part of the run's fingerprint."""

    overwrite: bool = Field(False, description="Replace a finished run that has other settings or data.")
    tensorboard: bool = Field(False, description="Log each epoch to RUN/tensorboard.")
    feature_memory: float = Field(8, ge=0, description="GB of features to hold in memory; more are memory-mapped.")


class OutfitDatasetSettings(DeviceSettings, EncoderSettings):
    """The settings of `OutfitDataset`, besides those of fresh negatives."""

    split: Split
    questions: bool
    photo_size: int | None = Field(ge=8, le=2048)
    a: float = Field(ge=0)
    b: float = Field(gt=0)
