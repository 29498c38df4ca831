import subprocess
import sys

import datasets
import mlcroissant
import pandas as pd
import pytest

import polyprep
from tests.support import cli, cli_error, contents, read_json


def test_the_export_has_the_fields_that_its_consumer_reads(raw, built):
    export, listed = built / "outfit_transformer", read_json(raw / "train_no_dup.json")[0]
    item, metadata = listed["items"][0], read_json(export / "item_metadata.json")
    description = listed["desc"].replace("&amp;", "&")
    assert {key: metadata[0][key] for key in ("item_id", "title", "url_name", "description", "category_id")} == {
        "item_id": 2000000001,
        "title": item["name"],
        "url_name": item["name"],
        "description": "",
        "category_id": item["categoryid"],
    }
    assert f"{item['categoryid']} {metadata[0]['categories'][0]}\n" in (raw / "category_id.txt").read_text()
    positive, negative, *_ = read_json(export / "nondisjoint/compatibility/train.json")
    ids = read_json(export / "nondisjoint/train.json")[0]["item_ids"]
    assert positive == {"label": 1, "question": ids, "likes": listed["likes"], "desc": description}
    assert (negative.keys(), negative["label"]) == ({"label", "question"}, 0)
    assert read_json(export / "nondisjoint/fill_in_the_blank/train.json")[0].keys() == {"question", "answers", "label"}
    assert (export / "images/2000000001.jpg").read_bytes() == (raw / "images/200000000/1.jpg").read_bytes()
    assert {path.stem for path in (export / "images").iterdir()} == {str(row["item_id"]) for row in metadata}


def test_exporting_again_leaves_nothing_stale_and_spares_other_files(own_dataset, tmp_path, out):
    polyprep.export(own_dataset, out)
    (out / "notes.txt").write_text("mine")
    polyprep.filter(own_dataset, max_items=3, disjoint=True)
    cli("export", own_dataset, out)
    assert (out / "notes.txt").read_text() == "mine"
    (out / "notes.txt").unlink()
    assert contents(out) == contents(polyprep.export(own_dataset, tmp_path / "fresh"))
    assert "did you mean 'k7-star'" in cli_error("export", own_dataset, out, "--negatives", "k7star")


def test_datasets_and_pandas_load_the_folder(own_raw, tmp_path, out):
    (own_raw / "images/200000000/2.jpg").write_text("gone")
    dataset = polyprep.build(own_raw, out)

    def load(*config):
        return datasets.load_dataset(str(out), *config, cache_dir=tmp_path / "cache")

    assert load().num_rows == {"train": 56, "validation": 12, "test": 12}
    assert load("k7-star")["test"]["label"][:2] == [1, 0]
    items, photos, products = (load(config)["train"] for config in ("items", "photos", "products"))
    assert photos[items[0]["photo"]]["image"].width == items[0]["width"]
    assert photos[items[1]["photo"]]["image"] is None
    assert products[items[2]["product_row"]]["name"] == items[2]["name"]
    for table in {name.rsplit("/", 1)[0] for name in contents(out) if name.endswith(".parquet")}:
        name = table.removesuffix("/train").removesuffix("/valid").removesuffix("/test")
        assert len(pd.read_parquet(out / name)) == len(dataset.table(name))


def test_the_croissant_record_is_valid_and_yields_the_rows(built):
    record = mlcroissant.Dataset(built / "croissant.json")
    assert not record.metadata.issues.errors
    assert len(list(record.records("outfits"))) == 80
    assert len(list(record.records("products"))) == polyprep.Dataset(built).source.products


def test_the_croissant_record_names_its_creator(built, built_shop):
    of_dump, of_shop = (mlcroissant.Dataset(folder / "croissant.json").metadata for folder in (built, built_shop))
    assert [person.name.split()[-1] for person in of_dump.creators] == ["Han", "Wu", "Jiang", "Davis"]
    assert [owner.name for owner in of_shop.creators] == ["The catalogue's owner"]


@pytest.mark.parametrize("name", ["maryland-sample", "maryland-labels", "maryland-text"])
def test_the_independent_check_finds_no_fault_in_real_exports(real_data, out, name):
    for strategy in ("k", "k*", "k**"):
        for k in (3, 7):
            polyprep.build(real_data / name, out, strategy=strategy, k=k)
            command = [real_data.parent / "check_export.py", real_data / name, out / "outfit_transformer"]
            check = subprocess.run(
                [sys.executable, *command, "--strategy", strategy, "-k", str(k)], capture_output=True
            )
            assert check.returncode == 0, check.stdout


def test_edits_to_the_card_are_kept(own_dataset):
    (own_dataset / "README.md").write_text("my own words")
    polyprep.negatives(own_dataset, k=3)
    assert [path.read_text() for path in own_dataset.glob("README.edited-*.md")] == ["my own words"]
    assert "k3-star" in (own_dataset / "README.md").read_text()
