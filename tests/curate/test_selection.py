import shutil

import pandas as pd
import pytest

import polyprep
from polyprep.curate.taxonomy import BUILT_IN, read_taxonomy
from tests.support import BAG, LIPSTICK, SHOES, SKIRT, SOFA, TOP, cli, cli_error, contents, outfit, write_dump


@pytest.fixture
def labels(tmp_path, out):
    train = [
        outfit(1, TOP, LIPSTICK, SKIRT, SOFA),
        outfit(2, SOFA, SOFA, BAG),
        outfit(3, SOFA, *[TOP] * 9),
        outfit(4, TOP, 99999),
        outfit(5, TOP, SKIRT, SHOES, tids=[900, 51, 52]),
        outfit(6),
    ]
    return polyprep.convert(write_dump(tmp_path / "raw", train=train, test=[outfit(9, TOP, BAG)]), out).path


def kept(path):
    return {row["set_id"]: row["item_ids"] for row in polyprep.Dataset(path).table("kept_outfits").to_pylist()}


def test_the_default_keeps_fashion_and_gives_every_other_row_a_reason(labels):
    assert "unknown categories: 99999" in cli("filter", labels).stderr
    assert kept(labels) == {1: [11, 13], 3: list(range(32, 40)), 4: [41, 42], 5: [51, 52, 53], 9: [91, 92]}
    assert pd.read_parquet(labels / "rejects").groupby(["kind", "reason"]).size().to_dict() == {
        ("item", "beauty category"): 1,
        ("item", "other category"): 4,
        ("item", "outfit rejected"): 1,
        ("item", "beyond max items"): 1,
        ("outfit", "too few items"): 2,
    }
    assert polyprep.info(labels)["steps"]["filter"]["summary"]["splits"]["train"]["altered_share"] == 0.5


@pytest.mark.parametrize(
    ("settings", "first"),
    [
        ({"keep": "fashion+beauty"}, [11, 12, 13]),
        ({"keep": "all"}, [11, 12, 13, 14]),
        ({"keep": "all", "max_items": 3}, [11, 12, 13]),
        ({"min_items": 3}, None),
    ],
)
def test_groups_and_sizes(labels, settings, first):
    assert kept(polyprep.filter(labels, **settings).path).get(1) == first


def test_disjoint_removes_the_overlap_that_the_audit_finds(labels):
    polyprep.filter(labels)
    assert polyprep.audit(labels)["overlap"][0]["products"] == 1
    polyprep.filter(labels, disjoint=True)
    assert polyprep.audit(labels)["overlap"][0]["products"] == 0
    assert (kept(labels)[5], kept(labels)[9]) == ([52, 53], [91, 92])


def test_a_users_taxonomy_replaces_rows(labels, tmp_path):
    (tmp_path / "mine.csv").write_text(f"My table\n\nCategory ID;Group\n{SOFA};Fashion\n;\n", "utf-8-sig")
    assert kept(polyprep.filter(labels, taxonomy=tmp_path / "mine.csv").path)[1] == [11, 13, 14]
    (tmp_path / "mine.csv").write_text("category_id,group\n3,cloth\n")
    assert "category '3'" in cli_error("filter", labels, "--taxonomy", tmp_path / "mine.csv")


def test_missing_images(own_raw, out):
    (own_raw / "images/200000000/1.jpg").unlink()
    first = polyprep.build(own_raw, out).table("kept_outfits")["item_ids"][0].as_py()
    assert first[0] == 2000000002
    assert 200000000 not in kept(polyprep.filter(out, missing_images="drop-outfit").path)
    assert kept(polyprep.filter(out, missing_images="keep").path)[200000000] == [2000000001, *first]


def test_too_many_missing_images_stop_the_run_and_name_the_cause(own_raw, own_dataset):
    before = contents(own_dataset)
    for folder in sorted((own_raw / "images").iterdir())[-24:]:
        shutil.rmtree(folder)
    assert "partial copy (gaps in valid, test" in cli_error("build", own_raw, own_dataset)
    assert contents(own_dataset) == before
    assert len(polyprep.build(own_raw, own_dataset, max_missing=0.5).kept()) == 56


def test_the_taxonomy_covers_the_real_categories(real_data):
    lines = (real_data / "maryland-labels/category_id.txt").read_text().splitlines()
    names, taxonomy = {line.split()[0]: line.split(" ", 1)[1] for line in lines}, read_taxonomy(BUILT_IN)
    assert taxonomy.keys() == names.keys()
    groups = {names[category]: group for category, (group, _) in taxonomy.items()}
    assert {groups[name] for name in ("Wedding Dresses", "Bikinis", "Bras", "Men's Jeans", "Briefcases")} == {"fashion"}
    assert (groups["Dressers"], groups["Mascara"]) == ("other", "beauty")


def test_a_taxonomy_without_semantic_categories_keeps_the_built_in_ones(labels, tmp_path):
    (tmp_path / "mine.csv").write_text(f"category_id,group\n{TOP},fashion\n")
    items = polyprep.filter(labels, taxonomy=tmp_path / "mine.csv").table("kept_items").to_pandas()
    assert set(items["semantic_category"][items["category_id"] == TOP]) == {"tops"}


def test_a_taxonomy_may_have_its_ids_as_floats(own_dataset, tmp_path):
    (tmp_path / "taxonomy.csv").write_text(f"category_id,group\n{TOP}.0,other\n")
    dataset = polyprep.filter(own_dataset, taxonomy=tmp_path / "taxonomy.csv")
    assert TOP not in dataset.table("kept_items")["category_id"].to_pylist()
