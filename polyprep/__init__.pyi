# Written by `make stubs` from the settings classes. Do not edit.
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, overload

import numpy
import pandas

from polyprep import display as display
from polyprep.curate.leaks import Audit as Audit
from polyprep.dataset.reading import Dataset as Dataset
from polyprep.encode.commands import EmbeddedCounts as EmbeddedCounts
from polyprep.evaluation.own_models import Outfits as Outfits
from polyprep.evaluation.results import Comparison as Comparison
from polyprep.evaluation.results import Evaluation as Evaluation
from polyprep.images.statistics import ChannelStats as ChannelStats
from polyprep.reports.pages import report as report
from polyprep.scoring.completions import Completion as Completion
from polyprep.scoring.completions import Suggestion as Suggestion
from polyprep.scoring.completions import WholeOutfit as WholeOutfit
from polyprep.scoring.items import Item as Item
from polyprep.scoring.scorer import OutfitScore as OutfitScore
from polyprep.scoring.scorer import Scorer as Scorer
from polyprep.store.errors import PolyprepError as PolyprepError
from polyprep.store.errors import SettingsError as SettingsError
from polyprep.training.outfit_dataset import OutfitDataset as OutfitDataset
from polyprep.training.outfit_dataset import collate as collate
from polyprep.training.run_writer import TrainSummary as TrainSummary
from polyprep.workflows.demonstration import Demo as Demo
from polyprep.workflows.inspection import FolderInfo as FolderInfo
from polyprep.workflows.inspection import audit as audit
from polyprep.workflows.inspection import info as info
from polyprep.workflows.single_steps import remove as remove
from polyprep.workflows.sweeps import SweepResults as SweepResults
from polyprep.workflows.upgrading import upgrade as upgrade
from polyprep.workflows.verification import Verdict as Verdict

__version__: str

def build(
    raw: str | os.PathLike[str],
    dataset: str | os.PathLike[str],
    *,
    images: str | os.PathLike[str] | None = None,
    no_images: bool = False,
    variant: Literal["nondisjoint", "disjoint"] | None = None,
    products: str | os.PathLike[str] | None = None,
    outfits: str | os.PathLike[str] | None = None,
    column: Mapping[Any, Any] = {},
    split_by: str | None = None,
    shares: float | Sequence[float] = (0.7, 0.1, 0.2),
    split_seed: int = 0,
    keep: Literal["fashion", "fashion+beauty", "all"] = "fashion",
    min_items: int = 2,
    max_items: int | None = None,
    disjoint: bool = False,
    missing_images: Literal["drop-item", "drop-outfit", "keep"] = "drop-item",
    max_missing: float = 0.2,
    taxonomy: str | os.PathLike[str] | Mapping[Any, Any] | None = None,
    display_type: Literal["person", "mannequin", "flat"] | Sequence[Literal["person", "mannequin", "flat"]] = (),
    strategy: Literal["k", "k*", "k**", "k-star", "k-star-star"] = "k*",
    k: int = 7,
    seed: int = 0,
    per_outfit: int = 1,
    same: Literal["category", "type", "any"] = "category",
    within: str | None = None,
    name: str | None = None,
    reference: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    mode: Literal["match", "standardize"] = "match",
    match_on: Literal["all", "train"] = "all",
    write: str | os.PathLike[str] | None = None,
    reset: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    export: bool = True,
) -> Dataset:
    """Convert, split (if need be), filter, measure, normalise (given a `reference`), draw negatives and export.

    On an existing dataset, a setting that is not given keeps its stored value.

    Args:
        raw: The dump or catalogue, as a folder, tar or zip.
        dataset: The folder to make, or a dataset to bring up to date.
        images: Folder, archive or Parquet file of the images.  [default: those in RAW]
        no_images: Convert the labels alone.
        variant: Version of Polyvore Outfits.  [default: nondisjoint, or the only one present]
        products: A catalogue's table of products.  [default: RAW/products.*]
        outfits: A catalogue's table of outfits.  [default: RAW/outfits.*]
        column: A catalogue's column for a role, such as product_id=sku (repeatable).
        split_by: What stays in one split: outfit (each look), product, or a column's values; split gives the
            source's own.  [default: the source's own splits, or else outfit]
        shares: Shares of train, valid and test.  [default: 0.7,0.1,0.2]
        split_seed: Random seed of the split.
        keep: Category groups to keep.
        min_items: Reject smaller outfits.
        max_items: Cut larger outfits to their first items.  [default: 8 for Maryland, else no limit]
        disjoint: Remove from train every product or image that valid or test holds.
        missing_images: What to do with an item that has no usable image.
        max_missing: Stop if a larger share of items has no usable image.
        taxonomy: Table (category or category_id, group, semantic_category) whose rows replace the usual ones.
        display_type: Keep only items of this display type (repeatable); needs `display classify --store` first.
        strategy: k: replace min(k, n) items; k* or k-star: min(k, n - 2); k** or k-star-star: the last ones.
        k: Most items to replace.
        seed: Random seed.
        per_outfit: Negatives for each outfit.
        same: What a replacement shares with the item: its category, its semantic type, or nothing.
        within: A product column, such as a season, whose value a replacement must share too.
        name: Name of the set.  [default: such as k7-star]
        reference: Statistics to aim for: the output of `stats --json`, a folder of images or a dataset.
        mode: Map pixels so that they take the reference's statistics, or compute (x - mean) / std.
        match_on: The kept images that `match` is solved on.
        write: Also write the normalised images to this folder.
        reset: Give each setting that is not given its default, not its stored value.
        jobs: Parallel workers.  [default: one per core]
        scheduler: Address of a Dask scheduler that runs the shard work.
        export: Write DATASET/outfit_transformer.

    Returns:
        The dataset.

    Example:
        >>> dataset = polyprep.build("out/raw", "data/everything", keep="all", strategy="k", k=3)
        >>> outfits = dataset.table("kept_outfits", split="train")
    """

