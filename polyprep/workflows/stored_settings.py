"""On an existing dataset, a setting that is not given keeps its stored value."""

from collections.abc import Mapping
from typing import Any, TypeVar

from polyprep.curate.settings import DEFAULT_NEGATIVES, NegativeSettings
from polyprep.store.dataset import Dataset
from polyprep.store.draft import Draft
from polyprep.store.settings import Settings

Kind = TypeVar("Kind", bound=Settings)


def over_stored(kind: type[Kind], command: Settings, stored: Mapping[str, Any]) -> Kind:
    """One step's settings: those that the command was given, over the stored ones."""
    given = {name: value for name, value in command.given().items() if name in kind.model_fields}
    return kind.parse({**stored, **given})


def stored_settings(draft: Draft, step: str) -> dict[str, Any]:
    return dict(draft.steps[step].settings) if step in draft.steps else {}


def stored_convert_settings(draft: Draft, command: Settings) -> dict[str, Any]:
    stored, given = stored_settings(draft, "convert"), command.given()
    if given.get("images"):
        return stored | {"no_images": False}
    images = Dataset(draft).origin.images
    if images and images.exists() and not given.get("no_images", stored.get("no_images")):
        return stored | {"images": images}
    return stored


def stored_negative_settings(draft: Draft, name: str) -> dict[str, Any]:
    """A name that polyprep made up is left out, so that other settings get a name of their own."""
    stored = stored_settings(draft, f"negatives/{name}")
    if stored and NegativeSettings.parse(stored | {"name": None}).set_name == name:
        del stored["name"]
    return stored


def negatives_over_stored(draft: Draft, command: Settings, fallback: str | None = None) -> NegativeSettings:
    """The set that the command names, or else `fallback`, supplies the settings that it was not given."""
    asked = command.part(NegativeSettings)
    name = asked.set_name if asked.name or fallback is None else fallback
    return over_stored(NegativeSettings, command, stored_negative_settings(draft, name))


def main_negative_set(draft: Draft) -> str:
    """The set that `build` draws again: the exported one, that of the last build, the default one, or any."""
    sets = Dataset(draft).negative_sets
    candidates = [stored_settings(draft, "export/labels").get("negatives"), Dataset(draft).origin.negatives]
    return next((name for name in (*candidates, DEFAULT_NEGATIVES, *sets) if name in sets), DEFAULT_NEGATIVES)
