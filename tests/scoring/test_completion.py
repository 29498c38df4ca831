"""Completing outfits. The shop's outfits are each of one colour, so the right answers are known."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polyprep
from polyprep import Item
from polyprep.dataset.ragged import RaggedArray
from polyprep.scoring.search import Pool, search
from tests.support import cli, cli_error, cli_json, write_catalogue, write_table

COLOURS = ("red", "green", "blue", "grey")
SHAPES = [("Top", "Trousers", "Boots"), ("Top", "Skirt", "Sandals", "Bag"), ("Jumpsuit", "Sandals", "Bag")]
SHAPES += [("Top", "Trousers", "Sandals", "Bag"), ("Jumpsuit", "Boots")]
COLUMNS = {
    "category": lambda key: key.split("-")[0],
    "colour": lambda key: key.split("-")[1],
    "line": lambda key: "odd" if int(key[-1]) % 2 else "even",
}


@pytest.fixture(scope="module")
def shop_run(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("colours"), np.random.default_rng(0)
    outfits = [
        [f"{kind}-{colour}-{rng.integers(8)}" for kind in SHAPES[number % len(SHAPES)]]
        for number, colour in enumerate(rng.choice(COLOURS, 400))
    ]
    dataset = polyprep.build(write_catalogue(folder / "raw", outfits, **COLUMNS), folder / "dataset", export=False)
    polyprep.train(dataset, folder / "run", epochs=3, width=16, feed_forward=16, pair_rank=8, style_networks=2)
    return folder / "run"


@pytest.fixture(scope="module")
def scorer(shop_run):
    return polyprep.Scorer(shop_run)


def ids(suggestions):
    return [suggestion.product_id for suggestion in suggestions]


@given(st.integers(1, 900), st.integers(1, 12), st.integers(0, 99))
def test_the_search_is_exact(size, top, seed):
    rng = np.random.default_rng(seed)
    pool = Pool(2 * np.arange(size), rng.normal(size=(size, 4)).astype("f"), rng.normal(size=size).astype("f"))
    queries, barred = rng.normal(size=(3, 4)).astype("f"), rng.integers(2 * size, size=(3, 5))
    found = search(queries, pool, RaggedArray(barred.ravel(), np.full(3, 5)), top)
    for query, own_barred, rows, scores in zip(queries, barred, *found, strict=True):
        ranked = [row for row in pool.rows[np.argsort(-(pool.vectors @ query + pool.priors))] if row not in own_barred]
        assert rows[scores > -np.inf].tolist() == ranked[:top]


def test_suggestions_are_of_the_wanted_category_and_suit_the_items(shop_run, scorer):
    found = cli_json("complete", shop_run, "--product", "Top-red-1", "--wanted", "boots", "--wanted", "TOP", "--top", 7)
    boots, tops = found["suggestions"]["Boots"], found["suggestions"]["Top"]
    assert [each["product_id"][:-2] for each in boots + tops] == ["Boots-red"] * 7 + ["Top-red"] * 7
    assert [each["score"] for each in boots] == sorted((each["score"] for each in boots), reverse=True)
    every_top = ids(scorer.complete(Item(product="Top-red-1"), "Top", top=99).suggestions["Top"])
    assert (len(set(every_top)), "Top-red-1" in every_top) == (31, False)


@pytest.mark.parametrize(
    ("given_ids", "expected"),
    [
        (["Jumpsuit-blue-0"], {("Bag", "Sandals"), ("Boots",)}),
        (["Boots-blue-0", "Top-blue-0"], {("Trousers",)}),
        (["Skirt-blue-0"], {("Bag", "Sandals", "Top")}),
    ],
)
def test_whole_outfits_add_what_is_lacking_and_vary(scorer, given_ids, expected):
    outfits = scorer.complete([Item(product=key) for key in given_ids], top=4).outfits
    assert {tuple(sorted(each.category for each in outfit.products)) for outfit in outfits} == expected
    added = [key for outfit in outfits for key in ids(outfit.products)]
    assert (len(outfits), len(set(added)), {key.split("-")[1] for key in added}) == (4, len(added), {"blue"})


@pytest.mark.parametrize("text", ["Product ID;stock\n{};1\n{};2\n{};3\n", "{}\r\n{}\r\n\r\n{}"])
def test_a_list_and_attributes_restrict_the_candidates(shop_run, scorer, tmp_path, text):
    (stock := tmp_path / "stock.txt").write_text(text.format("Boots-grey-1", "Boots-red-2", "Boot-red-3"))
    result = cli("complete", shop_run, "--product", "Top-red-1", "--wanted", "Boots", "--only", stock, "--json")
    assert [each["product_id"] for each in json.loads(result.stdout)["suggestions"]["Boots"]] == [
        "Boots-red-2",
        "Boots-grey-1",
    ]
    assert "no product Boot-red-3; did you mean 'Boots-red-3'?" in result.stderr

    top, where = Item(product="Top-red-1"), {"Colour": ["GREY", "blue"], "line": "odd"}
    expected = {f"Boots-{colour}-{number}" for colour in ("grey", "blue") for number in (1, 3, 5, 7)}
    assert set(ids(scorer.complete(top, "Boots", where=where).suggestions["Boots"])) == expected
    [outfit] = scorer.complete(top, only=["Trousers-red-0", "Boots-grey-1", "Jumpsuit-red-0"]).outfits
    assert set(ids(outfit.products)) == {"Trousers-red-0", "Boots-grey-1"}
    assert scorer.complete(top, "Bag", only=["Boots-grey-1"]).suggestions == {"Bag": []}


def test_a_slip_gets_a_suggestion(shop_run):
    def error(*arguments, status=2):
        return cli_error("complete", shop_run, *arguments, status=status)

    assert "did you mean 'Sandals'?" in error("--product", "Top-red-1", "--wanted", "sandles")
    assert "did you mean 'Top-red-1'?" in error("--product", "top-red-1", status=1)
    assert "did you mean 'colour'?" in error("--product", "Top-red-1", "--where", "color=red")
    assert "did you mean 'grey'?" in error("--product", "Top-red-1", "--where", "colour=gray")
    assert "one or more items" in error("--wanted", "Bag")
    assert "reads only attributes" in error("--item", "-", "blouse", status=1)


def test_next_season_needs_neither_outfits_nor_training(shop_run, tmp_path):
    keys = [f"{kind}-{colour}-9" for kind in ("Top", "Trousers", "Boots", "Hat") for colour in COLOURS]
    raw = write_catalogue(tmp_path / "raw", [keys], **COLUMNS)
    with_outfits = polyprep.convert(raw, tmp_path / "with-outfits")
    (raw / "outfits.csv").unlink()
    assert "no outfits.* table" in cli("build", raw, tmp_path / "next").stderr
    assert not polyprep.verify(tmp_path / "next").faults

    result = polyprep.complete(shop_run, product="Top-green-9", dataset=tmp_path / "next", top=1)
    assert set(ids(result.outfits[0].products)) == {"Trousers-green-9", "Boots-green-9"}
    result = polyprep.complete(shop_run, product="Top-green-9", dataset=tmp_path / "next", wanted="hat")
    assert ids(result.suggestions["Hat"])[0] == "Hat-green-9"
    for command in (["train", tmp_path / "next", tmp_path / "run"], ["negatives", tmp_path / "next"]):
        assert "has products but no outfits" in cli_error(*command)
    assert "would lose its outfits" in cli_error("build", raw, with_outfits)


def test_a_batch_gives_each_outfits_own_completion(shop_run, scorer, tmp_path):
    rows = [
        ("007", "Top-red-1", "Bag"),
        ("7", "Jumpsuit-blue-0", ""),
        ("007", "Skirt-red-2", ""),
        ("007", "", "sandals"),
    ]
    batch = write_table(
        tmp_path / "batch.csv", [dict(zip(("outfit_id", "product_id", "wanted"), row, strict=True)) for row in rows]
    )
    cli("complete", shop_run, "--batch", batch, "--out", tmp_path / "out.csv", "--top", 3)
    table = pd.read_csv(tmp_path / "out.csv", dtype={"outfit_id": str})
    assert list(table) == ["outfit_id", "wanted", "rank", "product_id", "score"]

    wanted = scorer.complete([Item(product="Top-red-1"), Item(product="Skirt-red-2")], ["Bag", "Sandals"], top=3)
    whole = scorer.complete(Item(product="Jumpsuit-blue-0"), top=3)
    expected = [("007", rank, each) for best in wanted.suggestions.values() for rank, each in enumerate(best, 1)]
    expected += [("7", rank, each) for rank, outfit in enumerate(whole.outfits, 1) for each in outfit.products]
    assert table.drop(columns="score").to_numpy().tolist() == [
        [key, each.category, rank, each.product_id] for key, rank, each in expected
    ]
    assert table["score"].tolist() == pytest.approx([each.score for *_, each in expected], abs=1e-3)


def test_recall_is_that_of_the_completions(shop_run, scorer):
    outfits = polyprep.Dataset(shop_run.parent / "dataset").table("kept_outfits", split="test")["product_ids"]
    hits = []
    for outfit in outfits.to_pylist():
        for answer in outfit:
            rest, category = [Item(product=key) for key in outfit if key != answer], answer.split("-")[0]
            hits.append(answer in ids(scorer.complete(rest, category).suggestions[category]))
    found = polyprep.evaluate(shop_run)["retrieval"]
    assert (found["blanks"], found["recall@10"]) == (len(hits), pytest.approx(np.mean(hits), abs=0.01))
    assert found["recall@10"] > 0.9 > 0.5 > found["baselines"]["popularity"]["recall@10"]


@pytest.mark.slow
def test_a_run_that_learned_nothing_still_suggests(tmp_path):
    rng = np.random.default_rng(0)
    outfits = [[f"{kind}-{rng.choice(COLOURS)}-{rng.integers(99)}" for kind in SHAPES[1]] for _ in range(300)]
    dataset = polyprep.build(write_catalogue(tmp_path / "raw", outfits, **COLUMNS), tmp_path / "dataset", export=False)
    polyprep.train(dataset, tmp_path / "run", epochs=1, preset="paper", layers=1, feed_forward=8, attributes="auto")
    assert len(polyprep.complete(tmp_path / "run", product=outfits[0][0], wanted="Bag").suggestions["Bag"]) == 10


def test_own_items_and_the_page(run, raw, tmp_path):
    dataset = polyprep.Dataset(run.parent / "dataset")
    item = dataset.table("kept_items", split="train").to_pandas().query("semantic_category == 'shoes'").iloc[0]
    photo, own_id = raw / f"images/{item['set_id']}/{item['index']}.jpg", item["product"].removeprefix("tid:")
    scorer = polyprep.Scorer(run)
    shoes = scorer.complete(photo, "shoes", top=999).suggestions["shoes"]
    assert ({each.category for each in shoes}, own_id in ids(shoes)) == ({"Boots", "Sneakers"}, False)
    outfits = scorer.complete([photo, (None, "navy tote")]).outfits
    assert outfits
    assert {each.category for outfit in outfits for each in outfit.products}.isdisjoint({"Boots", "Sneakers"})
    assert "no products of the category" in cli_error("complete", run, photo, "--wanted", "Table Lamps", status=2)

    page = tmp_path / "page.html"
    cli("complete", run, "--item", photo, "<b>mine</b>", "--wanted", "bags", "--top", 4, "--report", page)
    assert (page.read_text().count("data:image/jpeg"), "&lt;b&gt;mine" in page.read_text()) == (5, True)


def test_a_lone_item_is_an_outfit_of_one(run):
    item = polyprep.Item(text="lace blouse")
    assert polyprep.complete(run, item, top=2) == polyprep.complete(run, [item], top=2)


def test_an_item_given_by_id_is_completed_as_its_product(own_raw, tiny_clip, tmp_path):
    """Without names, only the product tells which suggestion would be the item itself."""
    for path in own_raw.glob("*_no_dup.json"):
        outfits = json.loads(path.read_text())
        for item in (item for outfit in outfits for item in outfit["items"]):
            item["name"] = ""
        path.write_text(json.dumps(outfits))
    dataset = polyprep.build(own_raw, tmp_path / "dataset", export=False)
    polyprep.train(dataset, tmp_path / "run", image_encoder=str(tiny_clip), text_encoder="none", epochs=1)
    item = dataset.table("kept_items", split="train").to_pandas().query("semantic_category == 'shoes'").iloc[0]
    own_id = item["product"].removeprefix("tid:")

    by_item = polyprep.complete(tmp_path / "run", item_id=int(item["item_id"]), wanted="shoes", top=999)
    assert own_id not in ids(by_item.suggestions["shoes"])
    assert by_item == polyprep.complete(tmp_path / "run", product=own_id, wanted="shoes", top=999)


def test_a_product_that_the_filter_drops_can_be_completed(run):
    products = polyprep.Dataset(run.parent / "dataset").table("products").to_pandas()
    lamp = products.query("category == 'Table Lamps'")["product_id"].iloc[0]
    assert len(polyprep.complete(run, product=lamp, wanted="shoes", top=3).suggestions["shoes"]) == 3
