"""The sizes of the network."""

from typing import Self

from pydantic import BaseModel, Field, model_validator

from polyprep.store.settings import Settings


class InputSizes(BaseModel):
    """The sizes that come from the data."""

    dimensions: dict[str, int]
    vocabulary: int = 0
    categories: int = 0
    has_prices: bool = False  # whether the words have been fitted to prices


class NetworkSettings(Settings):
    """The part of a training recipe that shapes the network."""

    width: int = Field(128, ge=1, le=2048, description="Width of a token, for each modality.")
    layers: int = Field(2, ge=1, le=48, description="Transformer layers.")
    heads: int = Field(4, ge=1, description="Attention heads.")
    feed_forward: int = Field(512, ge=1, le=16384, description="Width of a layer's feed-forward part.")
    dropout: float = Field(0.3, ge=0, lt=1, description="Dropout rate in the transformer.")
    feature_dropout: float = Field(0.2, ge=0, le=0.75, description="Dropout rate in all that learns beside it.")
    pair_rank: int = Field(
        256, ge=0, le=4096, multiple_of=2, description="Size of the pair terms' vectors; 0 leaves those terms out."
    )
    style_networks: int = Field(8, ge=0, le=64, description="Small networks that each place an item by its style.")
    composition: bool = Field(True, description="Have the transformer judge whether the items make an outfit at all.")

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        return self