def compare(
    *models: str
    | os.PathLike[str]
    | Callable[[Outfits], Any]
    | Sequence[str | os.PathLike[str] | Callable[[Outfits], Any]]
    | Mapping[str, str | os.PathLike[str] | Callable[[Outfits], Any]],
    device: str = "auto",
    dataset: str | os.PathLike[str] | None = None,
    split: Literal["train", "valid", "test"] = "test",
    negatives: str | None = None,
    retrieval: bool | None = None,
    report: str | os.PathLike[str] | None = None,
) -> Comparison:
    """Measure models on the same examples, and give each one's difference from the first.

    Args:
        models: Each as for `evaluate`. They may come in a list, or in a mapping that gives their names.
        device: auto, cpu, cuda, cuda:N or mps; auto takes CUDA if present.
        dataset: Dataset to read.  [default: the one that the run was trained on]
        split: Split to score.
        negatives: Name of the negative set, or benchmark for the source's own.  [default: the run's, or k7-star]
        retrieval: Measure recall over all products too.  [default: for a run]
        report: HTML page to write.

    Returns:
        The metrics of each model and each baseline, and their paired differences with 95% intervals.

    Example:
        >>> run, *baselines = polyprep.compare("out/run")["models"]
        >>> low, high = baselines[0]["differences"]["auc"]["interval"]
    """

@overload
def complete(
    run: str | os.PathLike[str],
    items: Sequence[Item | tuple[str | os.PathLike[str] | None, str | None] | str | os.PathLike[str]] = (),
    *,
    wanted: str | Sequence[str] = (),
    top: int = 10,
    only: str | os.PathLike[str] | Sequence[str] | None = None,
    where: Mapping[Any, Any] = {},
    device: str = "auto",
    dataset: str | os.PathLike[str] | None = None,
    outfit: str | os.PathLike[str] | None = None,
    product: str | Sequence[str] = (),
    item_id: int | Sequence[int] = (),
    batch: None = None,
    out: str | os.PathLike[str] | None = None,
    report: str | os.PathLike[str] | None = None,
) -> Completion:
    """Find the products that go best with some items, or with every outfit of a `batch` file.

    Args:
        run: A finished run.
        items: As for `score`; one is enough.
        wanted: Category or type to suggest (repeatable).  [default: build whole outfits]
        top: Products for each category, or whole outfits.
        only: File that lists the products to choose from, such as those in stock.
        where: Choose only from products with this attribute (repeatable).
        device: auto, cpu, cuda, cuda:N or mps; auto takes CUDA if present.
        dataset: Dataset to read.  [default: the one that the run was trained on]
        outfit: Table with a `product_id`, or an `image`, a `text` or both, for each item.
        product: Product id in the dataset (repeatable).
        item_id: Item id in the dataset (repeatable).
        batch: Table of many outfits: `outfit_id`, and `product_id` or an `image`, a `text` or both.
        out: CSV or Parquet file for the results of a batch.
        report: HTML page to write, with the photos.

    Returns:
        The best products of each wanted category or, with none wanted, whole outfits. For a batch, a data frame with
        a row for each suggestion.

    Example:
        >>> completion = polyprep.complete("out/run", [(None, "lace blouse")], top=3)
        >>> first_outfit = [product.name for product in completion.outfits[0].products]
    """

@overload
def complete(
    run: str | os.PathLike[str],
    items: Sequence[Item | tuple[str | os.PathLike[str] | None, str | None] | str | os.PathLike[str]] = (),
    *,
    wanted: str | Sequence[str] = (),
    top: int = 10,
    only: str | os.PathLike[str] | Sequence[str] | None = None,
    where: Mapping[Any, Any] = {},
    device: str = "auto",
    dataset: str | os.PathLike[str] | None = None,
    outfit: str | os.PathLike[str] | None = None,
    product: str | Sequence[str] = (),
    item_id: int | Sequence[int] = (),
    batch: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    report: str | os.PathLike[str] | None = None,
) -> pandas.DataFrame:
    """Find the products that go best with some items, or with every outfit of a `batch` file.

    Args:
        run: A finished run.
        items: As for `score`; one is enough.
        wanted: Category or type to suggest (repeatable).  [default: build whole outfits]
        top: Products for each category, or whole outfits.
        only: File that lists the products to choose from, such as those in stock.
        where: Choose only from products with this attribute (repeatable).
        device: auto, cpu, cuda, cuda:N or mps; auto takes CUDA if present.
        dataset: Dataset to read.  [default: the one that the run was trained on]
        outfit: Table with a `product_id`, or an `image`, a `text` or both, for each item.
        product: Product id in the dataset (repeatable).
        item_id: Item id in the dataset (repeatable).
        batch: Table of many outfits: `outfit_id`, and `product_id` or an `image`, a `text` or both.
        out: CSV or Parquet file for the results of a batch.
        report: HTML page to write, with the photos.

    Returns:
        The best products of each wanted category or, with none wanted, whole outfits. For a batch, a data frame with
        a row for each suggestion.

    Example:
        >>> completion = polyprep.complete("out/run", [(None, "lace blouse")], top=3)
        >>> first_outfit = [product.name for product in completion.outfits[0].products]
    """

