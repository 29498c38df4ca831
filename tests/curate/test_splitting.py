import shutil
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import polyprep
from polyprep.curate import looks
from polyprep.dataset.ragged import RaggedArray
from tests.support import cli, cli_error, contents, write_catalogue

# Few products, so that outfits of every size band come to be alike.
wardrobes = st.lists(st.sets(st.integers(0, 24), min_size=2, max_size=17), min_size=2, max_size=14)


def are_alike(first, second):
    return len(set(first) & set(second)) > min(len(set(first)), len(set(second))) / 2


def kept_by_split(path):
    table = polyprep.Dataset(path).table("kept_outfits").to_pandas()
    return {split: list(rows["product_ids"]) for split, rows in table.groupby("split")}


@pytest.fixture
def dataset(built_shop, tmp_path):
    return shutil.copytree(built_shop, tmp_path / "dataset")


@pytest.fixture
def repeated_looks(tmp_path):
    """Each of 60 looks is listed three times, with other shoes."""
    outfits = [[f"t{look}", f"b{look}", f"j{look}", f"s{(look + 7 * n) % 40}"] for look in range(60) for n in range(3)]
    return write_catalogue(tmp_path / "shop", outfits)


@given(wardrobes, st.sampled_from([5, 1 << 20]))
def test_looks_are_those_that_comparing_every_pair_gives(outfits, entries_at_once):
    rows = RaggedArray(np.array([key for outfit in outfits for key in outfit]), np.array(list(map(len, outfits))))
    expected = list(range(len(outfits)))
    for first, second in combinations(range(len(outfits)), 2):
        if are_alike(outfits[first], outfits[second]):
            expected = [expected[first] if group == expected[second] else group for group in expected]
    earlier, later = np.array_split(np.arange(len(outfits)), 2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(looks, "ENTRIES_AT_ONCE", entries_at_once)
        groups, repeats = looks.Looks(rows).groups(), looks.Looks(rows).repeats(earlier, later)
    assert np.array_equal(groups[:, None] == groups, np.equal.outer(expected, expected))
    assert repeats.tolist() == [any(are_alike(outfits[a], outfits[b]) for a in earlier) for b in later]


def test_build_splits_a_source_that_has_none_and_no_look_repeats(repeated_looks, out):
    splits = kept_by_split(polyprep.build(repeated_looks, out))
    assert {split: len(outfits) for split, outfits in splits.items()} == {"train": 126, "valid": 18, "test": 36}
    for first, second in combinations(splits.values(), 2):
        assert not any(are_alike(a, b) for a in first for b in second)
    assert [pair["looks"] for pair in polyprep.audit(out)["overlap"]] == [0, 0, 0]


def test_the_audit_finds_the_repeats_of_a_plain_split_and_split_removes_them(repeated_looks, out):
    table = pd.read_csv(repeated_looks / "outfits.csv")
    table["split"] = np.where(table.index // 4 % 6 == 0, "test", "train")
    table.to_csv(repeated_looks / "outfits.csv", index=False)
    own_splits = contents(polyprep.build(repeated_looks, out, export=False))
    assert "100% of the test outfits repeat a look of train" in cli("audit", out).stdout
    assert polyprep.audit(polyprep.split(out))["overlap"][1]["looks"] == 0
    assert contents(polyprep.split(out, by="split")) == own_splits


def test_by_product_shares_none_and_counts_what_it_drops(repeated_looks, out):
    polyprep.build(repeated_looks, out)
    printed = cli("split", out, "--by", "product").stdout
    products = [set(np.concatenate(outfits)) for outfits in kept_by_split(out).values()]
    assert (len(products), [first & second for first, second in combinations(products, 2)]) == (3, [set()] * 3)
    dropped = polyprep.Dataset(out).table("rejects")["reason"].to_pylist().count("belongs to another split")
    assert 0 < dropped < 0.1 * 720
    assert f"drops {dropped} items" in printed
    assert polyprep.verify(out).faults == []


@pytest.mark.parametrize("table", ["products", "outfits"])
def test_by_a_column_keeps_each_value_in_one_split(own_shop, out, table):
    products, outfits = (pd.read_csv(own_shop / f"{name}.csv") for name in ("products", "outfits"))
    season = products.set_index("product_id")["season"]
    if table == "outfits":
        outfits.assign(Season=outfits["product_id"].map(season)).to_csv(own_shop / "outfits.csv", index=False)
        products.drop(columns="season").to_csv(own_shop / "products.csv", index=False)
    splits = kept_by_split(polyprep.split(polyprep.build(own_shop, out), by="Season"))
    seasons = [season[np.concatenate(kept)].unique().tolist() for kept in splits.values()]
    assert sorted(seasons) == [["autumn"], ["spring"], ["summer"]]
    assert "did you mean 'season'" in cli_error("split", out, "--by", "seasn", status=2)


def test_a_split_is_that_of_build_whatever_came_before_and_outlasts_a_rebuild(shop, dataset, out):
    polyprep.split(dataset, by="product", seed=3)
    cli("split", dataset, "--by", "outfit", "--shares", "50,25,25")
    fresh = contents(polyprep.build(shop, out, shares=[0.5, 0.25, 0.25], split_seed=3))
    assert contents(polyprep.build(shop, dataset)) == fresh
    assert kept_by_split(polyprep.split(dataset, seed=4))["test"][0].tolist() != kept_by_split(out)["test"][0].tolist()


@pytest.mark.parametrize("shares", ["0.5,0.5", "0.7,0.2,0.2", "0,0.5,0.5", "a,b,c", "1.2,-0.1,-0.1"])
def test_odd_shares_are_refused(dataset, shares):
    assert "shares" in cli_error("split", dataset, "--shares", shares, status=2)


def test_a_new_split_sets_the_original_benchmark_aside_and_loses_nothing(raw, built, own_dataset):
    dataset = polyprep.split(own_dataset, seed=1)
    assert dataset.benchmark("compatibility", "test")[0] is None
    assert polyprep.verify(dataset).faults == []
    cli("split", own_dataset, "--by", "split")
    assert contents(polyprep.build(raw, own_dataset)) == contents(built)


@pytest.mark.parametrize(
    ("settings", "name", "shared", "free"),
    [
        ({}, "k7-star", ["category"], "season"),
        ({"within": "Season"}, "k7-star-within-season", ["category", "season"], "product_id"),
        ({"same": "type"}, "k7-star-type", ["semantic_category"], "category"),
        ({"same": "any", "within": "season"}, "k7-star-any-within-season", ["season"], "semantic_category"),
    ],
)
def test_a_replacement_shares_what_is_asked_and_no_more(shop, out, settings, name, shared, free):
    dataset = polyprep.build(shop, out, column={"semantic_category": "pattern"}, **settings)
    products = dataset.table("products").to_pandas().set_index("product_id", drop=False)
    examples = dataset.table(f"negatives/{name}")["product_ids"].to_pylist()
    real, drawn = (products.loc[np.concatenate(examples[start::2])].reset_index(drop=True) for start in (0, 1))
    assert real[shared].equals(drawn[shared])
    assert not real[free].equals(drawn[free])
    assert polyprep.verify(out).faults == []


def test_within_an_unknown_column_gets_the_nearest(dataset):
    assert "did you mean 'season'" in cli_error("negatives", dataset, "--within", "seasons", status=2)


@pytest.mark.parametrize("cue", ["backdrop", "words"])
def test_a_cue_of_the_season_is_found_and_within_removes_it(tmp_path, out, cue):
    outfits = [[f"{kind}{n}" for kind in "abcde"] for n in range(150)]

    def season(key):
        return int(key[1:]) % 5

    raw = write_catalogue(
        tmp_path / "shop", outfits, season=season, name=lambda key: f"{key} line{season(key) * (cue == 'words')}"
    )
    for number, key in enumerate(np.concatenate(outfits)):
        photo = Image.new("RGB", (8, 8), (250 - 4 * season(key) * (cue == "backdrop"),) * 3)
        photo.paste((number % 256, number // 256, 0), (1, 1, 7, 7))
        photo.save(raw / f"{key}.bmp")
    polyprep.negatives(polyprep.build(raw, out, shares=[1, 0, 0], export=False), within="season")
    found = polyprep.audit(out)
    across, within = found["shortcuts"]
    other = {"backdrop": "words", "words": "backdrop"}[cue]
    assert across[cue] > 0.95
    assert [within[cue], across[other]] == pytest.approx([0.5, 0.5], abs=0.05)
    [advice] = found["advice"]
    assert (cue in advice, "in k7-star," in advice, "--within" in advice) == (True, True, True)
