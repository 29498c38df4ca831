"""Running a command again keeps what the dataset has, and leaves nothing stale."""

import hashlib
import shutil
from functools import partial

import datasets
import pyarrow.parquet as pq
import pytest

import polyprep
from polyprep.curate import taxonomy
from polyprep.store.settings import fingerprint
from tests.support import (
    BAG,
    ROOT,
    SHOES,
    SKIRT,
    SOFA,
    TOP,
    cli,
    cli_error,
    contents,
    edit_json,
    noise,
    outfit,
    write_dump,
    write_times,
)

pytestmark = pytest.mark.slow  # each test builds several times
REFERENCE = {"mean": [0.62, 0.6, 0.58], "std": [0.3, 0.28, 0.3]}


@pytest.fixture
def apart(own_raw, tmp_path, out):
    """Labels, and images elsewhere, built into `out`."""
    images = shutil.move(own_raw / "images", tmp_path / "images")
    polyprep.build(own_raw, out, images=images)
    return own_raw, images


@pytest.mark.parametrize("loss", [None, "the images", "the note"])
@pytest.mark.parametrize("command", ["build", "convert", "reset", "recipe"])
def test_stored_images_outlast_a_rerun_that_does_not_name_them(apart, built, out, loss, command):
    labels, images = apart
    if loss:
        shutil.rmtree(images if loss == "the images" else out / ".polyprep")
    recipe = ["run", ROOT / "pipelines/default.yaml", "--set", f"raw={labels}", "--set", f"dataset={out}"]
    cli(*{"reset": ["build", labels, out, "--reset"], "recipe": recipe}.get(command, [command, labels, out]))
    assert contents(out) == contents(built)


def test_new_labels_take_the_stored_place_of_the_images_or_are_refused(apart, out):
    labels, images = apart
    edit_json(labels / "test_no_dup.json", list.pop)
    assert polyprep.build(labels, out).has_images
    edit_json(labels / "test_no_dup.json", list.pop)
    shutil.rmtree(images)
    before = contents(out)
    assert "--no-images to drop them" in cli_error("build", labels, out)
    assert contents(out) == before
    assert not polyprep.build(labels, out, no_images=True).has_images


def test_build_keeps_each_stored_setting_until_it_is_reset(raw, built, tmp_path, out):
    (tmp_path / "mine.csv").write_text(f"category_id,group\n{TOP},beauty\n")
    polyprep.build(raw, out, taxonomy=tmp_path / "mine.csv", strategy="k", seed=1, export=False)
    (tmp_path / "mine.csv").unlink()
    polyprep.filter(out, disjoint=True)
    polyprep.normalize(out, reference=REFERENCE)
    polyprep.normalize(out, mode="standardize")
    before = write_times(out)
    assert "up to date" in cli("build", raw, out).stderr
    assert write_times(out) == before

    cli("build", raw, out, "-k", 3, "--no-disjoint", "--export")
    steps = {name: step["settings"] for name, step in polyprep.info(out)["steps"].items()}
    assert (steps["filter"]["taxonomy"], steps["filter"]["disjoint"]) == ({str(TOP): ["beauty", None]}, False)
    assert (steps["normalize"]["mode"], steps["export/labels"]["negatives"]) == ("standardize", "k3-seed1")
    cli("build", raw, out, "--reset")
    assert contents(out / "outfit_transformer") == contents(built / "outfit_transformer")
    assert polyprep.Dataset(out).fingerprint == polyprep.Dataset(built).fingerprint


def test_a_named_set_is_not_redrawn_with_other_settings_unasked(own_dataset):
    drawn = contents(polyprep.negatives(own_dataset, name="mine", seed=5).path)
    assert contents(polyprep.negatives(own_dataset, name="mine").path) == drawn
    assert contents(polyprep.negatives(own_dataset, name="mine", reset=True).path) != drawn


def test_a_recipe_states_the_whole_dataset(raw, built, own_dataset):
    polyprep.filter(own_dataset, keep="all")
    polyprep.run(ROOT / "pipelines/default.yaml", raw=raw, dataset=own_dataset)
    assert contents(own_dataset) == contents(built)


def test_datasets_serves_the_new_rows_after_a_filter(own_dataset, tmp_path):
    def largest():
        return max(map(len, datasets.load_dataset(str(own_dataset), cache_dir=tmp_path)["train"]["item_ids"]))

    assert largest() > 3
    polyprep.filter(own_dataset, max_items=3)
    assert largest() == 3


def test_an_outdated_report_goes_and_an_edited_one_is_kept(own_dataset):
    page = polyprep.report(own_dataset)
    polyprep.filter(own_dataset, max_items=3)
    assert not list(own_dataset.glob("*.html"))
    page.write_text("my remarks")
    polyprep.filter(own_dataset, max_items=4)
    assert [(path != page, path.read_text()) for path in own_dataset.glob("*.html")] == [(True, "my remarks")]


