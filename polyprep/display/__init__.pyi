# Written by `make stubs` from the settings classes. Do not edit.
import os
from pathlib import Path
from typing import Literal

import pandas

from polyprep.display.engagement_tables import Engagement as Engagement
from polyprep.display.fitting import CrossValidation as CrossValidation
from polyprep.display.hypergeometric import fisher_mean as fisher_mean
from polyprep.display.hypergeometric import fisher_pmf as fisher_pmf
from polyprep.display.preferences import ChoiceFit as ChoiceFit
from polyprep.display.ranking import Reranking as Reranking

def choice(
    log: str | os.PathLike[str],
    *,
    device: str = "auto",
    jobs: int | None = None,
    model: str | os.PathLike[str] | None = None,
) -> ChoiceFit:
    """Fit how strongly shoppers prefer each display type. The keywords matter only for a log with photos.

    Args:
        log: A search log.
        device: auto, cpu, cuda, cuda:N or mps; auto takes CUDA if present.
        jobs: Parallel workers.  [default: one per core]
        model: Classifier made by `display fit`.  [default: zero-shot]

    Returns:
        Each type's weight with its interval, and a test against equal weights.

    Example:
        >>> log = polyprep.display.simulate("searches.csv", searches=200)
        >>> weight_of_flat = polyprep.display.choice(log).weights["flat"]
    """

def classify(
    path: str | os.PathLike[str],
    *,
    device: str = "auto",
    jobs: int | None = None,
    model: str | os.PathLike[str] | None = None,
    encoder: str = "google/siglip-base-patch16-224",
    out: str | os.PathLike[str] | None = None,
    store: bool = False,
) -> pandas.DataFrame:
    """Tell person, mannequin and flat photos apart.

    Args:
        path: A folder, an archive, one photo or a dataset.
        device: auto, cpu, cuda, cuda:N or mps; auto takes CUDA if present.
        jobs: Parallel workers.  [default: one per core]
        model: Classifier made by `display fit`.  [default: zero-shot]
        encoder: CLIP or SigLIP model for zero-shot classification.
        out: CSV or Parquet file for the types and scores.
        store: Store each item's type in the dataset, for `filter --display-type`.

    Returns:
        A row for each photo, with `path`, `display_type` and a `score_<type>` for each type.

    Example:
        >>> types = polyprep.display.classify("out/raw/images/400000000")["display_type"]
    """

def engagement(
    log: str | os.PathLike[str],
    *,
    device: str = "auto",
    jobs: int | None = None,
    model: str | os.PathLike[str] | None = None,
    price_bands: int = 4,
    decimal: Literal[".", ","] | None = None,
) -> Engagement:
    """Measure clicks, watches and sales by display type.

    Args:
        log: A search log; or a dataset with stored types, whose item likes are then compared.
        device: auto, cpu, cuda, cuda:N or mps; auto takes CUDA if present.
        jobs: Parallel workers.  [default: one per core]
        model: Classifier made by `display fit`.  [default: zero-shot]
        price_bands: Price bands, of equal counts.
        decimal: Decimal mark of the prices, if it is ambiguous.

    Returns:
        Tables by title, with a value and its 95% interval for each group and type.

    Example:
        >>> log = polyprep.display.simulate("searches.csv", searches=200)
        >>> shares = polyprep.display.engagement(log).tables["Share of each type"]
    """

def fit(
    folder: str | os.PathLike[str],
    model: str | os.PathLike[str],
    *,
    device: str = "auto",
    jobs: int | None = None,
    encoder: str = "facebook/dinov2-small",
    folds: int = 5,
    sources: str | os.PathLike[str] | None = None,
    seed: int = 0,
) -> CrossValidation:
    """Fit a display-type classifier to your own photos.

    Args:
        folder: A folder or archive with a subfolder for each type, such as `person`.
        model: The file to save the classifier as.
        device: auto, cpu, cuda, cuda:N or mps; auto takes CUDA if present.
        jobs: Parallel workers.  [default: one per core]
        encoder: Image model, by Hub name or folder, or `sift` for the paper's features.
        folds: Folds of cross-validation.
        sources: Table (path, source): also hold out each source in turn.
        seed: Random seed.

    Returns:
        Its cross-validated accuracy and confusion matrix.

    Example:
        >>> accuracy = polyprep.display.fit("labelled", "display.safetensors", folds=3).accuracy
    """

def rerank(
    log: str | os.PathLike[str],
    *,
    device: str = "auto",
    jobs: int | None = None,
    model: str | os.PathLike[str] | None = None,
    method: Literal["pmfp", "pmfs", "pmfl", "ranksvm"] | None = None,
    rho: int | None = None,
    weights: Literal["fit", "market", "survey"] = "fit",
    protocol: Literal["page", "paper"] = "page",
    top: int = 10,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
) -> Reranking:
    """Fit rankers on 75% of a log's searches, score them on the rest, and re-rank all.

    Args:
        log: A search log with a `position` column.
        device: auto, cpu, cuda, cuda:N or mps; auto takes CUDA if present.
        jobs: Parallel workers.  [default: one per core]
        model: Classifier made by `display fit`.  [default: zero-shot]
        method: Ranker of the written list.  [default: the best on the fitting searches]
        rho: Types of highest weight to sum over.  [default: 1, 2 and 3]
        weights: Fit the weights, or take the paper's.
        protocol: Score whole pages, or three items of each type.
        top: Largest K of nDCG@K.
        seed: Random seed.
        out: CSV or Parquet file for the re-ranked list.

    Returns:
        Each ranker's nDCG, and the new position of each row.

    Example:
        >>> log = polyprep.display.simulate("searches.csv", searches=200)
        >>> ndcg_by_ranker = polyprep.display.rerank(log, out="reranked.csv").ndcg
    """

def simulate(
    log: str | os.PathLike[str],
    *,
    searches: int = 2000,
    page: int = 24,
    mannequin: float = 0.75,
    flat: float = 0.55,
    seed: int = 0,
) -> Path:
    """Write a simulated search log with known weights.

    Args:
        log: The CSV or Parquet file to write.
        searches: Searches to simulate.
        page: Items on a page.
        mannequin: True weight of mannequin photos; person has 1.
        flat: True weight of flat photos.
        seed: Random seed.

    Returns:
        Its path.

    Example:
        >>> log = polyprep.display.simulate("searches.parquet", searches=500, flat=0.3)
    """
