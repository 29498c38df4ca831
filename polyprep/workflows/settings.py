from pathlib import Path
from typing import Any

from pydantic import Field

from polyprep.curate.settings import FilterSettings, NegativeSettings
from polyprep.encode.settings import DeviceSettings
from polyprep.images.settings import NormalizeSettings, WriteSettings
from polyprep.sources.settings import ConvertSettings
from polyprep.store.settings import Reset, Settings, Switch, Workers


class ConvertCommand(Workers, Reset, ConvertSettings):
    pass


class FilterCommand(Reset, FilterSettings):
    pass


class NegativesCommand(Reset, NegativeSettings):
    pass


class NormalizeCommand(Workers, Reset, WriteSettings, NormalizeSettings):
    pass


class BuildSettings(NormalizeCommand, NegativeSettings, FilterSettings, ConvertSettings):
    export: Switch = Field(True, description="Write DATASET/outfit_transformer.")


class Pipeline(BuildSettings):
    """A dataset recipe. It states the whole dataset, so a key that it leaves out has its default."""

    reset: bool = True
    raw: Path
    dataset: Path
    more_negatives: tuple[NegativeSettings, ...] = ()


class VerifySettings(Settings):
    manifest: Path | None = Field(None, description="Check a raw download against this list of known dumps.")


class DemoSettings(DeviceSettings):
    outfits: int = Field(1400, ge=20, le=100_000, description="Outfits to generate.")
    seed: int = Field(0, ge=0, description="Random seed.")


class Sweep(Settings):
    """A sweep recipe. Each variant's keys override `settings`; all are those of a training recipe."""

    title: str = "Sweep"
    seeds: tuple[int, ...] = Field((0, 1, 2), min_length=1, max_length=100)
    settings: dict[str, Any] = Field(default_factory=dict)
    paper_settings: dict[str, Any] = Field(default_factory=dict)  # added under the paper preset
    negative_sets: tuple[NegativeSettings, ...] = ()  # drawn if the dataset lacks them
    variants: dict[str, dict[str, Any]] = Field(min_length=1, max_length=1000)
