import shutil

import pytest

import polyprep
from tests.support import cli, cli_error, edit_json, read_json, write_metadata


def test_products_keep_their_ids_and_outfits_their_length(dump, out):
    dataset = polyprep.build(dump, out)
    outfits = read_json(out / "outfit_transformer/nondisjoint/train.json")
    assert [outfit["item_ids"] for outfit in outfits[:2]] == [list(range(1, 11)), [1, 1, 12]]
    metadata = read_json(out / "outfit_transformer/item_metadata.json")
    assert (metadata[0]["title"], metadata[0]["semantic_category"]) == ("product 1", "shoes")
    assert len(metadata) == len(list((out / "outfit_transformer/images").iterdir())) == 23
    assert dataset.benchmark("blanks", "test")[0]["label"].to_pylist() == [2]
    assert polyprep.verify(out).faults == []


def test_the_variant_is_chosen_and_names_the_export(dump, out):
    polyprep.build(dump, out)
    cli("build", dump, out, "--variant", "disjoint")
    assert len(read_json(out / "outfit_transformer/disjoint/train.json")) == 3
    assert not (out / "outfit_transformer/nondisjoint").exists()
    shutil.rmtree(dump / "nondisjoint")
    assert "only disjoint" in cli_error("build", dump, out, "--variant", "nondisjoint")


@pytest.mark.slow
def test_training_says_that_there_are_no_likes(dump, out):
    shutil.copy(dump / "nondisjoint/test.json", dump / "nondisjoint/valid.json")
    (dump / "nondisjoint/test.json").unlink()
    polyprep.build(dump, out)
    result = cli("train", out, out.parent / "run", "--set", "epochs=1", "--set", "text_encoder=none")
    assert "every weight is 1" in result.stderr


def test_missing_metadata_is_named(dump, out):
    write_metadata(dump, range(20))
    assert "item 20 is not in polyvore_item_metadata.json" in cli_error("build", dump, out)


def test_the_real_validation_files_convert_and_export(real_data, tmp_path, out):
    raw = tmp_path / "raw"
    raw.mkdir()
    (raw / "files").symlink_to(real_data / "polyvore-outfits")
    outfits = read_json(raw / "files/disjoint/valid.json")
    write_metadata(raw, {int(item["item_id"]) for outfit in outfits for item in outfit["items"]})
    dataset = polyprep.build(raw, out)
    assert len(read_json(out / "outfit_transformer/disjoint/valid.json")) == len(outfits) == 3000
    assert dataset.benchmark("compatibility", "valid")[1] == dataset.benchmark("blanks", "valid")[1] == 1
    assert set(dataset.benchmark("blanks", "valid")[0]["label"].to_pylist()) == {0, 1, 2, 3}
    assert polyprep.verify(out).faults == []


def test_an_exported_item_has_its_own_description(dump, out):
    edit_json(dump / "polyvore_item_metadata.json", lambda items: items["1"].update(description="Silk &amp; wool"))
    metadata = read_json(polyprep.build(dump, out).path / "outfit_transformer/item_metadata.json")
    assert [item["description"] for item in metadata[:2]] == ["Silk & wool", ""]


@pytest.mark.parametrize("text", ['115,"sofa,x\n116,bed,y', 'Id;Name\r\n115;"sofa\r\n;\r\n116;bed\r\n116;cot'])
def test_category_names_go_through_the_table_reader(dump, out, text):
    (dump / "categories.csv").write_text(text)
    names = polyprep.convert(dump, out).table("categories").to_pandas().set_index("category_id")["name"]
    assert names.to_dict() == {115: '"sofa', 116: "bed"}
