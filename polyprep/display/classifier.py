"""Classifying the photos of a folder, a file or a dataset."""

import hashlib
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from polyprep.display.models import Classifier
from polyprep.display.settings import SIGLIP, ClassifierSettings, ClassifySettings
from polyprep.encode.embedding import Embedder
from polyprep.encode.photos import Described, describe_photos
from polyprep.images.decoder import DECODER_VERSION, decode
from polyprep.store.console import log, progress
from polyprep.store.dataset import Dataset
from polyprep.store.draft import edit
from polyprep.store.errors import PolyprepError, SettingsError, some_of
from polyprep.store.files import IMAGE_SUFFIXES, FileTree, Member, single_file
from polyprep.store.folder import kind_of
from polyprep.store.outputs import OutputFile
from polyprep.store.settings import PathLike, Workers
from polyprep.store.stage import Stage
from polyprep.store.table_writer import save_table
from polyprep.store.tables import write_table


def _classifier(settings: ClassifierSettings, encoder: str = SIGLIP) -> Classifier:
    return Classifier.load(settings.model) if settings.model else Classifier.zero_shot(encoder, settings.device)


def score_photos(photos: list[Member], settings: ClassifierSettings) -> tuple[list[str], np.ndarray]:
    """The types, and each photo's score for each."""
    classifier = _classifier(settings)
    described = describe_photos(photos, classifier.describer(settings.device), settings.jobs, strict=True)
    return classifier.types, classifier.scores(np.stack(described.features))


def require_usable(path: PathLike, described: Described) -> None:
    if described.skipped:
        log.warning("Skipped %d unusable images: %s", len(described.skipped), some_of(described.skipped, 20))
    if not described.photos:
        raise PolyprepError(f"{path}: holds no usable image")


def _results(classifier: Classifier, features: np.ndarray, **columns: Any) -> pd.DataFrame:
    scores = classifier.scores(features)
    by_type = {f"score_{name}": column for name, column in zip(classifier.types, scores.T, strict=True)}
    return pd.DataFrame(columns | {"display_type": np.array(classifier.types)[scores.argmax(axis=1)]} | by_type)


def _classify_files(path: Path, settings: ClassifySettings) -> pd.DataFrame:
    if settings.store:
        raise SettingsError(f"{path}: not a dataset, so --store has nowhere to put the types")
    with tempfile.TemporaryDirectory() as work:
        is_photo = path.suffix.lower() in IMAGE_SUFFIXES and not path.is_dir()
        photos = [single_file(path)] if is_photo else [m for m in FileTree(path, Path(work)).members if m.is_image]
        classifier = _classifier(settings, settings.encoder)
        described = describe_photos(photos, classifier.describer(settings.device), settings.jobs, strict=is_photo)
    require_usable(path, described)
    return _results(classifier, np.stack(described.features), path=[photo.name for photo in described.photos])


def _classify_dataset(dataset: Dataset, settings: ClassifySettings) -> pd.DataFrame:
    items = dataset.table("items", ["item_id", "image_file", "width"])
    rows = np.flatnonzero(np.asarray(items["width"].is_valid()))
    if not len(rows):
        raise PolyprepError(f"{dataset.path}: has no images")
    classifier = _classifier(settings, settings.encoder)
    if classifier.checkpoint:
        embedder = Embedder(dataset, settings.device, Workers(jobs=settings.jobs))
        vectors, index = embedder.images(classifier.checkpoint, None, rows)
        features = vectors[index[rows]]
    else:
        describe, parts = classifier.describer(settings.device), list(dataset.shard_parts(rows))
        images = (
            decode(data).image for part in progress(parts, "Reading photos", len(parts)) for data in part.images()
        )
        features = np.stack([describe([image])[0] for image in images])
    named = items.take(rows).to_pydict()
    results = _results(classifier, features, path=named["image_file"], item_id=named["item_id"])
    if settings.store:
        _store(dataset, classifier, results.set_index(rows).reindex(range(len(items))))
    return results


def _store(dataset: Dataset, classifier: Classifier, results: pd.DataFrame) -> None:
    def make(stage: Stage) -> dict[str, Any]:
        table = pa.Table.from_pandas(results.drop(columns=["path", "item_id"]), preserve_index=False)
        rows = pa.array(results.index, pa.int32())
        write_table(stage, "display_types", table.replace_schema_metadata().add_column(0, "row", rows))
        return {name: int(count) for name, count in results["display_type"].value_counts().items()}

    with edit(dataset.path, "dataset") as draft:
        needs = dataset.folder.fingerprints("convert")
        identity = {"classifier": hashlib.sha256(classifier.to_bytes()).hexdigest()}
        draft.step(
            "display", make, version=f"1.{DECODER_VERSION}", settings=identity, needs=needs, outputs=["display_types"]
        )
        if draft.is_stale("display"):
            raise PolyprepError(f"{dataset.path}: was converted again meanwhile; run this command again")
        if "filter" in draft.steps and draft.is_stale("filter"):
            raise PolyprepError(
                f"{dataset.path}: its filter uses the stored types; drop its --display-type with `filter --reset` first"
            )


def classify(path: PathLike, **settings: Any) -> pd.DataFrame:
    """The `path`, `display_type` and scores of each photo of a folder or dataset. Settings: `ClassifySettings`."""
    parsed = ClassifySettings.parse(settings)
    is_dataset = kind_of(path) == "dataset"
    output = parsed.out and OutputFile(parsed.out, path, parsed.model)
    if is_dataset:
        Dataset(path).refuse_in_dump(parsed.out)
    results = _classify_dataset(Dataset(path), parsed) if is_dataset else _classify_files(Path(path), parsed)
    if output:
        save_table(output, pa.Table.from_pandas(results))
    return results
