"""Rebuild the Polyvore outfit dataset, draw negatives, and train the likes-weighted OutfitTransformer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from polyprep import display
    from polyprep.encode.embedding import embed
    from polyprep.model.evaluation import evaluate
    from polyprep.model.scoring import Item, Scorer, score
    from polyprep.model.split_styles import style
    from polyprep.model.training import train
    from polyprep.reports.pages import report
    from polyprep.store.dataset import Dataset
    from polyprep.store.errors import PolyprepError, SettingsError
    from polyprep.workflows.demonstration import demo
    from polyprep.workflows.inspection import audit, info
    from polyprep.workflows.rebuild import build, convert, export, filter, negatives, normalize, run, stats
    from polyprep.workflows.sweeps import sweep
    from polyprep.workflows.verification import verify

__version__ = "0.1.0"
__all__ = [
    "Dataset", "Item", "PolyprepError", "Scorer", "SettingsError", "audit", "build", "convert", "demo", "display",
    "embed", "evaluate", "export", "filter", "info", "negatives", "normalize", "report", "run", "score", "stats",
    "style", "sweep", "train", "verify",
]  # fmt: skip

# Each name is imported on first use, so that data commands never wait for torch.
_HOMES = {
    "encode.embedding": "embed",
    "model.evaluation": "evaluate",
    "model.scoring": "Item Scorer score",
    "model.split_styles": "style",
    "model.training": "train",
    "reports.pages": "report",
    "store.dataset": "Dataset",
    "store.errors": "PolyprepError SettingsError",
    "workflows.demonstration": "demo",
    "workflows.inspection": "audit info",
    "workflows.rebuild": "build convert export filter negatives normalize run stats",
    "workflows.sweeps": "sweep",
    "workflows.verification": "verify",
}


def __getattr__(name: str) -> Any:
    if name == "display":
        return import_module("polyprep.display")
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"polyprep.{module}"), name)
    raise AttributeError(f"module 'polyprep' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
