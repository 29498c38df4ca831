"""The names of the splits."""

from typing import Literal

Split = Literal["train", "valid", "test"]
SPLITS: tuple[Split, ...] = ("train", "valid", "test")
# How people write them.
SPLIT_WORDS: dict[str, Split] = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["valid", "validation", "validate", "val", "dev"], "valid"),
    **dict.fromkeys(["test", "testing"], "test"),
}
