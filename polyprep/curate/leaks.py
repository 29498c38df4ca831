"""The audit: what the splits share, and whether anything but compatibility predicts a label."""

from itertools import combinations
from typing import Any

import numpy as np
import pyarrow.compute as pc
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict

from polyprep.curate.negative_sets import Examples
from polyprep.curate.pools import Catalogue
from polyprep.store.dataset import Dataset
from polyprep.store.groups import Groups, codes

FOLDS = 5
MIN_PER_LABEL = 10


def _overlap(dataset: Dataset) -> list[dict[str, Any]]:
    items = dataset.table("items", ["product", "image_sha256"])
    anonymous = np.asarray(pc.starts_with(items["product"], "item:"))
    identities = {"products": np.where(anonymous, -1, codes(items["product"])), "images": codes(items["image_sha256"])}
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


def _shortcuts(catalogue: Catalogue, pool: np.ndarray, examples: Examples) -> dict[str, float | None]:
    """The cross-validated AUC of a logistic model that sees one cue. A positive and its negatives share a fold."""
    outfits, labels, sources, _ = examples
    if np.bincount(labels, minlength=2).min() < MIN_PER_LABEL:
        return dict.fromkeys(["size", "categories", "frequency"])
    uses = np.bincount(catalogue.product[pool], minlength=catalogue.product.max() + 1)
    frequency = np.bincount(outfits.owners, np.log1p(uses[catalogue.product[outfits.rows]])) / outfits.sizes
    cues = {
        "size": sparse.csr_matrix((np.ones(len(labels)), (np.arange(len(labels)), outfits.sizes))),
        "categories": sparse.csr_matrix(
            (np.ones(len(outfits.rows)), (outfits.owners, catalogue.category[outfits.rows]))
        ),
        "frequency": frequency.round(9)[:, None],
    }
    model, folds = LogisticRegression(max_iter=500), GroupKFold(FOLDS, shuffle=True, random_state=0)
    scores = {
        name: cross_val_predict(model, cue, labels, groups=sources, cv=folds, method="decision_function")
        for name, cue in cues.items()
    }
    return {name: float(roc_auc_score(labels, score)) for name, score in scores.items()}


def find_leaks(dataset: Dataset) -> dict[str, Any]:
    catalogue, shortcuts, unresolved = Catalogue.of(dataset), [], []

    def check(name: str, split: str, pool: np.ndarray, examples: Examples) -> None:
        cues = _shortcuts(catalogue, pool, examples)
        shortcuts.append({"examples": name, "split": split, "rows": len(examples.labels)} | cues)

    for name in dataset.negative_sets:
        for split in dataset.splits:
            check(name, split, dataset.kept(split).rows, Examples.load(dataset, name, split))
    for split in dataset.source["benchmarks"].get("compatibility", {}):
        table, share = dataset.benchmark("compatibility", split)
        if table is None:
            unresolved.append({"split": split, "resolved": share})
            continue
        each = np.arange(len(table))
        examples = Examples(Groups.from_arrow(table["item_rows"]), np.asarray(table["label"]), each, each)
        check("original benchmark", split, np.asarray(dataset.table("items", ["row"], split)[0]), examples)
    return {"overlap": _overlap(dataset), "shortcuts": shortcuts, "unresolved_benchmarks": unresolved}
