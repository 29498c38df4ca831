"""Each step's settings for a command. One that is not given keeps its stored value, unless the command resets it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from polyprep.curate.settings import (
    BY_OUTFIT,
    BY_SOURCE,
    DEFAULT_NEGATIVES,
    DEFAULT_SHARES,
    FilterSettings,
    NegativeSettings,
    SplitSettings,
)
from polyprep.dataset.reading import Dataset
from polyprep.images.settings import NormalizeSettings
from polyprep.store.draft import Draft
from polyprep.store.settings import PathLike, Reset, Settings
from polyprep.workflows.settings import BuildSettings, ConversionSettings, SplitCommand


def _stored(draft: Draft, step: str) -> dict[str, Any]:
    return dict(draft.steps[step].settings) if step in draft.steps else {}


def _over_stored[StepSettings: Settings](
    kind: type[StepSettings], command: Reset, stored: Mapping[str, Any]
) -> StepSettings:
    given = command.part(kind).given()
    return kind.parse(given if command.reset else {**stored, **given})


def convert_settings(draft: Draft, raw: PathLike, command: Reset) -> ConversionSettings:
    stored = _stored(draft, "convert")
    given = command.given()
    origin = Dataset(draft).origin
    if given.get("images"):
        stored["no_images"] = False
    elif origin.images and origin.images.exists() and not (stored | given).get("no_images"):
        stored["images"] = origin.images
    stored |= {table: Path(raw).resolve() / path for table, path in origin.tables.items()}
    return _over_stored(ConversionSettings, command, stored)


def resplit_settings(draft: Draft, command: SplitCommand) -> ConversionSettings:
    """The stored conversion's settings, with the command's split."""
    stored = ConversionSettings.parse(Dataset(draft).step("convert").settings)
    split = _over_stored(SplitSettings, command, stored.splitting.plain() if stored.splitting else {})
    has_own_splits = Dataset(draft).table("outfits", ["source_split"])[0].null_count == 0
    # What `build` does unasked is stored as that, so that asking for it changes no fingerprint.
    if split.by == BY_SOURCE and has_own_splits:
        return stored.model_copy(update={"split_by": None, "shares": DEFAULT_SHARES, "split_seed": 0})
    split_by = None if split.by == BY_OUTFIT and not has_own_splits else split.by
    return stored.model_copy(update={"split_by": split_by, "shares": split.shares, "split_seed": split.seed})


def filter_settings(draft: Draft, command: Reset) -> FilterSettings:
    return _over_stored(FilterSettings, command, _stored(draft, "filter"))


def normalize_settings(draft: Draft, command: Reset) -> NormalizeSettings:
    return _over_stored(NormalizeSettings, command, _stored(draft, "normalize"))


def negative_settings(draft: Draft, command: Reset, base_set: str | None = None) -> NegativeSettings:
    """What is not given comes from the set that the command names; failing a name, from `base_set` if there is one."""
    asked = command.part(NegativeSettings)
    name = asked.name or base_set or asked.set_name
    stored = _stored(draft, f"negatives/{name}")
    if stored and NegativeSettings.parse(stored | {"name": None}).set_name == name:
        del stored["name"]  # polyprep made it up, and other settings need a name of their own
    return _over_stored(NegativeSettings, command, stored)


def main_negative_set(draft: Draft) -> str:
    """The set that `build` draws again: the exported one, that of the last build, the default one, or any."""
    dataset = Dataset(draft)
    exported = _stored(draft, "export/labels").get("negatives")
    candidates = [exported, dataset.origin.negatives, DEFAULT_NEGATIVES, *dataset.negative_sets]
    return next((name for name in candidates if name in dataset.negative_sets), DEFAULT_NEGATIVES)


def wants_export(draft: Draft, command: BuildSettings) -> bool:
    if command.reset or "export" in command.given():
        return command.export
    return Dataset(draft).origin.export or "export/labels" in draft.steps
