"""The forms in which people get Polyvore data today."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import polyprep
from tests.support import BAG, TOP, cli, cli_error, contents, noise, outfit, read_json, write_dump

PEAK_MEMORY = """
import sys, tempfile, pathlib, pyarrow
from polyprep.store.files import FileTree
with tempfile.TemporaryDirectory() as work:
    count = len(FileTree(sys.argv[1], pathlib.Path(work)).images())
print(count, pyarrow.default_memory_pool().max_memory())
"""


def exported(dataset):
    return contents(dataset.path / "outfit_transformer")


def cell(path):
    return {"bytes": path.read_bytes(), "path": path.name}


@pytest.fixture
def hub(dump, tmp_path):
    """mvasil/polyvore-outfits: both variants hold most photos."""
    folder = shutil.copytree(dump, tmp_path / "hub", ignore=shutil.ignore_patterns("images"))
    photos = sorted((dump / "images").iterdir())
    for variant in ("disjoint", "nondisjoint"):
        (folder / "data" / variant).mkdir(parents=True)
        for split, some in (("train", photos[:20]), ("validation", photos[15:])):
            table = pd.DataFrame({"item_id": [path.stem for path in some], "image": list(map(cell, some))})
            table.to_parquet(folder / f"data/{variant}/{split}.parquet")
    return folder


@pytest.fixture
def marqo(raw, tmp_path):
    rows = [
        {
            "image": cell(raw / f"images/{look['set_id']}/{item['index']}.jpg"),
            "category": f"kind {item['categoryid']}",
            "text": item["name"],
            "item_ID": f"{look['set_id']}_{item['index']}",
        }
        for split in ("train", "valid", "test")
        for look in read_json(raw / f"{split}_no_dup.json")
        for item in look["items"]
    ]
    (tmp_path / "marqo/data").mkdir(parents=True)
    for number in range(2):
        pd.DataFrame(rows[number::2]).to_parquet(tmp_path / f"marqo/data/data-0000{number}-of-00002.parquet")
    return tmp_path / "marqo"


@pytest.mark.parametrize("packed", [False, True])
def test_the_hub_download_gives_what_loose_photos_do(dump, hub, tmp_path, out, packed):
    raw = shutil.make_archive(tmp_path / "packed", "zip", hub) if packed else hub
    assert exported(polyprep.build(raw, out)) == exported(polyprep.build(dump, tmp_path / "loose"))
    assert polyprep.stats(raw) == polyprep.stats(dump / "images")


def test_parquet_serves_as_images_and_as_a_reference(own_raw, marqo, built, tmp_path, out):
    shutil.rmtree(own_raw / "images")
    assert exported(polyprep.build(own_raw, out, images=marqo)) == exported(polyprep.Dataset(built))
    one_file = next(marqo.glob("data/*"))
    aim = polyprep.normalize(out, reference=one_file).step("normalize").settings["reference"]
    assert aim["mean"] == polyprep.stats(one_file).mean


def test_marqo_alone_is_a_source(marqo, built, out):
    assert "give the Maryland labels as RAW" in cli("build", marqo, out).stderr
    items, expected = (polyprep.Dataset(path).table("items").sort_by("item_id") for path in (out, built))
    for column in ("item_id", "name", "image_sha256"):
        assert items[column].equals(expected[column])
    assert (polyprep.Dataset(out).splits, polyprep.verify(out).faults) == (["train", "valid", "test"], [])


def test_a_cut_parquet_file_is_named(hub, out):
    cut = hub / "data/nondisjoint/train.parquet"
    cut.write_bytes(cut.read_bytes()[:-100])
    assert f"{cut}: not a whole Parquet file" in cli_error("build", hub, out)


@pytest.mark.slow
def test_one_large_row_group_is_not_read_whole(tmp_path):
    photos = [np.random.default_rng(number).bytes(10_000) for number in range(12_000)]
    pq.write_table(pa.table({"image": photos}), tmp_path / "all.parquet", compression="none")
    printed = subprocess.run(
        [sys.executable, "-c", PEAK_MEMORY, tmp_path / "all.parquet"], capture_output=True, check=True
    )
    count, peak = map(int, printed.stdout.split())
    assert (count, peak < 50e6) == (12_000, True)


def test_one_photo_of_a_product_serves_all_its_uses_and_each_uses_own_stays(tmp_path, out):
    looks = [outfit(number, TOP, BAG, tids=[500, 600 + number]) for number in (1, 2, 3)]
    looks[1]["items"][0]["name"] = "another name"
    raw = write_dump(tmp_path / "raw", train=looks)
    for seed, name in enumerate(["1_2", "2_1", "2_2", "3_1", "3_2"]):
        noise(seed).save(raw / f"{name}.jpg")
    dataset = polyprep.build(raw, out)
    assert dataset.images([0, 2, 4]) == [(raw / f"{name}.jpg").read_bytes() for name in ("2_1", "2_1", "3_1")]
    items = dataset.table("items", ["product_id", "name"]).take([0, 2]).to_pydict()
    assert items == {"product_id": ["500", "500"], "name": ["thing 500", "another name"]}
    assert dataset.table("products")["product_id"].to_pylist() == ["500", "601", "602", "603"]


def test_renamed_maryland_files_are_known_by_their_content(own_raw, built, out):
    new_names = {
        "train_no_dup.json": "labels/Training set (1).json",
        "valid_no_dup.json": "val/data.json",
        "test_no_dup.json": "test.json",
        "category_id.txt": "cats.txt",
        "fill_in_blank_test.json": "fitb.json",
        "fashion_compatibility_prediction.txt": "labels/compat.txt",
    }
    for old, new in new_names.items():
        (own_raw / new).parent.mkdir(exist_ok=True)
        (own_raw / old).rename(own_raw / new)
    assert contents(polyprep.build(own_raw, out)).items() ^ contents(built).items() == {
        ("data_manifest.yaml", contents(folder)["data_manifest.yaml"]) for folder in (out, built)
    }


def test_moved_polyvore_outfits_files_are_known_by_their_content(dump, tmp_path, out):
    expected = polyprep.build(dump, tmp_path / "usual")
    shutil.rmtree(dump / "disjoint")
    for path in (dump / "nondisjoint").iterdir():
        path.rename(dump / path.name)
    (dump / "polyvore_item_metadata.json").rename(dump / "meta.json")
    dataset = polyprep.build(dump, out)
    assert (exported(dataset), dataset.source.benchmarks) == (exported(expected), {"blanks": {"test": 1}})


def test_a_file_whose_name_tells_no_split_is_split_if_alone_and_otherwise_named(own_raw, out):
    (own_raw / "train_no_dup.json").rename(own_raw / "outfits.json")
    assert "outfits.json: holds outfits, but its name tells no split" in cli_error("build", own_raw, out)
    for split in ("valid", "test"):
        (own_raw / f"{split}_no_dup.json").unlink()
    assert polyprep.build(own_raw, out).source.outfits == {"train": 39, "valid": 6, "test": 11}


def test_a_folder_with_both_datasets_names_both(dump, out):
    write_dump(dump / "han", train=[outfit(1, TOP, BAG)])
    error = cli_error("build", dump, out)
    assert "the Maryland dump (han/train_no_dup.json) and Polyvore Outfits (nondisjoint/train.json)" in error
    assert polyprep.build(dump, out, variant="disjoint").source.name == "polyvore-outfits"


def test_with_no_outfits_the_error_lists_what_was_seen(hub, out):
    for variant in ("disjoint", "nondisjoint"):
        shutil.rmtree(hub / variant)
    (hub / "notes.json").write_text(json.dumps({"a": 1}))
    assert "notes.json, polyvore_item_metadata.json (item metadata)" in cli_error("build", hub, out)


def test_finding_no_images_is_said_with_what_was_passed_over(own_raw, out):
    shutil.make_archive(own_raw / "polyvore-images", "gztar", own_raw / "images")
    shutil.rmtree(own_raw / "images")
    said = cli("build", own_raw, out).stderr
    assert f"Found no images in {own_raw}, so the dataset has none. It passed over polyvore-images.tar.gz" in said
    assert "Found no images" not in cli("build", own_raw, out, "--no-images").stderr
