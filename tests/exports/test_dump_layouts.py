"""The layouts of the two dumps, and the original benchmarks."""

import pickle

import pytest

import polyprep
from tests.support import cli, cli_error, edit_json, read_json, write_catalogue


def described(dataset, table, column, split):
    """Each list of item rows, as what its items are called, their categories and their photos' hashes."""
    items, names = dataset.table("items").to_pydict(), dataset.category_names()
    facts = list(
        zip(
            dataset.texts(dataset.table("items")["name"]),
            map(names.get, items["category_id"]),
            items["image_sha256"],
            strict=True,
        )
    )
    return [[facts[row] for row in rows] for rows in dataset.table(table, split=split)[column].to_pylist()]


@pytest.mark.parametrize("layout", ["polyvore-outfits", "maryland"])
@pytest.mark.parametrize("source", ["built", "built_shop"])
def test_an_export_reads_back_to_the_same_outfits_and_questions(request, tmp_path, source, layout):
    original = polyprep.Dataset(request.getfixturevalue(source))
    exported = polyprep.export(original, tmp_path / "export", layout=layout)
    again = polyprep.build(exported, tmp_path / "again", export=False)
    for split in original.splits:
        assert described(again, "kept_outfits", "item_rows", split) == described(
            original, "kept_outfits", "item_rows", split
        )

    def figures(dataset, negatives):
        names = dict(zip(*dataset.table("products", ["product_id", "name"]).to_pydict().values(), strict=True))

        def score(outfits):
            return [sum(sum(map(ord, names[key])) for key in product_ids) for product_ids in outfits.product_ids]

        found = polyprep.evaluate(score, dataset=dataset, negatives=negatives)
        return [found[key] for key in ("examples", "questions", "auc", "fitb")]

    assert figures(again, "benchmark") == pytest.approx(figures(original, "k7-star"))
    assert not polyprep.verify(exported).faults


@pytest.mark.parametrize("layout", ["polyvore-outfits", "maryland"])
def test_a_shops_ids_and_large_outfits_survive_the_round_trip(tmp_path, layout):
    # Category 115 is furniture at Polyvore, and item 11 of set 1 would have the id of item 1 of set 11.
    outfits = [[f"{number}-{place}" for place in range(12)] for number in range(12)]
    columns = {"category": lambda key: 110 + int(key.split("-")[1]), "name": lambda key: f"thing, no. {key}"}
    original = polyprep.build(write_catalogue(tmp_path / "raw", outfits, **columns), tmp_path / "dataset", export=False)
    again = polyprep.build(
        polyprep.export(original, tmp_path / "export", layout=layout), tmp_path / "again", export=False
    )
    assert described(again, "kept_outfits", "item_rows", None) == described(original, "kept_outfits", "item_rows", None)


def test_what_each_layouts_readers_rely_on(built, out):
    polyprep.export(built, out, layout="polyvore-outfits")
    metadata = read_json(out / "polyvore_outfits/polyvore_item_metadata.json")
    pairs = pickle.loads((out / "polyvore_outfits/nondisjoint/typespaces.p").read_bytes())
    types = {record["semantic_category"] for record in metadata.values()}
    assert sorted(map(sorted, pairs)) == sorted([a, b] for a in types for b in types if a <= b)
    assert {path.stem for path in out.glob("polyvore_outfits/images/*.jpg")} == set(metadata)

    polyprep.export(built, out, layout="maryland")
    assert not list(out.glob("polyvore_outfits/**/*.*"))
    indices = {
        outfit["set_id"]: [item["index"] for item in outfit["items"]] for outfit in read_json(out / "test_no_dup.json")
    }
    for question in read_json(out / "fill_in_blank_test.json"):
        names, set_id = question["question"], question["question"][0].split("_")[0]
        names.insert(question["blank_position"] - 1, question["answers"][0])
        assert names == [f"{set_id}_{index}" for index in indices[set_id]]


def test_the_benchmark_is_exported_as_the_source_has_it(raw, built, tmp_path):
    assert "do not compare with published" in cli("export", built, tmp_path / "own").stderr
    same_layout = polyprep.export(built, tmp_path / "same", layout="maryland", negatives="benchmark")
    assert read_json(same_layout / "fill_in_blank_test.json") == read_json(raw / "fill_in_blank_test.json")
    lines = [
        (folder / "fashion_compatibility_prediction.txt").read_text().splitlines() for folder in (same_layout, raw)
    ]
    assert lines[0] == lines[1]

    exported = polyprep.export(built, tmp_path / "export", negatives="benchmark")
    examples = read_json(exported / "nondisjoint/compatibility/test.json")
    assert [[example["label"], *example["question"]] for example in examples] == [
        [int(word.replace("_", "")) for word in line.split()] for line in lines[1]
    ]
    asked = {item_id for example in examples for item_id in example["question"]}
    assert asked - set(polyprep.Dataset(built).table("kept_items")["item_id"].to_pylist())
    assert asked < {record["item_id"] for record in read_json(exported / "item_metadata.json")}
    assert asked < {int(path.stem) for path in exported.glob("images/*")}
    for folder in (exported, tmp_path / "own"):  # train has no original questions
        assert read_json(folder / "nondisjoint/compatibility/train.json") == read_json(
            built / "outfit_transformer/nondisjoint/compatibility/train.json"
        )


def test_a_source_without_a_benchmark_says_so(built_shop, out):
    assert "has no original benchmark" in cli_error("export", built_shop, out, "--negatives", "benchmark")
    assert not out.exists()


def test_removing_a_set_removes_the_export_made_from_it(own_dataset):
    polyprep.negatives(own_dataset, k=3)
    assert "did you mean 'k7-star'" in cli_error("remove", own_dataset, "k7star")
    assert "Sets left: k3-star" in cli("remove", own_dataset, "k7-star").stdout
    assert not [*own_dataset.glob("*/k7-star"), *own_dataset.glob("outfit_transformer/*")]
    assert "k7-star" not in (own_dataset / "README.md").read_text()
    assert not polyprep.verify(own_dataset).faults


def test_a_price_that_is_no_number_is_exported_as_unknown(own_raw, tmp_path, out):
    edit_json(own_raw / "test_no_dup.json", lambda dump: dump[0]["items"][0].update(price=float("nan")))
    polyprep.export(polyprep.build(own_raw, tmp_path / "dataset", no_images=True), out, layout="maryland")
    assert read_json(out / "test_no_dup.json")[0]["items"][0]["price"] == -1
