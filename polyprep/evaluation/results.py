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


Recall = TypedDict(
    "Recall",
    {
        "recall@10": float | None,
        "recall@30": float | None,
        "recall@50": float | None,
        # Of the blanks whose answer is in no training outfit.
        "new_recall@10": float | None,
        "new_recall@30": float | None,
        "new_recall@50": float | None,
        "intervals": dict[str, list[float] | None],
    },
)
PublishedRecall = TypedDict(
    "PublishedRecall", {"recall@10": float, "recall@30": float, "recall@50": float, "categories": int}
)


class Retrieval(Recall):
    """How well a ranking of all the products of a blank's category finds its answer."""

    blanks: int
    new_blanks: int
    baselines: dict[str, Recall]
    published_protocol: PublishedRecall | None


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
    benchmarks: dict[str, float]
    retrieval: Retrieval | None


class Difference(TypedDict):
    """A model's figure less that of the first model."""

    difference: float
    interval: list[float]  # 95%


class Compared(TypedDict):
    """One model's figures. The first has no differences."""

    name: str
    is_baseline: bool
    metrics: dict[str, float | None]
    differences: dict[str, Difference]


class Comparison(TypedDict):
    """What `compare` returns."""

    split: str
    negatives: str
    examples: int
    questions: int
    fingerprint: str
    models: list[Compared]
