import json

import pandas as pd
import pytest

import polyprep
from tests.support import BAG, TOP, cli_error, contents, edit_json, outfit, read_json, write_dump


def test_conversion_keeps_every_outfit_item_field_and_byte(raw, built):
    dataset = polyprep.Dataset(built)
    outfits, items = iter(dataset.table("outfits").to_pylist()), dataset.table("items").to_pylist()
    uses = zip(items, dataset.images(range(len(items))), strict=True)
    for split in ("train", "valid", "test"):
        for listed in read_json(raw / f"{split}_no_dup.json"):
            stored = next(outfits)
            assert (stored["set_id"], stored["split"]) == (int(listed["set_id"]), split)
            assert stored["description"] == listed["desc"]
            assert all(stored[key] == listed[key] for key in ("name", "likes", "views", "date"))
            for item in listed["items"]:
                row, image = next(uses)
                assert row["item_id"] == int(f"{listed['set_id']}{item['index']}")
                assert (row["name"], row["category_id"]) == (item["name"], item["categoryid"])
                assert row["price"] == (None if item["price"] == -1 else item["price"])
                assert image == (raw / f"images/{listed['set_id']}/{item['index']}.jpg").read_bytes()
    assert next(outfits, None) is next(uses, None) is None
    assert dataset.benchmark("compatibility", "test")[0]["label"].to_pylist() == [1] * 12 + [0] * 12
    assert dataset.benchmark("blanks", "test")[0]["label"].to_pylist() == [0] * 12


def test_files_as_people_save_them_give_the_clean_tables(built, own_raw, tmp_path):
    for path in own_raw.glob("*_no_dup.json"):
        outfits = read_json(path)
        for record in outfits:
            record.update(set_id=int(record["set_id"]), likes=str(record["likes"]))
            for item in record["items"]:
                item.update({key: str(item[key]) for key in ("index", "categoryid", "price")})
        path.unlink()
        text = json.dumps(outfits, indent=2)
        path.with_name(path.name.upper()).write_text(text, "utf-8-sig", newline="\r\n")
    for path in (own_raw / "category_id.txt", own_raw / "fashion_compatibility_prediction.txt"):
        path.write_text(path.read_text() + "\n\n", "utf-8-sig", newline="\r\n")
    moved = own_raw.rename(tmp_path / "mes données brutes")
    found = contents(polyprep.build(moved, tmp_path / "jeu de données").path)
    assert found | {"data_manifest.yaml": ""} == contents(built) | {"data_manifest.yaml": ""}


def test_optional_fields_may_be_null_or_absent_and_extra_ones_are_kept(tmp_path, out):
    bare = {"set_id": 7, "items": [{"index": 1, "categoryid": TOP}, {"index": 4, "categoryid": BAG, "brand": "x"}]}
    empty = outfit(8, TOP, BAG, desc="cut short \ud83d", likes=None, name=None, tags=["a"])
    polyprep.build(write_dump(tmp_path / "raw", valid=[bare, empty]), out)
    assert pd.read_parquet(out / "items")["extra"].dropna().tolist() == ['{"brand": "x"}']
    assert pd.read_parquet(out / "outfits")["extra"].dropna().tolist() == ['{"tags": ["a"]}']
    assert [item["item_id"] for item in read_json(out / "outfit_transformer/item_metadata.json")] == [71, 74, 81, 82]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda dump: dump[1]["items"][0].pop("categoryid"), "record 2 (set 12): items.0.categoryid is missing"),
        (lambda dump: dump[0].update(likes="many"), "record 1 (set 1): likes"),
        (lambda dump: dump[1].update(set_id="1"), "set id 1 appears twice"),
        (lambda dump: dump[0]["items"][1].update(index=1), "set 1 has two items with index 1"),
        (lambda dump: dump[0]["items"][1].update(index=21), "item 21 of set 1 and item 1 of set 12 collide"),
        (lambda dump: dump[0]["items"].extend(dump[0]["items"] * 60), "at most 100 items"),
        (lambda dump: dump.append(3), "record 3"),
    ],
)
def test_bad_records_are_named_and_nothing_is_written(tmp_path, out, change, words):
    raw = write_dump(tmp_path / "raw", train=[outfit(1, TOP, BAG), outfit(12, TOP, BAG)])
    edit_json(raw / "train_no_dup.json", change)
    line = cli_error("build", raw, out)
    assert "train_no_dup.json" in line
    assert words in line
    assert not out.exists()


def test_malformed_json_leaves_the_previous_dataset(own_raw, own_dataset):
    before = contents(own_dataset)
    (own_raw / "valid_no_dup.json").write_text('[{"set_id": ')
    assert "valid_no_dup.json: not valid JSON" in cli_error("build", own_raw, own_dataset)
    assert contents(own_dataset) == before


def test_a_folder_without_labels_is_refused(raw, out):
    assert "_no_dup.json" in cli_error("build", raw / "images", out)
