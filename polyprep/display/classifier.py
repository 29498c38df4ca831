"""Classifying the photos of a folder, a file or a dataset."""

import hashlib
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from polyprep.dataset.reading import Dataset
from polyprep.dataset.tables import write_table
from polyprep.display.models import Classifier
from polyprep.display.settings import SIGLIP, ClassifierSettings, ClassifySettings
from polyprep.encode.embedding import Embedder
from polyprep.encode.photos import EncodedPhotos, encode_photos
from polyprep.images.decoder import DECODER_VERSION, decode
from polyprep.store.console import counted, log, progress
from polyprep.store.draft import edit
from polyprep.store.errors import PolyprepError, SettingsError, some_of
from polyprep.store.files import FileTree
from polyprep.store.folder import kind_of
from polyprep.store.keywords import public
from polyprep.store.members import IMAGE_SUFFIXES, Member, single_file
from polyprep.store.outputs import OutputFile
from polyprep.store.settings import PathLike, Workers
from polyprep.store.stage import Stage
from polyprep.store.table_writer import save_table


def _classifier(settings: ClassifierSettings, encoder: str = SIGLIP) -> Classifier:
    return Classifier.load(settings.model) if settings.model else Classifier.zero_shot(encoder, settings.device)


def score_photos(photos: list[Member], settings: ClassifierSettings) -> tuple[list[str], np.ndarray]:
    """The types, and each photo's score for each."""
    classifier = _classifier(settings)
    encoded = encode_photos(photos, classifier.photo_encoder(settings.device), settings.jobs, strict=True)
    return classifier.types, classifier.scores(np.stack(encoded.features))


def require_usable(path: PathLike, encoded: EncodedPhotos) -> None:
    if encoded.skipped:
        log.warning("Skipped %s: %s", counted(len(encoded.skipped), "unusable image"), some_of(encoded.skipped, 20))
    if not encoded.photos:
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
        photos = [single_file(path)] if is_photo else FileTree(path, Path(work)).images()
        classifier = _classifier(settings, settings.encoder)
        encoded = encode_photos(photos, classifier.photo_encoder(settings.device), settings.jobs, strict=is_photo)
    require_usable(path, encoded)
    return _results(classifier, np.stack(encoded.features), path=[photo.name for photo in encoded.photos])


def _classify_dataset(dataset: Dataset, settings: ClassifySettings) -> pd.DataFrame:
    ids = ["item_id", *["product_id"] * dataset.source.is_catalogue]
    items = dataset.table("items", [*ids, "image_file"])
    rows = np.flatnonzero(dataset.has_image())
    if not len(rows):
        raise PolyprepError(f"{dataset.path}: has no images")
    classifier = _classifier(settings, settings.encoder)
    if classifier.checkpoint:
        embedder = Embedder(dataset, settings.device, Workers(jobs=settings.jobs))
        features = embedder.images(classifier.checkpoint, None, dataset.photo_numbers()).of(rows)
    else:
        encode = classifier.photo_encoder(settings.device)
        numbers, photo_of_item = np.unique(dataset.photo_numbers()[rows], return_inverse=True)
        photos = progress(dataset.stored_photos(numbers), "Reading photos", len(numbers))
        features = np.stack([encode([decode(photo.read()).image])[0] for photo in photos])[photo_of_item]
    named = items.take(rows).to_pydict()
    results = _results(classifier, features, path=named.pop("image_file"), **named)
    if settings.store:
        _store(dataset, classifier, results.drop(columns=["path", *ids]).set_index(rows).reindex(range(len(items))))
    return results


def _store(dataset: Dataset, classifier: Classifier, results: pd.DataFrame) -> None:
    def make(stage: Stage) -> dict[str, Any]:
        table = pa.Table.from_pandas(results, preserve_index=False)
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


@public
def classify(path: PathLike, *, settings: ClassifySettings) -> pd.DataFrame:
    """Tell person, mannequin and flat photos apart.

    Args:
        path: A folder, an archive, one photo or a dataset.

    Returns:
        A row for each photo, with `path`, `display_type` and a `score_<type>` for each type.

    Example:
        >>> types = polyprep.display.classify("out/raw/images/400000000")["display_type"]
    """
    is_dataset = kind_of(path) == "dataset"
    output = settings.out and OutputFile(settings.out, path, settings.model)
    if is_dataset:
        Dataset(path).refuse_in_dump(settings.out)
    results = _classify_dataset(Dataset(path), settings) if is_dataset else _classify_files(Path(path), settings)
    if output:
        save_table(output, pa.Table.from_pandas(results))
    return results
