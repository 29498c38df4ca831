"""Each step's settings for a command. One that is not given keeps its stored value, unless the command resets it."""

from collections.abc import Mapping
from typing import Any, TypeVar

from polyprep.curate.settings import DEFAULT_NEGATIVES, FilterSettings, NegativeSettings
from polyprep.dataset.reading import Dataset
from polyprep.images.settings import NormalizeSettings
from polyprep.sources.settings import ConvertSettings
from polyprep.store.draft import Draft
from polyprep.store.settings import Reset, Settings
from polyprep.workflows.settings import BuildSettings

StepSettings = TypeVar("StepSettings", bound=Settings)


def _stored(draft: Draft, step: str) -> dict[str, Any]:
    return dict(draft.steps[step].settings) if step in draft.steps else {}


def _over_stored(kind: type[StepSettings], command: Reset, stored: Mapping[str, Any]) -> StepSettings:
    given = command.part(kind).given()
    return kind.parse(given if command.reset else {**stored, **given})


def convert_settings(draft: Draft, command: Reset) -> ConvertSettings:
    stored, given = _stored(draft, "convert"), command.given()
    stored_images = Dataset(draft).origin.images
    if given.get("images"):
        stored["no_images"] = False
    elif stored_images and stored_images.exists() and not (stored | given).get("no_images"):
        stored["images"] = stored_images
    return _over_stored(ConvertSettings, command, stored)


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
