"""Verdicts that a person would accept, for one outfit or a file of them."""

import pandas as pd
import pytest

import polyprep
from polyprep import Item
from tests.support import cli, cli_error, cli_json, write_table
from tests.verdicts import assert_sound_verdicts, kept_items


@pytest.fixture(scope="module")
def scorer(run):
    return polyprep.Scorer(run)


@pytest.fixture(scope="module")
def longer_run(run, tmp_path_factory):
    """So few outfits take many epochs to make enough steps."""
    folder = tmp_path_factory.mktemp("longer") / "run"
    polyprep.train(run.parent / "dataset", folder, epochs=30, select="last", patience=None, width=32, pair_rank=16)
    return folder


@pytest.mark.parametrize("medium", ["name", "photo"])
def test_copies_and_sets_of_one_category_fail_and_are_told_why(run, longer_run, raw, medium):
    def as_item(row):
        return Item(text=row.name) if medium == "name" else Item(raw / f"images/{row.set_id}/{row.place}.jpg")

    assert_sound_verdicts(polyprep.Scorer(longer_run), kept_items(run, "test"), as_item)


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
