"""The audit: what the splits share, and whether anything but compatibility predicts a label."""

from itertools import combinations
from typing import Any, TypedDict

import numpy as np
import pyarrow.compute as pc
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict

from polyprep.curate.audit_advice import CUES, advice_on
from polyprep.curate.cues import Cues
from polyprep.curate.looks import Looks
from polyprep.curate.negative_sets import Examples
from polyprep.dataset.ragged import RaggedArray, distinct
from polyprep.dataset.reading import Dataset

FOLDS = 5
MIN_PER_LABEL = 10


class Audit(TypedDict):
    """What `audit` returns: a row for each pair of splits, each set of examples, and each benchmark left out."""

    overlap: list[dict[str, Any]]
    shortcuts: list[dict[str, Any]]
    unresolved_benchmarks: list[dict[str, Any]]
    advice: list[str]  # on each finding that is high enough to matter


def _overlap(dataset: Dataset) -> list[dict[str, Any]]:
    items = dataset.table("items", ["product", "product_row", "photo"])
    product_rows = np.asarray(items["product_row"])
    is_anonymous = np.asarray(pc.starts_with(items["product"], "item:")) & (not dataset.source.is_catalogue)
    identities = {
        "products": np.where(is_anonymous, -1, product_rows),
        "images": np.asarray(items["photo"].fill_null(-1)),
    }
    kept = {split: dataset.kept(split) for split in dataset.splits}
    every_outfit = RaggedArray.join(*kept.values())
    looks = Looks(every_outfit.mapped(product_rows))
    split_of_outfit = np.repeat(list(kept), list(map(len, kept.values())))
    pairs = []
    for first, second in combinations(kept, 2):
        pair: dict[str, Any] = {"splits": [first, second]}
        for kind, identity in identities.items():
            earlier, later = (
                values[values >= 0] for values in (identity[kept[first].rows], identity[kept[second].rows])
            )
            known = len(earlier) > 0 and len(later) > 0
            is_shared = np.isin(later, earlier, kind="table")
            pair[kind] = len(distinct(later[is_shared])) if known else None
            pair[f"{kind}_share"] = float(is_shared.mean()) if known else None
        pair |= dict.fromkeys(["looks", "looks_share"])
        if pair["products"] is not None:
            is_repeat = looks.repeats(*(np.flatnonzero(split_of_outfit == split) for split in (first, second)))
            pair |= {"looks": int(is_repeat.sum()), "looks_share": float(is_repeat.mean())}
        pairs.append(pair)
    return pairs


def _shortcuts(cues: Cues, pool: np.ndarray, examples: Examples) -> dict[str, float | None]:
    """The cross-validated AUC of a logistic model that sees one cue. A positive and its negatives share a fold."""
    aucs: dict[str, float | None] = dict.fromkeys(CUES)
    if np.bincount(examples.labels, minlength=2).min() < MIN_PER_LABEL:
        return aucs
    model = LogisticRegression(max_iter=500)
    folds = GroupKFold(FOLDS, shuffle=True, random_state=0)
    divisions = list(folds.split(examples.labels, groups=examples.sources))
    for name, cue in cues.of(examples.outfits, pool).items():
        if cue is not None:
            scores = cross_val_predict(model, cue, examples.labels, cv=divisions, method="decision_function")
            aucs[name] = float(roc_auc_score(examples.labels, scores))
    return aucs


def find_leaks(dataset: Dataset) -> Audit:
    cues = Cues(dataset)
    shortcuts = []
    unresolved = []

    def check(name: str, split: str, pool: np.ndarray, examples: Examples) -> None:
        aucs = _shortcuts(cues, pool, examples)
        shortcuts.append({"examples": name, "split": split, "rows": len(examples.labels)} | aucs)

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
    overlap = _overlap(dataset)
    return Audit(
        overlap=overlap, shortcuts=shortcuts, unresolved_benchmarks=unresolved, advice=advice_on(overlap, shortcuts)
    )