def convert(
    raw: str | os.PathLike[str],
    dataset: str | os.PathLike[str],
    *,
    images: str | os.PathLike[str] | None = None,
    no_images: bool = False,
    variant: Literal["nondisjoint", "disjoint"] | None = None,
    products: str | os.PathLike[str] | None = None,
    outfits: str | os.PathLike[str] | None = None,
    column: Mapping[Any, Any] = {},
    split_by: str | None = None,
    shares: float | Sequence[float] = (0.7, 0.1, 0.2),
    split_seed: int = 0,
    reset: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Dataset:
    """Convert a raw dump or a catalogue to Parquet, losing nothing.

    Args:
        raw: The dump or catalogue, as a folder, tar or zip.
        dataset: The folder to make, or a dataset to convert again.
        images: Folder, archive or Parquet file of the images.  [default: those in RAW]
        no_images: Convert the labels alone.
        variant: Version of Polyvore Outfits.  [default: nondisjoint, or the only one present]
        products: A catalogue's table of products.  [default: RAW/products.*]
        outfits: A catalogue's table of outfits.  [default: RAW/outfits.*]
        column: A catalogue's column for a role, such as product_id=sku (repeatable).
        split_by: What stays in one split: outfit (each look), product, or a column's values; split gives the
            source's own.  [default: the source's own splits, or else outfit]
        shares: Shares of train, valid and test.  [default: 0.7,0.1,0.2]
        split_seed: Random seed of the split.
        reset: Give each setting that is not given its default, not its stored value.
        jobs: Parallel workers.  [default: one per core]
        scheduler: Address of a Dask scheduler that runs the shard work.

    Returns:
        The dataset.

    Example:
        >>> dataset = polyprep.convert("out/raw", "data/labels", no_images=True)
    """

def demo(out: str | os.PathLike[str], *, device: str = "auto", outfits: int = 1400, seed: int = 0) -> Demo:
    """Generate a small dump, then build, train, evaluate, score, complete and report.

    Args:
        out: The folder for `raw`, `dataset` and `run`, and for `shop`, a catalogue to try.
        device: auto, cpu, cuda, cuda:N or mps; auto takes CUDA if present.
        outfits: Outfits to generate.
        seed: Random seed.

    Returns:
        The evaluation, the score of one test outfit, outfits around its first item, and the paths of the reports.

    Example:
        >>> auc = polyprep.demo("small-demo", outfits=30).evaluation["auc"]
    """

def embed(
    dataset: str | os.PathLike[str],
    *,
    image_encoder: str = "timm/resnet18.tv_in1k",
    more_image_encoders: str | Sequence[str] = (),
    text_encoder: str = "sentence-transformers/all-MiniLM-L6-v2",
    precision: Literal["auto", "float32", "bfloat16", "int8"] = "auto",
    device: str = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> EmbeddedCounts:
    """Cache the features of the kept items' images and names, and those of a catalogue's other products.

    Args:
        dataset: A filtered dataset.
        image_encoder: Hub name or folder of a ResNet-18, CLIP, SigLIP or DINOv2 model, or none.
        more_image_encoders: Further image models, whose features are used as well (repeatable).
        text_encoder: Hub name or folder of a Sentence-BERT, CLIP or SigLIP model, or none.
        precision: Of the encoders. auto is bfloat16 where that is faster; int8 is for ResNet-18 on a CPU.
        device: auto, cpu, cuda, cuda:N or mps; auto takes CUDA if present.
        jobs: Parallel workers.  [default: one per core]
        scheduler: Address of a Dask scheduler that runs the shard work.

    Returns:
        The counts of distinct images and texts.

    Example:
        >>> counts = polyprep.embed("out/dataset", text_encoder="none")
    """

def evaluate(
    run: str | os.PathLike[str] | Callable[[Outfits], Any],
    *,
    device: str = "auto",
    dataset: str | os.PathLike[str] | None = None,
    split: Literal["train", "valid", "test"] = "test",
    negatives: str | None = None,
    retrieval: bool | None = None,
    threshold: float | None = None,
    scores: str | os.PathLike[str] | None = None,
) -> Evaluation:
    """Measure a model on a split.

    Args:
        run: A finished run; or a table with a `score` for each `example_id`; or a function that takes `Outfits` and
            returns a score for each.
        device: auto, cpu, cuda, cuda:N or mps; auto takes CUDA if present.
        dataset: Dataset to read.  [default: the one that the run was trained on]
        split: Split to score.
        negatives: Name of the negative set, or benchmark for the source's own.  [default: the run's, or k7-star]
        retrieval: Measure recall over all products too.  [default: for a run]
        threshold: Lowest compatible score.  [default: the run's, or that which passes as many as are real]
        scores: CSV or Parquet file for each example's label and score.

    Returns:
        AUC, accuracy, precision, recall, F1, fill-in-the-blank accuracy and retrieval, with intervals and breakdowns.

    Example:
        >>> result = polyprep.evaluate("out/run", split="valid")
        >>> auc, interval = result["auc"], result["intervals"]["auc"]
        >>> by_size = polyprep.evaluate(lambda outfits: outfits.mask.sum(axis=1), dataset="out/dataset")
    """

def examples(
    dataset: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    split: Literal["train", "valid", "test"] = "test",
    negatives: str = "k7-star",
) -> pandas.DataFrame:
    """List the outfits that a model of your own has to score.

    Args:
        dataset: A dataset with a negative set.
        out: CSV or Parquet file to write.
        split: Split to list.
        negatives: Name of the negative set, or benchmark for the source's own.

    Returns:
        A row for each item of each outfit: `example_id`, `question_id`, `label`, `product_id` and `item_id`.

    Example:
        >>> outfits = polyprep.examples("out/dataset").groupby("example_id")["product_id"].agg(list)
    """

def export(
    dataset: str | os.PathLike[str],
    dest: str | os.PathLike[str],
    *,
    jobs: int | None = None,
    layout: Literal["outfit-transformer", "polyvore-outfits", "maryland"] = "outfit-transformer",
    negatives: str = "k7-star",
) -> Path:
    """Write the labels and images as the public OutfitTransformer code reads them, or that of either dump.

    Args:
        dataset: A dataset with a negative set.
        dest: A new folder, an earlier export, or the dataset's own `outfit_transformer`.
        jobs: Parallel workers.  [default: one per core]
        layout: Whose code reads it: OutfitTransformer, or that of either dump.
        negatives: Name of the negative set, or benchmark for the source's original questions.

    Returns:
        The export's folder.

    Example:
        >>> folder = polyprep.export("out/dataset", "data/exported", negatives="k7-star")
    """

def features(
    dataset: str | os.PathLike[str],
    *,
    image_encoder: str = "timm/resnet18.tv_in1k",
    more_image_encoders: str | Sequence[str] = (),
    text_encoder: str = "sentence-transformers/all-MiniLM-L6-v2",
    precision: Literal["auto", "float32", "bfloat16", "int8"] = "auto",
    device: str = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> dict[str, numpy.ndarray]:
    """Get the features of every product as arrays. Those that are not cached are computed first.

    Args:
        dataset: A dataset.
        image_encoder: Hub name or folder of a ResNet-18, CLIP, SigLIP or DINOv2 model, or none.
        more_image_encoders: Further image models, whose features are used as well (repeatable).
        text_encoder: Hub name or folder of a Sentence-BERT, CLIP or SigLIP model, or none.
        precision: Of the encoders. auto is bfloat16 where that is faster; int8 is for ResNet-18 on a CPU.
        device: auto, cpu, cuda, cuda:N or mps; auto takes CUDA if present.
        jobs: Parallel workers.  [default: one per core]
        scheduler: Address of a Dask scheduler that runs the shard work.

    Returns:
        `product_id`, and `image` and `text` as (products, size), all in the order of the products table. A row is
        zeros only if its product has no photo, or no name.

    Example:
        >>> found = polyprep.features("out/dataset", image_encoder="none")
        >>> vector_by_id = dict(zip(found["product_id"], found["text"]))
    """

def filter(
    dataset: str | os.PathLike[str],
    *,
    keep: Literal["fashion", "fashion+beauty", "all"] = "fashion",
    min_items: int = 2,
    max_items: int | None = None,
    disjoint: bool = False,
    missing_images: Literal["drop-item", "drop-outfit", "keep"] = "drop-item",
    max_missing: float = 0.2,
    taxonomy: str | os.PathLike[str] | Mapping[Any, Any] | None = None,
    display_type: Literal["person", "mannequin", "flat"] | Sequence[Literal["person", "mannequin", "flat"]] = (),
    reset: bool = False,
) -> Dataset:
    """Choose the outfits and items to keep. The negative sets are drawn again, and the export is removed.

    Args:
        dataset: A converted dataset.
        keep: Category groups to keep.
        min_items: Reject smaller outfits.
        max_items: Cut larger outfits to their first items.  [default: 8 for Maryland, else no limit]
        disjoint: Remove from train every product or image that valid or test holds.
        missing_images: What to do with an item that has no usable image.
        max_missing: Stop if a larger share of items has no usable image.
        taxonomy: Table (category or category_id, group, semantic_category) whose rows replace the usual ones.
        display_type: Keep only items of this display type (repeatable); needs `display classify --store` first.
        reset: Give each setting that is not given its default, not its stored value.

    Returns:
        The dataset.

    Example:
        >>> dataset = polyprep.filter(polyprep.convert("out/raw", "data/large"), min_items=4)
    """

def negatives(
    dataset: str | os.PathLike[str],
    *,
    strategy: Literal["k", "k*", "k**", "k-star", "k-star-star"] = "k*",
    k: int = 7,
    seed: int = 0,
    per_outfit: int = 1,
    same: Literal["category", "type", "any"] = "category",
    within: str | None = None,
    name: str | None = None,
    reset: bool = False,
) -> Dataset:
    """Draw and store a negative set and its fill-in-the-blank questions.

    Args:
        dataset: A filtered dataset.
        strategy: k: replace min(k, n) items; k* or k-star: min(k, n - 2); k** or k-star-star: the last ones.
        k: Most items to replace.
        seed: Random seed.
        per_outfit: Negatives for each outfit.
        same: What a replacement shares with the item: its category, its semantic type, or nothing.
        within: A product column, such as a season, whose value a replacement must share too.
        name: Name of the set.  [default: such as k7-star]
        reset: Give each setting that is not given its default, not its stored value.

    Returns:
        The dataset.

    Example:
        >>> dataset = polyprep.negatives("out/dataset", strategy="k**", k=3)
        >>> examples = dataset.table("negatives/k3-star-star", split="test")
    """

def normalize(
    dataset: str | os.PathLike[str],
    *,
    reference: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    mode: Literal["match", "standardize"] = "match",
    match_on: Literal["all", "train"] = "all",
    write: str | os.PathLike[str] | None = None,
    reset: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Dataset:
    """Store the transform that brings a dataset's pixels in line with a reference.

    Args:
        dataset: A filtered dataset with images.
        reference: Statistics to aim for: the output of `stats --json`, a folder of images or a dataset.
        mode: Map pixels so that they take the reference's statistics, or compute (x - mean) / std.
        match_on: The kept images that `match` is solved on.
        write: Also write the normalised images to this folder.
        reset: Give each setting that is not given its default, not its stored value.
        jobs: Parallel workers.  [default: one per core]
        scheduler: Address of a Dask scheduler that runs the shard work.

    Returns:
        The dataset.

    Example:
        >>> dataset = polyprep.build("out/raw", "data/darker")
        >>> dataset = polyprep.normalize(dataset, reference={"mean": [0.6, 0.6, 0.6], "std": [0.3, 0.3, 0.3]})
    """

def run(
    recipe: str | os.PathLike[str],
    *,
    images: str | os.PathLike[str] | None = None,
    no_images: bool = False,
    variant: Literal["nondisjoint", "disjoint"] | None = None,
    products: str | os.PathLike[str] | None = None,
    outfits: str | os.PathLike[str] | None = None,
    column: Mapping[Any, Any] = {},
    split_by: str | None = None,
    shares: float | Sequence[float] = (0.7, 0.1, 0.2),
    split_seed: int = 0,
    keep: Literal["fashion", "fashion+beauty", "all"] = "fashion",
    min_items: int = 2,
    max_items: int | None = None,
    disjoint: bool = False,
    missing_images: Literal["drop-item", "drop-outfit", "keep"] = "drop-item",
    max_missing: float = 0.2,
    taxonomy: str | os.PathLike[str] | Mapping[Any, Any] | None = None,
    display_type: Literal["person", "mannequin", "flat"] | Sequence[Literal["person", "mannequin", "flat"]] = (),
    strategy: Literal["k", "k*", "k**", "k-star", "k-star-star"] = "k*",
    k: int = 7,
    seed: int = 0,
    per_outfit: int = 1,
    same: Literal["category", "type", "any"] = "category",
    within: str | None = None,
    name: str | None = None,
    reference: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    mode: Literal["match", "standardize"] = "match",
    match_on: Literal["all", "train"] = "all",
    write: str | os.PathLike[str] | None = None,
    reset: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    export: bool = True,
    raw: str | os.PathLike[str] | None = None,
    dataset: str | os.PathLike[str] | None = None,
    more_negatives: Sequence[Mapping[str, Any]] = (),
) -> Dataset:
    """Build the dataset that a recipe describes. Each keyword overrides the recipe's key of that name.

    Args:
        recipe: A YAML file with `raw`, `dataset` and any of the other keywords.
        images: Folder, archive or Parquet file of the images.  [default: those in RAW]
        no_images: Convert the labels alone.
        variant: Version of Polyvore Outfits.  [default: nondisjoint, or the only one present]
        products: A catalogue's table of products.  [default: RAW/products.*]
        outfits: A catalogue's table of outfits.  [default: RAW/outfits.*]
        column: A catalogue's column for a role, such as product_id=sku (repeatable).
        split_by: What stays in one split: outfit (each look), product, or a column's values; split gives the
            source's own.  [default: the source's own splits, or else outfit]
        shares: Shares of train, valid and test.  [default: 0.7,0.1,0.2]
        split_seed: Random seed of the split.
        keep: Category groups to keep.
        min_items: Reject smaller outfits.
        max_items: Cut larger outfits to their first items.  [default: 8 for Maryland, else no limit]
        disjoint: Remove from train every product or image that valid or test holds.
        missing_images: What to do with an item that has no usable image.
        max_missing: Stop if a larger share of items has no usable image.
        taxonomy: Table (category or category_id, group, semantic_category) whose rows replace the usual ones.
        display_type: Keep only items of this display type (repeatable); needs `display classify --store` first.
        strategy: k: replace min(k, n) items; k* or k-star: min(k, n - 2); k** or k-star-star: the last ones.
        k: Most items to replace.
        seed: Random seed.
        per_outfit: Negatives for each outfit.
        same: What a replacement shares with the item: its category, its semantic type, or nothing.
        within: A product column, such as a season, whose value a replacement must share too.
        name: Name of the set.  [default: such as k7-star]
        reference: Statistics to aim for: the output of `stats --json`, a folder of images or a dataset.
        mode: Map pixels so that they take the reference's statistics, or compute (x - mean) / std.
        match_on: The kept images that `match` is solved on.
        write: Also write the normalised images to this folder.
        reset: Give each key that is left out its default, not its stored value.
        jobs: Parallel workers.  [default: one per core]
        scheduler: Address of a Dask scheduler that runs the shard work.
        export: Write DATASET/outfit_transformer.
        raw: The dump or catalogue, as a folder, tar or zip.
        dataset: The folder to make.
        more_negatives: The settings of further negative sets.

    Returns:
        The dataset.

    Example:
        >>> dataset = polyprep.run("pipelines/default.yaml", raw="out/raw", dataset="data/from-recipe")
    """

@overload
def score(
    run: str | os.PathLike[str],
    items: Sequence[Item | tuple[str | os.PathLike[str] | None, str | None] | str | os.PathLike[str]] = (),
    *,
    style: str | Sequence[str] = (),
    keywords: str | Sequence[str] = (),
    method: Literal["calibrated", "paper", "multi"] = "calibrated",
    device: str = "auto",
    dataset: str | os.PathLike[str] | None = None,
    outfit: str | os.PathLike[str] | None = None,
    product: str | Sequence[str] = (),
    item_id: int | Sequence[int] = (),
    batch: None = None,
    out: str | os.PathLike[str] | None = None,
) -> OutfitScore:
    """Score one outfit, overall and by style, or every outfit of a `batch` file.

    Args:
        run: A finished run.
        items: Each an `Item`, an (image, text) pair or a photo's path. Those of `outfit`, `item_id` and
            `product` join them.
        style: Any style keyword (repeatable).
        keywords: Your own keywords in place of the built-in 20 (comma-separated or repeated).
        method: How a style's fit is scaled.
        device: auto, cpu, cuda, cuda:N or mps; auto takes CUDA if present.
        dataset: Dataset to read.  [default: the one that the run was trained on]
        outfit: Table with a `product_id`, or an `image`, a `text` or both, for each item.
        product: Product id in the dataset (repeatable).
        item_id: Item id in the dataset (repeatable).
        batch: Table of many outfits: `outfit_id`, and `product_id` or an `image`, a `text` or both.
        out: CSV or Parquet file for the results of a batch.

    Returns:
        The score, the verdict, the styles, and the item that fits least. For a batch, a data frame with a row for
        each outfit.

    Example:
        >>> result = polyprep.score("out/run", [(None, "lace blouse"), (None, "maxi skirt")], style="boho")
        >>> overall, as_boho = result.score, result.styles["boho"]
    """

@overload
def score(
    run: str | os.PathLike[str],
    items: Sequence[Item | tuple[str | os.PathLike[str] | None, str | None] | str | os.PathLike[str]] = (),
    *,
    style: str | Sequence[str] = (),
    keywords: str | Sequence[str] = (),
    method: Literal["calibrated", "paper", "multi"] = "calibrated",
    device: str = "auto",
    dataset: str | os.PathLike[str] | None = None,
    outfit: str | os.PathLike[str] | None = None,
    product: str | Sequence[str] = (),
    item_id: int | Sequence[int] = (),
    batch: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
) -> pandas.DataFrame:
    """Score one outfit, overall and by style, or every outfit of a `batch` file.

    Args:
        run: A finished run.
        items: Each an `Item`, an (image, text) pair or a photo's path. Those of `outfit`, `item_id` and
            `product` join them.
        style: Any style keyword (repeatable).
        keywords: Your own keywords in place of the built-in 20 (comma-separated or repeated).
        method: How a style's fit is scaled.
        device: auto, cpu, cuda, cuda:N or mps; auto takes CUDA if present.
        dataset: Dataset to read.  [default: the one that the run was trained on]
        outfit: Table with a `product_id`, or an `image`, a `text` or both, for each item.
        product: Product id in the dataset (repeatable).
        item_id: Item id in the dataset (repeatable).
        batch: Table of many outfits: `outfit_id`, and `product_id` or an `image`, a `text` or both.
        out: CSV or Parquet file for the results of a batch.

    Returns:
        The score, the verdict, the styles, and the item that fits least. For a batch, a data frame with a row for
        each outfit.

    Example:
        >>> result = polyprep.score("out/run", [(None, "lace blouse"), (None, "maxi skirt")], style="boho")
        >>> overall, as_boho = result.score, result.styles["boho"]
    """

def split(
    dataset: str | os.PathLike[str],
    *,
    shares: float | Sequence[float] = (0.7, 0.1, 0.2),
    seed: int = 0,
    by: str = "outfit",
    reset: bool = False,
) -> Dataset:
    """Divide the outfits into train, valid and test anew. What was built on the old splits is redone or removed.

    Args:
        dataset: A converted dataset.
        shares: Shares of train, valid and test.  [default: 0.7,0.1,0.2]
        seed: Random seed.
        by: What stays in one split: outfit (each look), product, or a column's values; split gives the source's
            own.
        reset: Give each setting that is not given its default, not its stored value.

    Returns:
        The dataset.

    Example:
        >>> dataset = polyprep.split(polyprep.build("out/raw", "data/resplit"), by="product", shares=[0.6, 0.2, 0.2])
    """

def stats(
    path: str | os.PathLike[str],
    *,
    jobs: int | None = None,
    split: Literal["train", "valid", "test", "all"] | None = None,
) -> ChannelStats:
    """Measure the exact RGB statistics of some images.

    Args:
        path: A dataset, or a folder or archive of images.
        jobs: Parallel workers.  [default: one per core]
        split: Split of a dataset.  [default: train, or all if there is none]

    Returns:
        The mean and standard deviation of each channel, and the counts of images and pixels.

    Example:
        >>> red, green, blue = polyprep.stats("out/dataset", split="all").mean
    """

def style(
    run: str | os.PathLike[str],
    *,
    style: str | Sequence[str] = (),
    keywords: str | Sequence[str] = (),
    method: Literal["calibrated", "paper", "multi"] = "calibrated",
    device: str = "auto",
    dataset: str | os.PathLike[str] | None = None,
    split: Literal["train", "valid", "test", "all"] = "test",
    names_only: bool = False,
    out: str | os.PathLike[str] | None = None,
) -> pandas.DataFrame:
    """Score every kept outfit of a split by style.

    Args:
        run: A finished run.
        style: Any style keyword (repeatable).
        keywords: Your own keywords in place of the built-in 20 (comma-separated or repeated).
        method: How a style's fit is scaled.
        device: auto, cpu, cuda, cuda:N or mps; auto takes CUDA if present.
        dataset: Dataset to read.  [default: the one that the run was trained on]
        split: Split to score.
        names_only: Hide each outfit's title and description.
        out: CSV or Parquet file for the scores.

    Returns:
        A row for each outfit, with `outfit_id`, `score` and a column for each keyword.

    Example:
        >>> most_boho = polyprep.style("out/run", split="test").nlargest(3, "boho")
    """

def sweep(
    dataset: str | os.PathLike[str],
    out: str | os.PathLike[str],
    recipe: str | os.PathLike[str],
    device: str = "auto",
    *,
    title: str = "Sweep",
    seeds: int | Sequence[int] = (0, 1, 2),
    settings: Mapping[Any, Any] = {},
    paper_settings: Mapping[Any, Any] = {},
    negative_sets: Sequence[Mapping[str, Any]] = (),
    variants: Mapping[Any, Any] | None = None,
    image_encoder: str = "timm/resnet18.tv_in1k",
    more_image_encoders: str | Sequence[str] = (),
    text_encoder: str = "sentence-transformers/all-MiniLM-L6-v2",
    precision: Literal["auto", "float32", "bfloat16", "int8"] = "auto",
    width: int = 128,
    layers: int = 2,
    heads: int = 4,
    feed_forward: int = 512,
    dropout: float = 0.3,
    feature_dropout: float = 0.2,
    pair_rank: int = 256,
    style_networks: int = 8,
    composition: bool = True,
    preset: Literal["default", "paper"] = "default",
    seed: int = 0,
    fine_tune: bool = False,
    colours: bool = True,
    attributes: str | Sequence[str] = ("auto",),
    negatives: str = "k7-star",
    resample: bool = True,
    modality_dropout: float = 0.1,
    a: float = 1,
    b: float = 10,
    max_weight: float | None = None,
    negative_weight: Literal["source", "one"] = "source",
    alpha: float = 0.5,
    gamma: float = 2,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float = 0.0003,
    pair_learning_rate: float = 0.002,
    style_learning_rate: float = 0.01,
    encoder_learning_rate: float = 2e-05,
    weight_decay: float = 0.05,
    schedule: Literal["linear", "one-cycle"] = "linear",
    clip: float | None = None,
    select: Literal["auc", "f1", "last"] = "auc",
    patience: int | None = 5,
    extra_validation_negatives: int = 7,
    calibrate: bool = True,
) -> SweepResults:
    """Train each variant of a recipe over several seeds, and compare them. It resumes where it stopped.

    A keyword overrides the recipe's key of that name, or fixes a training setting that no variant sets.

    Args:
        dataset: A dataset with a train and a test split.
        out: The folder for the runs, the results and the report.
        recipe: A YAML file with `variants`.
        device: auto, cpu, cuda, cuda:N or mps.
        title: Title of the report.
        seeds: Seeds to train each variant with.
        settings: Training settings that all variants share.
        paper_settings: Further ones, under the paper preset.
        negative_sets: Sets to draw if the dataset lacks them.
        variants: Each variant's name and its training settings.
        image_encoder: Hub name or folder of a ResNet-18, CLIP, SigLIP or DINOv2 model, or none.
        more_image_encoders: Further image models, whose features are used as well (repeatable).
        text_encoder: Hub name or folder of a Sentence-BERT, CLIP or SigLIP model, or none.
        precision: Of the encoders. auto is bfloat16 where that is faster; int8 is for ResNet-18 on a CPU.
        width: Width of a token, for each modality.
        layers: Transformer layers.
        heads: Attention heads.
        feed_forward: Width of a layer's feed-forward part.
        dropout: Dropout rate in the transformer.
        feature_dropout: Dropout rate in all that learns beside it.
        pair_rank: Size of the pair terms' vectors; 0 leaves those terms out.
        style_networks: Small networks that each place an item by its style.
        composition: Have the transformer judge whether the items make an outfit at all.
        preset: `paper` changes the defaults to the paper's protocol.
        seed: Random seed.
        fine_tune: Train ResNet-18 too.
        colours: Add the histograms of a garment's colours to its image features.
        attributes: A catalogue's product columns to learn from, or auto, or none.
        negatives: Name of the negative set.
        resample: Draw that set's strategy afresh each epoch.
        modality_dropout: Chance of hiding an item's image or text, and again a whole outfit's.
        a: An outfit weighs 1 + a ln(1 + likes / b); 0 is the unweighted baseline.
        b: The scale of likes in that weight.
        max_weight: Clip the weight.
        negative_weight: A negative weighs what its source outfit does, or 1.
        alpha: The focal loss's weight of positives.
        gamma: The focal loss's exponent.
        epochs: Most epochs to train; by default from 4 to 20, and more for a small dataset.
        batch_size: Outfits a step, each with its negatives; by default 128, or fewer for a small dataset.
        learning_rate: AdamW's peak rate for the transformer.
        pair_learning_rate: Peak rate for the pair terms' vectors.
        style_learning_rate: Peak rate for the style networks.
        encoder_learning_rate: Peak rate for a fine-tuned ResNet.
        weight_decay: AdamW's weight decay.
        schedule: How the learning rate changes.
        clip: Largest norm of the gradient.
        select: The validation metric that picks the epoch, or `last`.
        patience: Stop after this many epochs without a better one.
        extra_validation_negatives: Further negatives for each validation outfit, which steady the AUC.
        calibrate: Fit the calibration and the threshold on validation.

    Returns:
        Every run's figures, and each variant's difference in test AUC from the first.

    Example:
        >>> results = polyprep.sweep("out/dataset", "sweeps/likes", "train/table3.yaml", seeds=[0], epochs=1)
    """

def train(
    dataset: str | os.PathLike[str],
    run: str | os.PathLike[str],
    recipe: str | os.PathLike[str] | None = None,
    *,
    image_encoder: str = "timm/resnet18.tv_in1k",
    more_image_encoders: str | Sequence[str] = (),
    text_encoder: str = "sentence-transformers/all-MiniLM-L6-v2",
    precision: Literal["auto", "float32", "bfloat16", "int8"] = "auto",
    width: int = 128,
    layers: int = 2,
    heads: int = 4,
    feed_forward: int = 512,
    dropout: float = 0.3,
    feature_dropout: float = 0.2,
    pair_rank: int = 256,
    style_networks: int = 8,
    composition: bool = True,
    preset: Literal["default", "paper"] = "default",
    seed: int = 0,
    fine_tune: bool = False,
    colours: bool = True,
    attributes: str | Sequence[str] = ("auto",),
    negatives: str = "k7-star",
    resample: bool = True,
    modality_dropout: float = 0.1,
    a: float = 1,
    b: float = 10,
    max_weight: float | None = None,
    negative_weight: Literal["source", "one"] = "source",
    alpha: float = 0.5,
    gamma: float = 2,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float = 0.0003,
    pair_learning_rate: float = 0.002,
    style_learning_rate: float = 0.01,
    encoder_learning_rate: float = 2e-05,
    weight_decay: float = 0.05,
    schedule: Literal["linear", "one-cycle"] = "linear",
    clip: float | None = None,
    select: Literal["auc", "f1", "last"] = "auc",
    patience: int | None = 5,
    extra_validation_negatives: int = 7,
    calibrate: bool = True,
    device: str = "auto",
    jobs: int | None = None,
    overwrite: bool = False,
    tensorboard: bool = False,
    feature_memory: float = 8,
) -> TrainSummary:
    """Train the likes-weighted OutfitTransformer. It embeds first if need be, and resumes if it was cut short.

    Args:
        dataset: A dataset with a train split and a negative set.
        run: The folder to make.
        recipe: A YAML file of settings, which the keywords override.
        image_encoder: Hub name or folder of a ResNet-18, CLIP, SigLIP or DINOv2 model, or none.
        more_image_encoders: Further image models, whose features are used as well (repeatable).
        text_encoder: Hub name or folder of a Sentence-BERT, CLIP or SigLIP model, or none.
        precision: Of the encoders. auto is bfloat16 where that is faster; int8 is for ResNet-18 on a CPU.
        width: Width of a token, for each modality.
        layers: Transformer layers.
        heads: Attention heads.
        feed_forward: Width of a layer's feed-forward part.
        dropout: Dropout rate in the transformer.
        feature_dropout: Dropout rate in all that learns beside it.
        pair_rank: Size of the pair terms' vectors; 0 leaves those terms out.
        style_networks: Small networks that each place an item by its style.
        composition: Have the transformer judge whether the items make an outfit at all.
        preset: `paper` changes the defaults to the paper's protocol.
        seed: Random seed.
        fine_tune: Train ResNet-18 too.
        colours: Add the histograms of a garment's colours to its image features.
        attributes: A catalogue's product columns to learn from, or auto, or none.
        negatives: Name of the negative set.
        resample: Draw that set's strategy afresh each epoch.
        modality_dropout: Chance of hiding an item's image or text, and again a whole outfit's.
        a: An outfit weighs 1 + a ln(1 + likes / b); 0 is the unweighted baseline.
        b: The scale of likes in that weight.
        max_weight: Clip the weight.
        negative_weight: A negative weighs what its source outfit does, or 1.
        alpha: The focal loss's weight of positives.
        gamma: The focal loss's exponent.
        epochs: Most epochs to train; by default from 4 to 20, and more for a small dataset.
        batch_size: Outfits a step, each with its negatives; by default 128, or fewer for a small dataset.
        learning_rate: AdamW's peak rate for the transformer.
        pair_learning_rate: Peak rate for the pair terms' vectors.
        style_learning_rate: Peak rate for the style networks.
        encoder_learning_rate: Peak rate for a fine-tuned ResNet.
        weight_decay: AdamW's weight decay.
        schedule: How the learning rate changes.
        clip: Largest norm of the gradient.
        select: The validation metric that picks the epoch, or `last`.
        patience: Stop after this many epochs without a better one.
        extra_validation_negatives: Further negatives for each validation outfit, which steady the AUC.
        calibrate: Fit the calibration and the threshold on validation.
        device: auto, cpu, cuda, cuda:N or mps; auto takes CUDA if present.
        jobs: Parallel workers.  [default: one per core]
        overwrite: Replace a finished run that has other settings or data.
        tensorboard: Log each epoch to RUN/tensorboard.
        feature_memory: GB of features to hold in memory; more are memory-mapped.

    Returns:
        The best epoch, with its validation AUC and threshold.

    Example:
        >>> summary = polyprep.train("out/dataset", "runs/unweighted", a=0, epochs=2)
    """

def verify(path: str | os.PathLike[str], *, manifest: str | os.PathLike[str] | None = None) -> Verdict:
    """Check a folder that polyprep made or, given a `manifest`, a raw download.

    Args:
        path: The folder or download.
        manifest: Check a raw download against this list of known dumps.

    Returns:
        The count of files checked, and a line for each fault.

    Example:
        >>> assert not polyprep.verify("out/dataset").faults
    """
