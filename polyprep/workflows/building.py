"""All the steps from a raw dump to a dataset and its export, in one commit."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from polyprep.curate.negative_sets import negatives_step
from polyprep.curate.selection import filter_step
from polyprep.curate.settings import NegativeSettings
from polyprep.dataset.reading import Dataset
from polyprep.exports.pictures import write_normalized_images
from polyprep.exports.steps import export_steps
from polyprep.images.normalization import normalize_step
from polyprep.images.statistics import stats_step
from polyprep.store.errors import PolyprepError, SettingsError
from polyprep.store.keywords import Overrides, public
from polyprep.store.outputs import refuse_overlap
from polyprep.store.settings import PathLike, Workers
from polyprep.workflows import stored_settings
from polyprep.workflows.conversion_step import convert_step
from polyprep.workflows.settings import BuildSettings, Pipeline
from polyprep.workflows.transaction import edit_dataset


def _build(raw: PathLike, path: PathLike, command: BuildSettings, more_sets: Sequence[NegativeSettings]) -> None:
    if isinstance(command.reference, Path) and not command.reference.exists():  # found out before the long pass
        raise PolyprepError(f"{command.reference}: no such reference file or folder")
    for output in {path, command.write or path}:
        refuse_overlap(output, raw, command.images, command.products, command.outfits)

    with edit_dataset(path, create=True) as draft:
        dataset = Dataset(draft)
        workers = command.part(Workers)
        normalization = stored_settings.normalize_settings(draft, command)
        main_set = stored_settings.negative_settings(draft, command, stored_settings.main_negative_set(draft))
        wants_export = stored_settings.wants_export(draft, command)
        if command.write and not normalization.reference:
            raise SettingsError("--write needs a --reference to normalise to")

        origin = convert_step(draft, raw, stored_settings.convert_settings(draft, raw, command), workers)
        if not dataset.splits:  # every other step works on outfits
            origin.keep_in(draft)
            return
        filter_step(draft, stored_settings.filter_settings(draft, command))
        if dataset.source.images:
            stats_step(draft)
        else:
            draft.drop("stats")
        if command.reference or (normalization.reference and dataset.has_images):
            normalize_step(draft, normalization, workers)
            if command.write:
                write_normalized_images(dataset, normalization, command.write, workers)
        else:
            draft.drop("normalize")
        for negative_set in (main_set, *more_sets):
            negatives_step(draft, negative_set)
        if wants_export:
            export_steps(draft, dataset, main_set.set_name, workers)
        origin.model_copy(update={"negatives": main_set.set_name, "export": wants_export}).keep_in(draft)


@public
def build(raw: PathLike, dataset: PathLike, *, command: BuildSettings) -> Dataset:
    """Convert, split (if need be), filter, measure, normalise (given a `reference`), draw negatives and export.

    On an existing dataset, a setting that is not given keeps its stored value.

    Args:
        raw: The dump or catalogue, as a folder, tar or zip.
        dataset: The folder to make, or a dataset to bring up to date.

    Returns:
        The dataset.

    Example:
        >>> dataset = polyprep.build("out/raw", "data/everything", keep="all", strategy="k", k=3)
        >>> outfits = dataset.table("kept_outfits", split="train")
    """
    _build(raw, dataset, command, ())
    return Dataset(dataset)


@public
def run(recipe: PathLike, *, overrides: Annotated[Overrides, Pipeline]) -> Dataset:
    """Build the dataset that a recipe describes. Each keyword overrides the recipe's key of that name.

    Args:
        recipe: A YAML file with `raw`, `dataset` and any of the other keywords.

    Returns:
        The dataset.

    Example:
        >>> dataset = polyprep.run("pipelines/default.yaml", raw="out/raw", dataset="data/from-recipe")
    """
    pipeline = Pipeline.from_recipe(recipe, overrides)
    _build(pipeline.raw, pipeline.dataset, pipeline, pipeline.more_negatives)
    return Dataset(pipeline.dataset)
