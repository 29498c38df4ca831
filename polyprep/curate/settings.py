"""The settings of the split, of the filter and of a negative set."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from polyprep.store.settings import ADDED, Settings, Switch, Typed

DEFAULT_NEGATIVES = "k7-star"
BENCHMARK = "benchmark"  # where a negative set is named, this stands for the source's original questions
Group = Literal["fashion", "beauty", "other"]
SemanticCategory = Literal[
    "all-body", "tops", "bottoms", "outerwear", "shoes", "bags", "hats", "scarves", "sunglasses", "jewellery",
    "accessories", "unknown",
]  # fmt: skip
# By a category's id or name. None keeps the usual semantic category.
Taxonomy = dict[Annotated[str, BeforeValidator(str)], tuple[Group, SemanticCategory | None]]
DisplayType = Literal["person", "mannequin", "flat"]


def _with_stars(strategy: str) -> str:
    return strategy.replace("-star", "*")


Strategy = Annotated[Literal["k", "k*", "k**", "k-star", "k-star-star"], AfterValidator(_with_stars)]


def _each_share(given: Any) -> Any:
    if not isinstance(given, list):
        return given
    return [part for value in given for part in re.findall(r"[^\s,;/:%]+", str(value))]


def _three_shares(shares: tuple[float, ...]) -> tuple[float, ...]:
    """They may be given in percent."""
    total = sum(shares)
    is_whole = abs(total - 1) < 0.011 or abs(total - 100) < 1.1
    if len(shares) != len(DEFAULT_SHARES) or not is_whole or min(shares) < 0 or not shares[0]:
        raise ValueError("expected the shares of train, valid and test, which add up to 1, such as 0.7,0.1,0.2")
    return tuple(round(share / total, 6) for share in shares)


Shares = Annotated[tuple[float, ...], BeforeValidator(_each_share), AfterValidator(_three_shares), Typed("A,B,C")]
DEFAULT_SHARES = (0.7, 0.1, 0.2)
BY_OUTFIT, BY_PRODUCT, BY_SOURCE = "outfit", "product", "split"
SPLIT_BY = "What stays in one split: outfit (each look), product, or a column's values; split gives the source's own."


class SplitSettings(Settings):
    """How to divide the outfits."""

    shares: Shares = Field(DEFAULT_SHARES, description="Shares of train, valid and test.  [default: 0.7,0.1,0.2]")
    seed: int = Field(0, ge=0, lt=2**63, description="Random seed.")
    by: Annotated[str, AfterValidator(str.lower)] = Field(BY_OUTFIT, description=SPLIT_BY)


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
        None, description="Table (category or category_id, group, semantic_category) whose rows replace the usual ones."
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
    same: Annotated[Literal["category", "type", "any"], ADDED] = Field(
        "category", description="What a replacement shares with the item: its category, its semantic type, or nothing."
    )
    within: Annotated[str | None, ADDED] = Field(
        None, description="A product column, such as a season, whose value a replacement must share too."
    )
    name: str | None = Field(
        None, pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$", description="Name of the set.  [default: such as k7-star]"
    )

    @property
    def set_name(self) -> str:
        seed = f"-seed{self.seed}" if self.seed else ""
        count = f"-x{self.per_outfit}" if self.per_outfit > 1 else ""
        same = "" if self.same == "category" else f"-{self.same}"
        within = f"-within-{re.sub('[^a-z0-9]+', '_', self.within.lower()):.24}" if self.within else ""
        return self.name or f"k{self.k}{'-star' * self.strategy.count('*')}{same}{within}{seed}{count}"
