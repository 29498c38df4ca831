"""The commands that describe a folder and change nothing."""

from typing import TYPE_CHECKING, Any, TypedDict

from polyprep.dataset.migration import open_folder
from polyprep.dataset.reading import Dataset
from polyprep.images.settings import StatsSettings
from polyprep.images.statistics import ChannelStats, measure
from polyprep.store.keywords import public
from polyprep.store.settings import PathLike, Workers

if TYPE_CHECKING:
    from polyprep.curate.leaks import Audit


class StepInfo(TypedDict):
    """One step of a folder. Its `summary` holds its counts and figures."""

    fingerprint: str
    settings: dict[str, Any]
    summary: dict[str, Any]


class FolderInfo(TypedDict):
    """What `info` returns."""

    path: str
    kind: str
    format_version: int
    steps: dict[str, StepInfo]


def info(path: PathLike) -> FolderInfo:
    """Describe a folder that polyprep made.

    Args:
        path: A dataset, export, run or sweep.

    Returns:
        Its kind, and the settings and summary of each of its steps.

    Example:
        >>> outfits_by_split = polyprep.info("out/dataset")["steps"]["convert"]["summary"]["outfits"]
    """
    folder = open_folder(path)
    steps = {
        name: StepInfo(fingerprint=step.fingerprint, settings=step.settings, summary=step.summary)
        for name, step in folder.steps.items()
    }
    return FolderInfo(path=str(folder.path), kind=folder.kind, format_version=folder.format_version, steps=steps)


@public
def stats(path: PathLike, *, settings: StatsSettings) -> ChannelStats:
    """Measure the exact RGB statistics of some images.

    Args:
        path: A dataset, or a folder or archive of images.

    Returns:
        The mean and standard deviation of each channel, and the counts of images and pixels.

    Example:
        >>> red, green, blue = polyprep.stats("out/dataset", split="all").mean
    """
    return measure(path, settings.split, Workers(jobs=settings.jobs))


def audit(dataset: PathLike) -> "Audit":
    """Look for leaks between the splits, and for shortcuts to the label.

    Args:
        dataset: A filtered dataset.

    Returns:
        What each pair of splits shares, the AUC of each shortcut in each negative set, and advice on any that matter.

    Example:
        >>> shared_products = polyprep.audit("out/dataset")["overlap"][0]["products"]
    """
    from polyprep.curate.leaks import find_leaks  # scikit-learn is slow to import

    return find_leaks(Dataset(dataset))
