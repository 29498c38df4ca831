"""The two steps of an export in any layout: its labels, and its images."""

from typing import Any

from polyprep.dataset.reading import Dataset
from polyprep.exports import maryland, outfit_transformer, polyvore_outfits
from polyprep.exports.contents import Contents, first_uses
from polyprep.exports.pictures import Pictures, pictures_step
from polyprep.exports.settings import DEFAULT_LAYOUT, Layout
from polyprep.images.normalization import transform_of
from polyprep.store.console import log
from polyprep.store.draft import Draft
from polyprep.store.settings import Workers
from polyprep.store.stage import Stage

VERSION = "2"
INSIDE_DATASET = "outfit_transformer"
CONSTANTS = "normalization.json"
WRITERS = {"outfit-transformer": outfit_transformer, "polyvore-outfits": polyvore_outfits, "maryland": maryland}


def _prefix(draft: Draft, layout: Layout) -> str:
    if draft.kind == "dataset":
        return f"{INSIDE_DATASET}/"
    # That code is given the folder above one of this name.
    needs_root = layout == "polyvore-outfits" and draft.path.name != polyvore_outfits.ROOT
    return f"{polyvore_outfits.ROOT}/" if needs_root else ""


def _say_what_compares(contents: Contents) -> None:
    dataset, originals = contents.dataset, contents.original_splits
    if not originals:
        if dataset.source.benchmarks:
            log.info(
                "The export has polyprep's own questions, on filtered items, so figures on it do not compare with "
                "published ones. `export --negatives benchmark` writes the originals."
            )
        return
    if others := [split for split in dataset.splits if split not in originals]:
        in_their_place = f"the filtered outfits and {contents.stored_set or 'no questions'}"
        log.info(
            "The source has no original questions for %s, so there the export has %s",
            " and ".join(others),
            in_their_place,
        )
    if dataset.has_images and (lacking := int((~dataset.has_image()[contents.rows]).sum())):
        log.warning("%s of the exported items have no usable photo, and so no file in images", f"{lacking:,}")


def _pictures(contents: Contents, layout: Layout) -> Pictures:
    dataset = contents.dataset
    rows = contents.rows[dataset.has_image()[contents.rows]]
    if layout == "maryland":
        return Pictures(rows, maryland.image_names(contents).take(rows).to_pylist())
    return Pictures.by_item_id(dataset, rows)


def export_steps(
    draft: Draft, dataset: Dataset, negatives: str, workers: Workers, layout: Layout = DEFAULT_LAYOUT
) -> None:
    """Export into `draft`, which is the dataset's own or that of a separate folder."""
    contents = Contents(dataset, negatives)
    writer = WRITERS[layout]
    prefix = _prefix(draft, layout)
    # What is at its default is left out, so that the usual export keeps its fingerprints.
    shape: dict[str, Any] = {} if layout == DEFAULT_LAYOUT else {"layout": layout, "root": prefix}
    shape |= {"unfiltered": contents.original_splits} if contents.original_splits else {}

    def make(stage: Stage) -> dict[str, Any]:
        _say_what_compares(contents)
        if transform := transform_of(dataset):
            stage.write_json(prefix + CONSTANTS, {"mode": transform.mode} | transform.reference.model_dump(), indent=2)
        return {"items": len(first_uses(dataset, contents.rows)), "examples": writer.write(stage, prefix, contents)}

    draft.step(
        "export/labels",
        make,
        version=VERSION,
        settings={"negatives": negatives} | shape,
        needs=dataset.folder.fingerprints("filter", "normalize", f"negatives/{contents.stored_set}"),
        outputs=[prefix + name for name in (*writer.outputs(contents), CONSTANTS)],
    )
    if dataset.has_images:
        pictures_step(draft, dataset, f"{prefix}images", lambda: _pictures(contents, layout), workers, shape)
    else:
        draft.drop("export/images")
