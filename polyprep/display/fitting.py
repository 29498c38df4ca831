"""Fitting the one-against-rest linear SVM to labelled folders."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold
from sklearn.svm import LinearSVC

from polyprep.display import sift
from polyprep.display.classifier import require_usable
from polyprep.display.models import Classifier
from polyprep.display.settings import FitSettings
from polyprep.display.type_names import in_type_order, type_name
from polyprep.encode.checkpoints import Checkpoint, locate
from polyprep.encode.devices import choose_device
from polyprep.encode.features import unit_length
from polyprep.encode.image_encoders import image_encoder
from polyprep.encode.photos import PhotoEncoder, encode_photos
from polyprep.store.columns import is_missing
from polyprep.store.errors import PolyprepError
from polyprep.store.files import FileTree
from polyprep.store.keywords import public
from polyprep.store.members import Member
from polyprep.store.outputs import OutputFile
from polyprep.store.settings import PathLike
from polyprep.store.table_reader import read_table, texts

SVM_C = 10  # features have unit length, so they need little regularisation
PHOTOS_FOR_WORDS = 90  # as in the paper


@dataclass(frozen=True)
class CrossValidation:
    """How well a fitted classifier does on photos that it has not seen."""

    photos: int
    types: list[str]
    accuracy: float
    confusion: list[list[int]]  # true types in rows, predicted ones in columns
    held_out_accuracy: float | None  # over all photos, each with its source left out
    sources: dict[str, tuple[int, float]]  # photos and accuracy


@dataclass(frozen=True)
class _Labelled:
    """`features` are vectors or, with no `checkpoint`, each photo's SIFT descriptors."""

    features: list[np.ndarray]
    labels: np.ndarray
    types: list[str]
    checkpoint: Checkpoint | None
    seed: int

    def fit(self, rows: np.ndarray) -> tuple[Classifier, np.ndarray]:
        """A classifier that has seen only `rows`, visual words included, and its prediction for every photo."""
        words = np.zeros(0)
        features = self.features
        if self.checkpoint is None:
            some = np.random.default_rng(self.seed).permutation(rows)[:PHOTOS_FOR_WORDS]
            words = sift.learn_words([features[row] for row in some], self.seed)
            features = [sift.bag_of_words(descriptors, words) for descriptors in features]
        vectors = unit_length(np.stack(features))
        svms = [
            LinearSVC(C=SVM_C, class_weight="balanced", dual=False).fit(vectors[rows], self.labels[rows] == kind)
            for kind in range(len(self.types))
        ]
        weights = np.vstack([svm.coef_ for svm in svms])
        bias = np.hstack([svm.intercept_ for svm in svms])
        classifier = Classifier(self.types, weights, bias, self.checkpoint, words)
        return classifier, classifier.scores(vectors).argmax(axis=1)

    def cross_predict(self, folds: Any) -> np.ndarray:
        predicted = np.full(len(self.labels), -1)
        for train, test in folds:
            if len(set(self.labels[train])) < len(self.types):
                raise PolyprepError("one source holds every photo of a type, so it cannot be held out")
            predicted[test] = self.fit(train)[1][test]
        return predicted


def _labelled_photos(tree: FileTree) -> dict[Member, str]:
    """Each photo with the name of its folder, at the first level where folders differ."""
    folders = {member: member.name.split("/")[:-1] for member in tree.members if member.is_image and "/" in member.name}
    depth = 0
    while all(len(parts) > depth + 1 for parts in folders.values()) and len({p[depth] for p in folders.values()}) == 1:
        depth += 1
    return {member: type_name(parts[depth]) for member, parts in folders.items()}


def _sources(path: Path, photos: list[Member]) -> np.ndarray:
    table = read_table(path, ["path", "source"])
    known: dict[str, str] = {}
    for name, source in zip(texts(table, "path"), texts(table, "source"), strict=True):
        if not is_missing(source) and known.setdefault(name.replace("\\", "/"), source) != source:
            raise PolyprepError(f"{path}: gives {name} two sources")
    if missing := [photo.name for photo in photos if photo.name not in known]:
        raise PolyprepError(f"{path}: has no source for {missing[0]}")
    if len({known[photo.name] for photo in photos}) < 2:
        raise PolyprepError(f"{path}: names one source only, so none can be held out")
    return np.array([known[photo.name] for photo in photos])


def _require_enough(folder: PathLike, names: list[str], folds: int) -> None:
    if len(set(names)) < 2 or min(map(names.count, set(names))) < folds:
        raise PolyprepError(
            f"{folder}: needs a folder for each type, such as person/, with {folds} or more photos each"
        )


@public
def fit(folder: PathLike, model: PathLike, *, settings: FitSettings) -> CrossValidation:
    """Fit a display-type classifier to your own photos.

    Args:
        folder: A folder or archive with a subfolder for each type, such as `person`.
        model: The file to save the classifier as.

    Returns:
        Its cross-validated accuracy and confusion matrix.

    Example:
        >>> accuracy = polyprep.display.fit("labelled", "display.safetensors", folds=3).accuracy
    """
    output = OutputFile(model, folder, settings.sources)
    with tempfile.TemporaryDirectory() as work:
        labelled = _labelled_photos(FileTree(folder, Path(work)))
        _require_enough(folder, list(labelled.values()), settings.folds)
        checkpoint = None if settings.encoder.lower() == "sift" else locate(settings.encoder, "image")
        encode: PhotoEncoder = (
            image_encoder(checkpoint, None, choose_device(settings.device))
            if checkpoint
            else lambda images: list(map(sift.dense_sift, images))
        )
        encoded = encode_photos(list(labelled), encode, settings.jobs)
    require_usable(folder, encoded)
    names = [labelled[photo] for photo in encoded.photos]
    _require_enough(folder, names, settings.folds)
    types = in_type_order(names)
    labels = np.array([types.index(name) for name in names])
    data = _Labelled(encoded.features, labels, types, checkpoint, settings.seed)
    predicted = data.cross_predict(
        StratifiedKFold(settings.folds, shuffle=True, random_state=settings.seed).split(labels, labels)
    )

    held_out, by_source = None, {}
    if settings.sources:
        sources = _sources(settings.sources, encoded.photos)
        right = data.cross_predict(LeaveOneGroupOut().split(labels, groups=sources)) == labels
        held_out = float(right.mean())
        by_source = {
            s: (int((sources == s).sum()), float(right[sources == s].mean())) for s in sorted(set(sources.tolist()))
        }
    output.write(data.fit(np.arange(len(labels)))[0].to_bytes())
    confusion = confusion_matrix(labels, predicted).tolist()
    return CrossValidation(len(labels), types, float((predicted == labels).mean()), confusion, held_out, by_source)
