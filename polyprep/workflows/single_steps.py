"""The commands that run one step on a dataset."""

from pathlib import Path

from polyprep.curate.example_sets import is_benchmark
from polyprep.curate.negative_sets import negatives_step
from polyprep.curate.selection import filter_step
from polyprep.dataset.reading import Dataset
from polyprep.exports.pictures import write_normalized_images
from polyprep.exports.settings import DEFAULT_LAYOUT, ExportSettings
from polyprep.exports.steps import INSIDE_DATASET, export_steps
from polyprep.images.normalization import normalize_step
from polyprep.store.draft import edit
from polyprep.store.errors import PolyprepError, SettingsError, suggestion
from polyprep.store.folder import kind_of
from polyprep.store.keywords import public
from polyprep.store.outputs import refuse_overlap
from polyprep.store.settings import PathLike, Workers
from polyprep.workflows.conversion_step import convert_step, resplit_step
from polyprep.workflows.settings import ConvertCommand, FilterCommand, NegativesCommand, NormalizeCommand, SplitCommand
from polyprep.workflows.stored_settings import (
    convert_settings,
    filter_settings,
    negative_settings,
    normalize_settings,
    resplit_settings,
)
from polyprep.workflows.transaction import edit_dataset


@public
def convert(raw: PathLike, dataset: PathLike, *, command: ConvertCommand) -> Dataset:
    """Convert a raw dump or a catalogue to Parquet, losing nothing.

    Args:
        raw: The dump or catalogue, as a folder, tar or zip.
        dataset: The folder to make, or a dataset to convert again.

    Returns:
        The dataset.

    Example:
        >>> dataset = polyprep.convert("out/raw", "data/labels", no_images=True)
    """
    refuse_overlap(dataset, raw, command.images, command.products, command.outfits)
    with edit_dataset(dataset, create=True) as draft:
        origin = convert_step(draft, raw, convert_settings(draft, raw, command), command.part(Workers))
        origin.keep_in(draft)
    return Dataset(dataset)


@public
def split(dataset: PathLike, *, command: SplitCommand) -> Dataset:
    """Divide the outfits into train, valid and test anew. What was built on the old splits is redone or removed.

    Args:
        dataset: A converted dataset.

    Returns:
        The dataset.

    Example:
        >>> dataset = polyprep.split(polyprep.build("out/raw", "data/resplit"), by="product", shares=[0.6, 0.2, 0.2])
    """
    with edit_dataset(dataset) as draft:
        Dataset(draft).require_outfits()
        resplit_step(draft, resplit_settings(draft, command))
    return Dataset(dataset)


@public
def filter(dataset: PathLike, *, command: FilterCommand) -> Dataset:
    """Choose the outfits and items to keep. The negative sets are drawn again, and the export is removed.

    Args:
        dataset: A converted dataset.

    Returns:
        The dataset.

    Example:
        >>> dataset = polyprep.filter(polyprep.convert("out/raw", "data/large"), min_items=4)
    """
    with edit_dataset(dataset) as draft:
        filter_step(draft, filter_settings(draft, command))
    return Dataset(dataset)


@public
def normalize(dataset: PathLike, *, command: NormalizeCommand) -> Dataset:
    """Store the transform that brings a dataset's pixels in line with a reference.

    Args:
        dataset: A filtered dataset with images.

    Returns:
        The dataset.

    Example:
        >>> dataset = polyprep.build("out/raw", "data/darker")
        >>> dataset = polyprep.normalize(dataset, reference={"mean": [0.6, 0.6, 0.6], "std": [0.3, 0.3, 0.3]})
    """
    with edit_dataset(dataset) as draft:
        settings = normalize_settings(draft, command)
        workers = command.part(Workers)
        normalize_step(draft, settings, workers)
        if command.write:
            write_normalized_images(Dataset(draft), settings, command.write, workers)
    return Dataset(dataset)


@public
def negatives(dataset: PathLike, *, command: NegativesCommand) -> Dataset:
    """Draw and store a negative set and its fill-in-the-blank questions.

    Args:
        dataset: A filtered dataset.

    Returns:
        The dataset.

    Example:
        >>> dataset = polyprep.negatives("out/dataset", strategy="k**", k=3)
        >>> examples = dataset.table("negatives/k3-star-star", split="test")
    """
    with edit_dataset(dataset) as draft:
        negatives_step(draft, negative_settings(draft, command))
    return Dataset(dataset)


def remove(dataset: PathLike, negatives: str) -> Dataset:
    """Delete a negative set and its questions, and the dataset's own export if that was made from them.

    Args:
        dataset: A dataset.
        negatives: The name of the set.

    Returns:
        The dataset.

    Example:
        >>> dataset = polyprep.remove(polyprep.negatives("out/dataset", k=2), "k2-star")
    """
    with edit_dataset(dataset) as draft:
        if negatives not in (names := Dataset(draft).negative_sets):
            raise PolyprepError(f"{dataset}: has no negative set {negatives!r}; {suggestion(negatives, names)}")
        draft.drop(f"negatives/{negatives}")
    return Dataset(dataset)


@public
def export(dataset: PathLike, dest: PathLike, *, settings: ExportSettings) -> Path:
    """Write the labels and images as the public OutfitTransformer code reads them, or that of either dump.

    Args:
        dataset: A dataset with a negative set.
        dest: A new folder, an earlier export, or the dataset's own `outfit_transformer`.

    Returns:
        The export's folder.

    Example:
        >>> folder = polyprep.export("out/dataset", "data/exported", negatives="k7-star")
    """
    source = Dataset(dataset)
    workers = Workers(jobs=settings.jobs)
    source.step("filter")
    source.refuse_in_dump(dest)
    if Path(dest).resolve() == (source.path / INSIDE_DATASET).resolve() and not kind_of(dest):
        if settings.layout != DEFAULT_LAYOUT or is_benchmark(source, settings.negatives):
            raise SettingsError(f"{dest}: `build` keeps the usual export here; name another folder for this one")
        with edit_dataset(dataset) as draft:
            export_steps(draft, Dataset(draft), settings.negatives, workers)
    else:
        with edit(dest, "export") as draft:
            export_steps(draft, source, settings.negatives, workers, settings.layout)
    return Path(dest)
