"""The steps from a raw dump to a dataset and its export. Each call is one transaction."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from polyprep.curate.negative_sets import negatives_step
from polyprep.curate.selection import filter_step
from polyprep.curate.settings import FilterSettings, NegativeSettings
from polyprep.exports.card import card_step
from polyprep.exports.outfit_transformer import INSIDE_DATASET, export_steps
from polyprep.exports.pictures import pictures_step
from polyprep.exports.settings import ExportSettings
from polyprep.images.normalization import normalize_step
from polyprep.images.settings import NormalizeSettings, StatsSettings
from polyprep.images.statistics import ChannelStats, dataset_stats, measure
from polyprep.sources.conversion import convert_step, refuse_overlap
from polyprep.sources.settings import ConvertSettings
from polyprep.store.console import log
from polyprep.store.dataset import Dataset
from polyprep.store.draft import Draft, edit
from polyprep.store.errors import PolyprepError, SettingsError
from polyprep.store.folder import Folder, kind_of
from polyprep.store.settings import PathLike, Workers
from polyprep.workflows.settings import BuildSettings, ConvertCommand, NormalizeCommand, Pipeline


def _stats_step(draft: Draft) -> None:
    draft.step("stats", lambda _: vars(dataset_stats(Dataset(draft))), settings={}, needs=draft.fingerprints("filter"))


def _settle(draft: Draft) -> None:
    """Redo each step that was built on an older one, if that reads no image. Remove the others."""
    redo = {
        "filter": lambda settings: filter_step(draft, FilterSettings(**settings)),
        "stats": lambda _: _stats_step(draft),
        "normalize": lambda settings: normalize_step(draft, NormalizeSettings(**settings), Workers()),
        "negatives": lambda settings: negatives_step(draft, NegativeSettings(**settings)),
    }
    removed = {}
    for kind in ("display", *redo, "export"):
        for name in [name for name in draft.steps if name.partition("/")[0] == kind and draft.is_stale(name)]:
            settings = draft.steps[name].settings
            draft.drop(name)
            if kind not in redo:
                removed[kind] = "make it again if you need it"
                continue
            try:
                redo[kind](settings)
            except PolyprepError as error:
                removed[name] = str(error)
    if "export" in removed:
        draft.drop("export/images")
        draft.drop("export/labels")
    for name, cause in removed.items():
        log.warning("Removed the outdated %s step: %s", name, cause)
    card_step(draft)


@contextmanager
def edit_dataset(path: PathLike, create: bool = False) -> Iterator[Draft]:
    if not create and kind_of(path) != "dataset":
        Folder(path, "dataset")  # raises, and says what is there instead
    with edit(path, "dataset") as draft:
        if not create and not draft.steps:
            Folder(path, "dataset")
        yield draft
        _settle(draft)
        if not draft.staged and draft.steps == draft.committed:
            log.info("%s is up to date", path)


def _write_normalized(dataset: Dataset, settings: NormalizeCommand) -> None:
    if settings.write:
        arrays = settings.mode == "standardize"
        with edit(settings.write, "image set") as draft:
            pictures_step(draft, dataset, "arrays" if arrays else "images", settings.part(Workers), arrays)


def convert(raw: PathLike, dataset: PathLike, **settings: Any) -> Dataset:
    """Convert a raw dump (a folder, tar or zip) to Parquet. Settings: `ConvertCommand`."""
    command = ConvertCommand.parse(settings)
    refuse_overlap(dataset, raw, command.images)
    with edit_dataset(dataset, create=True) as draft:
        convert_step(draft, raw, command.part(ConvertSettings), command.part(Workers))
    return Dataset(dataset)


def filter(dataset: PathLike, **settings: Any) -> Dataset:
    """Choose the outfits and items to keep. Settings: `FilterSettings`."""
    parsed = FilterSettings.parse(settings)
    with edit_dataset(dataset) as draft:
        filter_step(draft, parsed)
    return Dataset(dataset)


def stats(path: PathLike, **settings: Any) -> ChannelStats:
    """Exact RGB statistics of a dataset, or of a folder or archive of images. Settings: `StatsSettings`."""
    parsed = StatsSettings.parse(settings)
    return measure(path, parsed.split, Workers(jobs=parsed.jobs))


def normalize(dataset: PathLike, **settings: Any) -> Dataset:
    """Store the transform to a `reference`'s channel statistics. Settings: `NormalizeCommand`."""
    command = NormalizeCommand.parse(settings)
    with edit_dataset(dataset) as draft:
        normalize_step(draft, command.part(NormalizeSettings), command.part(Workers))
        _write_normalized(Dataset(draft), command)
    return Dataset(dataset)


def negatives(dataset: PathLike, **settings: Any) -> Dataset:
    """Draw and store a negative set and its fill-in-the-blank questions. Settings: `NegativeSettings`."""
    parsed = NegativeSettings.parse(settings)
    with edit_dataset(dataset) as draft:
        negatives_step(draft, parsed)
    return Dataset(dataset)


def export(dataset: PathLike, dest: PathLike, **settings: Any) -> Path:
    """Write the OutfitTransformer layout to `dest`. Settings: `ExportSettings`."""
    parsed, source = ExportSettings.parse(settings), Dataset(dataset)
    source.step("filter")
    inside = Path(dest).resolve() == source.path.resolve() / INSIDE_DATASET
    with edit_dataset(dataset) if inside else edit(dest, "export") as draft:
        export_steps(draft, Dataset(draft) if inside else source, parsed.negatives, Workers(jobs=parsed.jobs))
    return Path(dest)


def _build(raw: PathLike, path: PathLike, settings: BuildSettings, more: Sequence[NegativeSettings] = ()) -> Dataset:
    if settings.write and not settings.reference:
        raise SettingsError("--write needs a --reference to normalise to")
    if isinstance(settings.reference, Path) and not settings.reference.exists():  # found out before the long pass
        raise PolyprepError(f"{settings.reference}: no such reference file or folder")
    for output in {path, settings.write or path}:
        refuse_overlap(output, raw, settings.images)
    workers = settings.part(Workers)
    with edit_dataset(path, create=True) as draft:
        dataset = Dataset(draft)
        convert_step(draft, raw, settings.part(ConvertSettings), workers)
        filter_step(draft, settings.part(FilterSettings))
        if dataset.source["images"]:
            _stats_step(draft)
        else:
            draft.drop("stats")
        if settings.reference:
            normalize_step(draft, settings.part(NormalizeSettings), workers)
            _write_normalized(dataset, settings)
        else:
            draft.drop("normalize")
        for negative_set in (settings.part(NegativeSettings), *more):
            negatives_step(draft, negative_set)
        if settings.export:
            export_steps(draft, dataset, settings.set_name, workers)
    return Dataset(path)


def build(raw: PathLike, dataset: PathLike, **settings: Any) -> Dataset:
    """Convert, filter, measure, normalise (given a `reference`), draw negatives, export. Settings: `BuildSettings`."""
    return _build(raw, dataset, BuildSettings.parse(settings))


def run(recipe: PathLike, **overrides: Any) -> Dataset:
    """Build the dataset that a recipe describes. Its keys are those of `Pipeline`."""
    pipeline = Pipeline.from_recipe(recipe, overrides)
    return _build(pipeline.raw, pipeline.dataset, pipeline, pipeline.more_negatives)
