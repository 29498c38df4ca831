"""What an evaluation gives. A figure that the data leaves undefined is None."""

from typing import TypedDict


class Metrics(TypedDict):
    """How well scores tell real outfits from negatives."""

    auc: float | None
    accuracy: float | None
    precision: float | None
    recall: float | None
    f1: float | None


class Headline(Metrics):
    """The metrics, with fill-in-the-blank accuracy and the threshold that they were taken at."""

    fitb: float | None
    threshold: float


class Subset(TypedDict):
    """The figures of some of the examples."""

    examples: int
    auc: float | None
    accuracy: float | None


class SizeSubset(Subset):
    """The examples with `size` items."""

    size: int


class LikesSubset(Subset):
    """The examples whose source outfit is in a band of `likes`."""

    likes: str


class Evaluation(Headline):
    """What `evaluate` returns. docs/training.md explains each key."""

    split: str
    negatives: str
    examples: int
    questions: int
    fingerprint: str
    altered_share: float
    baseline_f1: float | None
    intervals: dict[str, list[float] | None]
    by_size: list[SizeSubset]
    by_likes: list[LikesSubset]
    benchmarks: dict[str, float | None]
