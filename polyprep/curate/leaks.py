"""The audit: what the splits share, and whether anything but compatibility predicts a label."""

from itertools import combinations
from typing import Any, TypedDict

import numpy as np
import pyarrow.compute as pc
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict

from polyprep.curate.item_codes import ItemCodes
from polyprep.curate.negative_sets import Examples
from polyprep.dataset.ragged import RaggedArray, integer_codes
from polyprep.dataset.reading import Dataset

FOLDS = 5
MIN_PER_LABEL = 10


class Audit(TypedDict):
    """What `audit` returns: a row for each pair of splits, each set of examples, and each benchmark left out."""

    overlap: list[dict[str, Any]]
    shortcuts: list[dict[str, Any]]
    unresolved_benchmarks: list[dict[str, Any]]


def _overlap(dataset: Dataset) -> list[dict[str, Any]]:
    items = dataset.table("items", ["product", "image_sha256"])
    anonymous = np.asarray(pc.starts_with(items["product"], "item:"))
    identities = {
        "products": np.where(anonymous, -1, integer_codes(items["product"])),
        "images": integer_codes(items["image_sha256"]),
    }
    kept = {split: dataset.kept(split).rows for split in dataset.splits}
    pairs = []
    for first, second in combinations(kept, 2):
        pair: dict[str, Any] = {"splits": [first, second]}
        for kind, identity in identities.items():
            earlier, later = (values[values >= 0] for values in (identity[kept[first]], identity[kept[second]]))
            known = len(earlier) > 0 and len(later) > 0
            pair[kind] = len(np.intersect1d(earlier, later)) if known else None
            pair[f"{kind}_share"] = float(np.isin(later, earlier).mean()) if known else None
        pairs.append(pair)
    return pairs


def _shortcuts(item_codes: ItemCodes, pool: np.ndarray, examples: Examples) -> dict[str, float | None]:
    """The cross-validated AUC of a logistic model that sees one cue. A positive and its negatives share a fold."""
    outfits, labels = examples.outfits, examples.labels
    if np.bincount(labels, minlength=2).min() < MIN_PER_LABEL:
        return dict.fromkeys(["size", "categories", "frequency"])
    uses = np.bincount(item_codes.product[pool], minlength=item_codes.product.max() + 1)
    log_uses = np.log1p(uses[item_codes.product[outfits.rows]])
    frequency = np.bincount(outfits.group_index, log_uses) / outfits.sizes
    cues = {
        "size": sparse.csr_matrix((np.ones(len(labels)), (np.arange(len(labels)), outfits.sizes))),
        "categories": sparse.csr_matrix(
            (np.ones(len(outfits.rows)), (outfits.group_index, item_codes.category[outfits.rows]))
        ),
        "frequency": frequency.round(9)[:, None],
    }
    model, folds = LogisticRegression(max_iter=500), GroupKFold(FOLDS, shuffle=True, random_state=0)
    scores = {
        name: cross_val_predict(model, cue, labels, groups=examples.sources, cv=folds, method="decision_function")
        for name, cue in cues.items()
    }
    return {name: float(roc_auc_score(labels, score)) for name, score in scores.items()}


def find_leaks(dataset: Dataset) -> Audit:
    item_codes, shortcuts, unresolved = ItemCodes.of(dataset), [], []

    def check(name: str, split: str, pool: np.ndarray, examples: Examples) -> None:
        cues = _shortcuts(item_codes, pool, examples)
        shortcuts.append({"examples": name, "split": split, "rows": len(examples.labels)} | cues)

    for name in dataset.negative_sets:
        for split in dataset.splits:
            check(name, split, dataset.kept(split).rows, Examples.load(dataset, name, split))
    for split in dataset.source.benchmarks.get("compatibility", {}):
        table, share = dataset.benchmark("compatibility", split)
        if table is None:
            unresolved.append({"split": split, "resolved": share})
            continue
        each = np.arange(len(table))
        examples = Examples(RaggedArray.from_arrow(table["item_rows"]), np.asarray(table["label"]), each, each)
        check("original benchmark", split, np.asarray(dataset.table("items", ["row"], split)[0]), examples)
    return {"overlap": _overlap(dataset), "shortcuts": shortcuts, "unresolved_benchmarks": unresolved}
