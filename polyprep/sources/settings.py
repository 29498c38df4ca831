"""The settings of conversion."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from polyprep.store.errors import suggestion
from polyprep.store.settings import ADDED, Settings, Typed

ROLES = {
    "products": ("product_id", "category", "image", "name", "semantic_category"),
    "outfits": ("outfit_id", "product_id", "split", "likes", "name", "description"),
}


def _names_by_role(given: Any) -> dict[str, str]:
    """From a mapping, or from texts of the form ROLE=NAME. A role may name its table, as in `outfits.name`."""
    texts = [given] if isinstance(given, str) else given
    if isinstance(given, Mapping):
        texts = [f"{role}={name}" for role, name in given.items()]
    if not isinstance(texts, list | tuple):
        raise ValueError("expected ROLE=NAME")
    plain_roles = {role for roles in ROLES.values() for role in roles}
    known = plain_roles | {f"{table}.{role}" for table, roles in ROLES.items() for role in roles}
    names: dict[str, str] = {}
    for text in texts:
        role, _, name = (part.strip() for part in str(text).partition("="))
        role = role.lower().replace("-", "_")
        if not name:
            raise ValueError(f"{text!r} is not of the form ROLE=NAME")
        if role not in known:
            raise ValueError(f"{role!r} is no role; {suggestion(role, plain_roles)}")
        if names.setdefault(role, name) != name:
            raise ValueError(
                f"{role} is given twice; to tell the tables apart, write products.{role} or outfits.{role}"
            )
    return dict(sorted(names.items()))


class ConvertSettings(Settings):
    """Which files of a source to convert, and how to read them."""

    images: Path | None = Field(
        None, description="Folder, archive or Parquet file of the images.  [default: those in RAW]"
    )
    no_images: bool = Field(False, description="Convert the labels alone.")
    variant: Literal["nondisjoint", "disjoint"] | None = Field(
        None, description="Version of Polyvore Outfits.  [default: nondisjoint, or the only one present]"
    )
    products: Path | None = Field(None, description="A catalogue's table of products.  [default: RAW/products.*]")
    outfits: Path | None = Field(None, description="A catalogue's table of outfits.  [default: RAW/outfits.*]")
    column: Annotated[dict[str, str], BeforeValidator(_names_by_role), Typed("ROLE=NAME", repeatable=True), ADDED] = (
        Field({}, description="A catalogue's column for a role, such as product_id=sku (repeatable).")
    )

    @property
    def names_catalogue(self) -> bool:
        return bool(self.products or self.outfits or self.column)

    @model_validator(mode="after")
    def _images_or_none(self) -> Self:
        if self.images and self.no_images:
            raise ValueError("give --images or --no-images, not both")
        return self
