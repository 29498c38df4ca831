"""Verdicts that a person would accept, for one outfit or a file of them."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import polyprep
from polyprep import Item
from tests.support import cli, cli_error, cli_json, write_table

PLAIN_NAMES = (
    "coat jacket blazer cardigan sweater shirt blouse t-shirt top dress skirt jeans trousers shorts boots sneakers "
    "sandals heels flats bag scarf gloves hat belt necklace earrings watch sunglasses"
)


@pytest.fixture(scope="module")
def scorer(run):
    return polyprep.Scorer(run)


@pytest.fixture(scope="module")
def longer_run(run, tmp_path_factory):
    """So few outfits take many epochs to make enough steps."""
    folder = tmp_path_factory.mktemp("longer") / "run"
    polyprep.train(run.parent / "dataset", folder, epochs=30, select="last", patience=None, width=32, pair_rank=16)
    return folder


@pytest.fixture(scope="module")
def text_scorer(text_run):
    return polyprep.Scorer(text_run)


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


@pytest.mark.parametrize("medium", ["name", "photo"])
def test_copies_and_sets_of_one_category_fail_and_are_told_why(run, longer_run, raw, medium):
    def as_item(row):
        return Item(text=row.name) if medium == "name" else Item(raw / f"images/{row.set_id}/{row.place}.jpg")

    assert_sound_verdicts(polyprep.Scorer(longer_run), kept_items(run, "test"), as_item)


def test_the_same_holds_for_real_names(text_run, text_scorer):
    items = kept_items(text_run, "test").query("name != ''")
    items = items[items.groupby("set_id")["name"].transform("size") > 1]
    assert_sound_verdicts(text_scorer, items, lambda row: Item(text=row.name))
    outfits = [["asdf"] * 3, ["black pumps", "red suede pumps", "nude patent pumps"], ["blouse", "skirt", "pumps"]]
    nonsense, pumps, outfit = text_scorer.score([[(None, name) for name in names] for names in outfits])
    assert max(nonsense.score, pumps.score) < 0.1 < outfit.score
    assert pumps.problem == "all 3 items look like one kind: shoes"


def test_only_a_repeat_or_a_majority_of_one_type_fails_a_set(text_scorer):
    twins = ["loewe leather loafers", "loewe leather tote", "loewe leather belt", "loewe leather skirt"]
    repeated = ["lace blouse", "maxi skirt", "suede boots", "straw hat", "Suede Boots"]
    alike, twice = text_scorer.score([[(None, name) for name in names] for names in (twins, repeated)])
    assert (alike.problem, alike.compatible) == (None, True)
    assert (twice.problem, twice.compatible) == ("items 3 and 5 are the same", False)


def test_no_keyword_takes_the_plain_names(text_scorer):
    rng = np.random.default_rng(0)
    outfits = [[(None, name) for name in rng.choice(PLAIN_NAMES.split(), 3, replace=False)] for _ in range(500)]
    firsts = Counter(next(iter(result.best_styles)) for result in text_scorer.score(outfits))
    assert max(firsts.values()) <= 0.15 * len(outfits), firsts


def test_what_a_run_cannot_read_changes_nothing(text_run, text_scorer, raw):
    names, photos = [(None, "lace blouse"), (None, "maxi skirt"), (None, "suede boots")], sorted(raw.glob("images/*/*"))
    plain, with_photos = text_scorer.score([names, [*photos[:2], *names]])
    assert (with_photos.score, with_photos.least_fitting) == (
        pytest.approx(plain.score, abs=1e-6),
        plain.least_fitting + 2,
    )
    assert "ignores them" in cli("score", text_run, "--item", photos[0], "blouse", "--item", "-", "skirt").stderr
    assert "nowhere.jpg: no such file" in cli_error(
        "score", text_run, "--item", "nowhere.jpg", "blouse", "--item", "-", "skirt"
    )


def test_a_batch_gives_each_outfits_own_score(run, scorer, raw, tmp_path):
    products = polyprep.Dataset(run.parent / "dataset").table("products")["product_id"].to_pylist()
    photo = raw / "images/200000000/1.jpg"
    outfits = {
        "007": [Item(product=key) for key in products[:3]],
        "7": [Item(photo, "dress"), Item(text="boots"), Item(product=products[4])],
        "twice": [Item(photo), Item(photo)],
    }
    rows = [
        {"Outfit ID": key, "product_id": items[place].product, "image": items[place].image, "text": items[place].text}
        for place in range(3)
        for key, items in outfits.items()
        if place < len(items)
    ]
    batch, out = write_table(tmp_path / "batch.csv", rows), tmp_path / "scores.parquet"
    assert "Encoding" not in cli("score", run, "--batch", batch, "--out", out, "--style", "boho").stderr
    table, expected = pd.read_parquet(out), scorer.score(list(outfits.values()), style="boho")
    assert (list(table), table["outfit_id"].tolist()) == (
        ["outfit_id", "score", "compatible", "boho", "problem"],
        list(outfits),
    )
    assert table["score"].tolist() == pytest.approx([result.score for result in expected], abs=1e-5)
    assert table["boho"][:2].tolist() == pytest.approx([result.styles["boho"] for result in expected[:2]], abs=1e-5)
    assert cli_json("score", run, "--batch", batch)[2]["problem"] == "items 1 and 2 are the same"
    assert "outfit '007' of" in cli_error("score", run, "--batch", write_table(batch, rows[:3]), status=2)
