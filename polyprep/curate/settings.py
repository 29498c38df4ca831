"""The settings of the filter and of a negative set."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from polyprep.store.settings import Settings, Switch

DEFAULT_NEGATIVES = "k7-star"
Group = Literal["fashion", "beauty", "other"]
SemanticCategory = Literal[
    "all-body", "tops", "bottoms", "outerwear", "shoes", "bags", "hats", "scarves", "sunglasses", "jewellery",
    "accessories", "unknown",
]  # fmt: skip
Taxonomy = dict[int, tuple[Group, SemanticCategory | None]]  # None keeps the usual semantic category
DisplayType = Literal["person", "mannequin", "flat"]


def _with_stars(strategy: str) -> str:
    return strategy.replace("-star", "*")


Strategy = Annotated[Literal["k", "k*", "k**", "k-star", "k-star-star"], AfterValidator(_with_stars)]


class FilterSettings(Settings):
    """Which outfits and items to keep."""

    keep: Literal["fashion", "fashion+beauty", "all"] = Field("fashion", description="Category groups to keep.")
    min_items: int = Field(2, ge=2, description="Reject smaller outfits.")
    max_items: int | None = Field(
        None, ge=2, description="Cut larger outfits to their first items.  [default: 8 for Maryland, else no limit]"
    )
    disjoint: Switch = Field(False, description="Remove from train every product or image that valid or test holds.")
    missing_images: Literal["drop-item", "drop-outfit", "keep"] = Field(
        "drop-item", description="What to do with an item that has no usable image."
    )
    max_missing: float = Field(0.2, ge=0, le=1, description="Stop if a larger share of items has no usable image.")
    taxonomy: Path | Taxonomy | None = Field(
        None, description="Table (category_id, group, semantic_category) whose rows replace the built-in ones."
    )
    display_type: tuple[DisplayType, ...] = Field(
        (), description="Keep only items of this display type (repeatable); needs `display classify --store` first."
    )

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if self.max_items is not None and self.max_items < self.min_items:
            raise ValueError(f"max_items ({self.max_items}) is below min_items ({self.min_items})")
        return self


class NegativeSettings(Settings):
    """How to draw one negative set."""

    strategy: Strategy = Field(
        "k*", description="k: replace min(k, n) items; k* or k-star: min(k, n - 2); k** or k-star-star: the last ones."
    )
    k: int = Field(7, ge=1, le=1000, description="Most items to replace.")
    seed: int = Field(0, ge=0, lt=2**63, description="Random seed.")
    per_outfit: int = Field(1, ge=1, le=100, description="Negatives for each outfit.")
    name: str | None = Field(
        None, pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$", description="Name of the set.  [default: such as k7-star]"
    )

    @property
    def set_name(self) -> str:
        seed = f"-seed{self.seed}" if self.seed else ""
        count = f"-x{self.per_outfit}" if self.per_outfit > 1 else ""
        return self.name or f"k{self.k}{'-star' * self.strategy.count('*')}{seed}{count}"