def change_the_taxonomy(monkeypatch, folder, category):
    text = taxonomy.BUILT_IN.read_text()
    changed = text.replace(f"\n{category},fashion,", f"\n{category},other,")
    (folder / "taxonomy.csv").write_text(changed.replace(f"\n{SOFA},other,", f"\n{SOFA},beauty,"))
    monkeypatch.setattr(taxonomy, "BUILT_IN", folder / "taxonomy.csv")


def test_a_new_built_in_taxonomy_gives_a_new_fingerprint(raw, built, own_dataset, tmp_path, out, monkeypatch):
    change_the_taxonomy(monkeypatch, tmp_path, TOP)
    rebuilt = polyprep.build(raw, own_dataset)
    assert rebuilt.fingerprint != polyprep.Dataset(built).fingerprint
    assert contents(rebuilt.path) == contents(polyprep.build(raw, out).path)


def test_a_new_version_with_the_same_result_keeps_runs_valid(raw, built, own_dataset, tmp_path, monkeypatch):
    change_the_taxonomy(monkeypatch, tmp_path, category=None)
    assert polyprep.build(raw, own_dataset).fingerprint == polyprep.Dataset(built).fingerprint


def test_the_same_tables_from_another_parquet_writer_keep_runs_valid(raw, built, own_dataset, tmp_path, monkeypatch):
    change_the_taxonomy(monkeypatch, tmp_path, category=None)
    monkeypatch.setattr(pq, "write_table", partial(pq.write_table, write_page_checksum=True))
    rebuilt = polyprep.build(raw, own_dataset)
    assert contents(rebuilt.path / "kept_items") != contents(built / "kept_items")
    assert rebuilt.fingerprint == polyprep.Dataset(built).fingerprint
    assert polyprep.verify(rebuilt).faults == []


def test_other_rows_with_the_same_counts_give_a_new_fingerprint(raw, built, own_dataset, tmp_path, monkeypatch):
    write_table = pq.write_table

    def write_rejects_backwards(table, *arguments, **options):
        write_table(table[::-1] if "reason" in table.column_names else table, *arguments, **options)

    change_the_taxonomy(monkeypatch, tmp_path, category=None)
    monkeypatch.setattr(pq, "write_table", write_rejects_backwards)
    assert polyprep.build(raw, own_dataset).fingerprint != polyprep.Dataset(built).fingerprint


def test_an_export_of_older_code_is_written_again(tmp_path, out):
    dataset = shutil.copytree(ROOT / "tests/fixtures/format-1/dataset", tmp_path / "dataset")
    manifest, metadata = polyprep.export(dataset, out) / "data_manifest.yaml", out / "item_metadata.json"
    right = metadata.read_bytes()
    older = right.replace(b"jacket", b"JACKET")
    metadata.write_bytes(older)
    text = manifest.read_text().replace(hashlib.sha256(right).hexdigest(), hashlib.sha256(older).hexdigest())
    manifest.write_text(text.replace("    version: '2'\n", ""))
    assert (polyprep.export(dataset, out) / "item_metadata.json").read_bytes() == right != older


# If this test fails, a step now gives another result. Raise that step's VERSION, then record both here.
RESULTS = {
    "convert": ("2.2", "7c58cadf1fe3e511d0b1"),
    "filter": ("1.68384aedcf987a011d6b", "d01ff949e0bb7bf2efd3"),
    "stats": ("1", "51fb0a4af2a53a7ba6df"),
    "normalize": ("1", "98d679ceaaec3b1786cf"),
    "negatives/k7-star": ("1", "6ff0072dd7098dee5b7b"),
    "export/labels": ("2", "d5dbf659e47b2e4232aa"),
}


def test_a_step_gives_another_result_only_under_another_version(tmp_path, out):
    looks = [outfit(number, TOP, SKIRT, SOFA, SHOES, BAG) for number in range(1, 9)]
    raw = write_dump(tmp_path / "raw", train=looks)
    for number in range(40):
        noise(number).save(raw / f"{1 + number // 5}_{1 + number % 5}.bmp")
    dataset, results = polyprep.build(raw, out, reference=REFERENCE), {}
    for name in ("convert", "filter", "stats", "normalize", "negatives/k7-star", "export/labels"):
        step = dataset.step(name)
        # Rows and not bytes, which name pyarrow's version.
        tables = [dataset.table(output).to_pydict() for output in step.outputs if "outfit_transformer" not in output]
        texts = [record.sha256 for file, record in sorted(step.files.items()) if file.endswith(".json")]
        results[name] = (step.version, fingerprint(step.summary, repr(tables), texts))
    assert results == RESULTS
