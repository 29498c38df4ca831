"""Describing and auditing what polyprep made."""

from typing import Any

from polyprep.store.dataset import Dataset
from polyprep.store.folder import FORMAT_VERSION, Folder
from polyprep.store.settings import PathLike


def info(path: PathLike) -> dict[str, Any]:
    """The kind of a polyprep folder, and the settings and summary of each of its steps."""
    folder = Folder(path)
    steps = {
        name: step.model_dump(include={"fingerprint", "settings", "summary"}) for name, step in folder.steps.items()
    }
    return {"path": str(folder.path), "kind": folder.kind, "format_version": FORMAT_VERSION, "steps": steps}


def audit(dataset: PathLike) -> dict[str, Any]:
    """Products and images shared between splits, and the AUC of each shortcut to the label."""
    from polyprep.curate.leaks import find_leaks  # scikit-learn is slow to import

    return find_leaks(Dataset(dataset))
