"""One change to a dataset. Whatever was built on a step that changed is redone or removed in the same commit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from graphlib import TopologicalSorter
from typing import Any

from polyprep.curate.negative_sets import negatives_step
from polyprep.curate.selection import filter_step
from polyprep.curate.settings import FilterSettings, NegativeSettings
from polyprep.dataset.migration import upgrade_draft
from polyprep.dataset.reading import Dataset
from polyprep.exports.card import card_step
from polyprep.images.normalization import normalize_step
from polyprep.images.settings import NormalizeSettings
from polyprep.images.statistics import stats_step
from polyprep.store.console import log
from polyprep.store.draft import Draft, edit
from polyprep.store.errors import PolyprepError
from polyprep.store.folder import Folder, kind_of
from polyprep.store.settings import PathLike, Workers

# How to redo each kind of step from its stored settings. Kinds that read images are too slow to redo unasked.
REDO: dict[str, Callable[[Draft, dict[str, Any]], None]] = {
    "filter": lambda draft, stored: filter_step(draft, FilterSettings(**stored)),
    "stats": lambda draft, _: stats_step(draft),
    "normalize": lambda draft, stored: normalize_step(draft, NormalizeSettings(**stored), Workers()),
    "negatives": lambda draft, stored: negatives_step(draft, NegativeSettings(**stored)),
}


def _kind(step: str) -> str:
    return step.partition("/")[0]


def rebuild_stale_steps(draft: Draft) -> None:
    """Each step records what it `needs`, and that alone decides what is stale and the order of the work."""
    needs = {name: step.needs for name, step in draft.steps.items() if name != "card"}
    for name in TopologicalSorter(needs).static_order():
        if name not in draft.steps or not draft.is_stale(name):
            continue
        kind = _kind(name)
        stored = draft.steps[name].settings
        if kind not in REDO:
            for part in [step for step in draft.steps if _kind(step) == kind]:  # half an export is of no use
                draft.drop(part)
            log.warning("Removed the outdated %s step: make it again if you need it", kind)
            continue
        draft.drop(name)
        try:
            REDO[kind](draft, stored)
        except PolyprepError as error:
            log.warning("Removed the outdated %s step: %s", name, error)
    card_step(draft)  # last, since it describes whichever steps remain


@contextmanager
def edit_dataset(path: PathLike, create: bool = False) -> Iterator[Draft]:
    if not create and kind_of(path) != "dataset":
        Folder(path, "dataset")  # raises, and says what is there instead
    with edit(path, "dataset") as draft:
        if not create and not draft.steps:
            Folder(path, "dataset")
        upgrade_failure = None
        try:
            upgrade_draft(draft)
        except PolyprepError as error:
            if not create:
                raise
            upgrade_failure = error  # a damaged dataset can still be converted again
        yield draft
        if upgrade_failure and "photos" not in draft.staged and Dataset(draft).has_images:
            raise upgrade_failure
        rebuild_stale_steps(draft)
        if not draft.staged and draft.steps == draft.committed:
            log.info("%s is up to date", path)
