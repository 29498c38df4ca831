"""Spoiling real outfits, to see that a run gives sound verdicts on them."""

import numpy as np
from sklearn.metrics import roc_auc_score

import polyprep


def kept_items(run, split):
    return (
        polyprep.Dataset(run.parent / "dataset")
        .table("kept_items", split=split)
        .to_pandas()
        .rename(columns={"index": "place"})
    )


def assert_sound_verdicts(scorer, items, as_item):
    rng, real, with_copy, of_one_category = np.random.default_rng(0), [], [], []
    for _, rows in items.groupby("set_id"):
        outfit, (kept, replaced) = list(map(as_item, rows.itertuples())), rng.permutation(len(rows))[:2]
        real.append(outfit)
        with_copy.append([outfit[kept] if place == replaced else item for place, item in enumerate(outfit)])
        pool = items[items["category_id"] == rows["category_id"].iloc[kept]].drop_duplicates("product")
        if len(pool) >= len(rows):
            of_one_category.append(list(map(as_item, pool.sample(len(rows), random_state=rng).itertuples())))
    real, with_copy, of_one_category = map(scorer.score, (real, with_copy, of_one_category))
    assert np.mean([copy.score < own.score for own, copy in zip(real, with_copy, strict=True)]) >= 0.9
    labels = [1] * len(real) + [0] * len(of_one_category)
    assert roc_auc_score(labels, [result.score for result in real + of_one_category]) >= 0.9
    assert np.mean(["are the same" in (result.problem or "") for result in with_copy]) >= 0.9
    assert np.mean(["look like one kind" in (result.problem or "") for result in of_one_category]) >= 0.7
    assert np.mean([result.problem is None for result in real]) >= 0.9
