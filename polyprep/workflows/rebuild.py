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
from polyprep.sources.conversion import convert_step
from polyprep.sources.settings import ConvertSettings
from polyprep.store.console import log
from polyprep.store.dataset import ORIGIN_NOTE, Dataset, Origin
from polyprep.store.draft import Draft, edit
from polyprep.store.errors import PolyprepError, SettingsError
from polyprep.store.folder import Folder, kind_of
from polyprep.store.outputs import refuse_overlap
from polyprep.store.settings import PathLike, Workers
from polyprep.workflows.settings import (
    BuildSettings,
    ConvertCommand,
    FilterCommand,
    NegativesCommand,
    NormalizeCommand,
    Pipeline,
)
from polyprep.workflows.stored_settings import (
    main_negative_set,
    negatives_over_stored,
    over_stored,
    stored_convert_settings,
    stored_settings,
)


def _stats_step(draft: Draft) -> None:
    needs = draft.fingerprints("filter")
    draft.step("stats", lambda _: vars(dataset_stats(Dataset(draft))), version="1", settings={}, needs=needs)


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


def _convert(draft: Draft, raw: PathLike, command: ConvertCommand | BuildSettings) -> Origin:
    settings = over_stored(ConvertSettings, command, {} if command.reset else stored_convert_settings(draft, command))
    return convert_step(draft, raw, settings, command.part(Workers))


def _filter(draft: Draft, command: FilterCommand | BuildSettings) -> None:
    filter_step(draft, over_stored(FilterSettings, command, {} if command.reset else stored_settings(draft, "filter")))


def _normalize_settings(draft: Draft, command: NormalizeCommand) -> NormalizeSettings:
    return over_stored(NormalizeSettings, command, {} if command.reset else stored_settings(draft, "normalize"))


def _normalize(draft: Draft, settings: NormalizeSettings, command: NormalizeCommand) -> None:
    dataset, workers = Dataset(draft), command.part(Workers)
    normalize_step(draft, settings, workers)
    if command.write:
        dataset.refuse_in_dump(command.write)
        refuse_overlap(command.write, settings.reference if isinstance(settings.reference, Path) else None)
        arrays = settings.mode == "standardize"
        with edit(command.write, "image set") as images:
            pictures_step(images, dataset, "arrays" if arrays else "images", workers, arrays)


def convert(raw: PathLike, dataset: PathLike, **settings: Any) -> Dataset:
    """Convert a raw dump (a folder, tar or zip) to Parquet. Settings: `ConvertCommand`."""
    command = ConvertCommand.parse(settings)
    refuse_overlap(dataset, raw, command.images)
    with edit_dataset(dataset, create=True) as draft:
        draft.keep_note(ORIGIN_NOTE, _convert(draft, raw, command).model_dump_json().encode())
    return Dataset(dataset)


def filter(dataset: PathLike, **settings: Any) -> Dataset:
    """Choose the outfits and items to keep. Settings: `FilterCommand`."""
    command = FilterCommand.parse(settings)
    with edit_dataset(dataset) as draft:
        _filter(draft, command)
    return Dataset(dataset)


def stats(path: PathLike, **settings: Any) -> ChannelStats:
    """Exact RGB statistics of a dataset, or of a folder or archive of images. Settings: `StatsSettings`."""
    parsed = StatsSettings.parse(settings)
    return measure(path, parsed.split, Workers(jobs=parsed.jobs))


def normalize(dataset: PathLike, **settings: Any) -> Dataset:
    """Store the transform to a `reference`'s channel statistics. Settings: `NormalizeCommand`."""
    command = NormalizeCommand.parse(settings)
    with edit_dataset(dataset) as draft:
        _normalize(draft, _normalize_settings(draft, command), command)
    return Dataset(dataset)


def negatives(dataset: PathLike, **settings: Any) -> Dataset:
    """Draw and store a negative set and its fill-in-the-blank questions. Settings: `NegativesCommand`."""
    command = NegativesCommand.parse(settings)
    with edit_dataset(dataset) as draft:
        negatives_step(
            draft, command.part(NegativeSettings) if command.reset else negatives_over_stored(draft, command)
        )
    return Dataset(dataset)


def export(dataset: PathLike, dest: PathLike, **settings: Any) -> Path:
    """Write the OutfitTransformer layout to `dest`. Settings: `ExportSettings`."""
    parsed, source = ExportSettings.parse(settings), Dataset(dataset)
    source.step("filter")
    source.refuse_in_dump(dest)
    inside = Path(dest).resolve() == (source.path / INSIDE_DATASET).resolve() and not kind_of(dest)
    with edit_dataset(dataset) if inside else edit(dest, "export") as draft:
        export_steps(draft, Dataset(draft) if inside else source, parsed.negatives, Workers(jobs=parsed.jobs))
    return Path(dest)


def _build(raw: PathLike, path: PathLike, command: BuildSettings, more: Sequence[NegativeSettings] = ()) -> Dataset:
    if isinstance(command.reference, Path) and not command.reference.exists():  # found out before the long pass
        raise PolyprepError(f"{command.reference}: no such reference file or folder")
    for output in {path, command.write or path}:
        refuse_overlap(output, raw, command.images)
    with edit_dataset(path, create=True) as draft:
        dataset, normalization = Dataset(draft), _normalize_settings(draft, command)
        if command.write and not normalization.reference:
            raise SettingsError("--write needs a --reference to normalise to")
        main_set, export = command.part(NegativeSettings), command.export
        if not command.reset:
            main_set = negatives_over_stored(draft, command, main_negative_set(draft))
            export = command.given().get("export", dataset.origin.export or "export/labels" in draft.steps)

        origin = _convert(draft, raw, command)
        _filter(draft, command)
        if dataset.source["images"]:
            _stats_step(draft)
        else:
            draft.drop("stats")
        if command.reference or (normalization.reference and dataset.has_images):
            _normalize(draft, normalization, command)
        else:
            draft.drop("normalize")
        for negative_set in (main_set, *more):
            negatives_step(draft, negative_set)
        if export:
            export_steps(draft, dataset, main_set.set_name, command.part(Workers))
        origin = origin.model_copy(update={"negatives": main_set.set_name, "export": export})
        draft.keep_note(ORIGIN_NOTE, origin.model_dump_json().encode())
    return Dataset(path)


def build(raw: PathLike, dataset: PathLike, **settings: Any) -> Dataset:
    """Convert, filter, measure, normalise (given a `reference`), draw negatives, export. Settings: `BuildSettings`."""
    return _build(raw, dataset, BuildSettings.parse(settings))


def run(recipe: PathLike, **overrides: Any) -> Dataset:
    """Build the dataset that a recipe describes. Its keys are those of `Pipeline`."""
    pipeline = Pipeline.from_recipe(recipe, overrides)
    return _build(pipeline.raw, pipeline.dataset, pipeline, pipeline.more_negatives)
