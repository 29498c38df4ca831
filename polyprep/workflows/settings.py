"""The settings of the commands that span several packages."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from polyprep.curate.settings import (
    BY_OUTFIT,
    DEFAULT_SHARES,
    SPLIT_BY,
    FilterSettings,
    NegativeSettings,
    Shares,
    SplitSettings,
)
from polyprep.encode.settings import DeviceSettings
from polyprep.images.settings import NormalizeSettings, WriteSettings
from polyprep.sources.settings import ConvertSettings
from polyprep.store.settings import ADDED, Reset, Settings, Switch, Workers


class ConversionSettings(ConvertSettings):
    """How a source is read and split. `split` has the last three under shorter names."""

    split_by: Annotated[str | None, ADDED] = Field(
        None, description=f"{SPLIT_BY}  [default: the source's own splits, or else outfit]"
    )
    shares: Annotated[Shares, ADDED] = Field(
        DEFAULT_SHARES, description=SplitSettings.model_fields["shares"].description
    )
    split_seed: Annotated[int, ADDED] = Field(0, ge=0, lt=2**63, description="Random seed of the split.")

    @property
    def splitting(self) -> SplitSettings | None:
        """None if nothing is asked for, which keeps a source's own splits."""
        if (self.split_by, self.shares, self.split_seed) == (None, DEFAULT_SHARES, 0):
            return None
        return SplitSettings(by=self.split_by or BY_OUTFIT, shares=self.shares, seed=self.split_seed)


class ConvertCommand(Workers, Reset, ConversionSettings):
    """The settings of `convert`."""


class SplitCommand(Reset, SplitSettings):
    """The settings of `split`."""


class FilterCommand(Reset, FilterSettings):
    """The settings of `filter`."""


class NegativesCommand(Reset, NegativeSettings):
    """The settings of `negatives`."""


class NormalizeCommand(Workers, Reset, WriteSettings, NormalizeSettings):
    """The settings of `normalize`."""


class BuildSettings(NormalizeCommand, NegativeSettings, FilterSettings, ConversionSettings):
    """The settings of every step that `build` runs."""

    export: Switch = Field(True, description="Write DATASET/outfit_transformer.")


class Pipeline(BuildSettings):
    """A dataset recipe. It states the whole dataset, so a key that it leaves out has its default."""

    reset: bool = Field(True, description="Give each key that is left out its default, not its stored value.")
    raw: Path = Field(description="The dump or catalogue, as a folder, tar or zip.")
    dataset: Path = Field(description="The folder to make.")
    more_negatives: tuple[NegativeSettings, ...] = Field((), description="The settings of further negative sets.")


class VerifySettings(Settings):
    """The settings of `verify`."""

    manifest: Path | None = Field(None, description="Check a raw download against this list of known dumps.")


class DemoSettings(DeviceSettings):
    """The settings of `demo`."""

    outfits: int = Field(1400, ge=20, le=100_000, description="Outfits to generate.")
    seed: int = Field(0, ge=0, description="Random seed.")


class Sweep(Settings):
    """A sweep recipe. Each variant's keys override `settings`; all are those of a training recipe."""

    title: str = Field("Sweep", description="Title of the report.")
    seeds: tuple[int, ...] = Field(
        (0, 1, 2), min_length=1, max_length=100, description="Seeds to train each variant with."
    )
    settings: dict[str, Any] = Field(default_factory=dict, description="Training settings that all variants share.")
    paper_settings: dict[str, Any] = Field(default_factory=dict, description="Further ones, under the paper preset.")
    negative_sets: tuple[NegativeSettings, ...] = Field((), description="Sets to draw if the dataset lacks them.")
    variants: dict[str, dict[str, Any]] = Field(
        min_length=1, max_length=1000, description="Each variant's name and its training settings."
    )
