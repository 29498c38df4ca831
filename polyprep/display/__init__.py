"""Display type (person, mannequin or flat): classify photos, measure what shoppers prefer, and re-rank."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from polyprep.display.classifier import classify
    from polyprep.display.learning import fit
    from polyprep.display.preferences import choice
    from polyprep.display.ranking import rerank
    from polyprep.display.shares import engagement
    from polyprep.display.simulation import simulate
    from polyprep.display.urns import fisher_mean, fisher_pmf

__all__ = ["choice", "classify", "engagement", "fisher_mean", "fisher_pmf", "fit", "rerank", "simulate"]
_HOMES = {
    "classify": "classifier",
    "fit": "learning",
    "choice": "preferences",
    "rerank": "ranking",
    "engagement": "shares",
    "simulate": "simulation",
    "fisher_mean": "urns",
    "fisher_pmf": "urns",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'polyprep.display' has no attribute {name!r}")
    return getattr(import_module(f"polyprep.display.{_HOMES[name]}"), name)
