"""Datasets and runs of each released format keep opening. The fixtures are generated data, and are never rewritten."""

import shutil
import signal
import subprocess
import sys

import datasets
import pyarrow.parquet as pq
import pytest

import polyprep
from tests.support import (
    ROOT,
    cached_features,
    cli,
    cli_error,
    contents,
    obey_permissions,
    read_json,
    spawn,
    spawn_and_signal,
)

FIXTURES = ROOT / "tests/fixtures"
ENCODER = str(next(FIXTURES.glob("format-1/run/encoders/*/tiny-clip")))
EMBED = ["--image-encoder", ENCODER, "--text-encoder", ENCODER]


@pytest.fixture(params=["format-1", "format-2"])
def stored(tmp_path, request):
    return shutil.copytree(FIXTURES / request.param, tmp_path / "stored")


@pytest.fixture
def old(tmp_path):
    """A format 1 dataset with a missing and a broken photo, two negative sets, an export and cached features."""
    return shutil.copytree(FIXTURES / "format-1-full/dataset", tmp_path / "old")


@pytest.fixture
def upgraded(tmp_path):
    return polyprep.Dataset(shutil.copytree(FIXTURES / "format-1-full/dataset", tmp_path / "upgraded"))


def test_the_dataset_is_whole_and_can_be_built_on(stored, out):
    dataset, expected = polyprep.Dataset(stored / "dataset"), read_json(stored / "expected.json")
    assert polyprep.verify(dataset.path).faults == []
    assert polyprep.stats(dataset.path).mean == expected["mean"]
    assert dataset.table("negatives/k7-star", split="test")["item_ids"].to_pylist() == expected["examples"]
    polyprep.filter(dataset.path, keep="all")
    item_ids = dataset.table("items")["item_id"].unique()
    assert len(contents(polyprep.export(dataset.path, out) / "images")) == len(item_ids)


@pytest.mark.slow
def test_the_run_gives_the_scores_that_it_gave(stored):
    expected = read_json(stored / "expected.json")
    assert polyprep.verify(stored / "run").faults == []
    assert polyprep.evaluate(stored / "run")["auc"] == pytest.approx(expected["auc"])
    result = polyprep.score(stored / "run", item_id=expected["examples"][0], style="boho", device="cpu")
    assert [result.score, result.styles["boho"]] == pytest.approx(expected["score"], abs=1e-3)


def test_every_table_and_column_of_format_1_reads_as_it_did(old, upgraded):
    tables = {path.parent.relative_to(old) for path in old.rglob("part-*.parquet")}
    assert len(tables) > 20
    for folder in tables:
        split = folder.name if folder.name in upgraded.splits else None
        before = pq.read_table(old / folder)
        after = upgraded.table((folder.parent if split else folder).as_posix(), before.column_names, split)
        if "image" in before.column_names:
            before, after = (table.flatten().drop_columns("image.path") for table in (before, after))
        assert after.to_pylist() == before.to_pylist(), folder
    assert contents(upgraded.path / "outfit_transformer") == contents(old / "outfit_transformer")
    assert (polyprep.verify(upgraded).faults, polyprep.info(upgraded)["format_version"]) == ([], 2)
    assert not (upgraded.path / "images").exists()


def test_building_it_again_keeps_its_fingerprints(upgraded):
    before = upgraded.folder.fingerprints("convert", "filter", "negatives/k7-star", "negatives/k2")
    audit = polyprep.audit(upgraded)
    assert polyprep.build(FIXTURES / "format-1-full/raw", upgraded).folder.fingerprints(*before) == before
    assert polyprep.audit(upgraded) == audit  # the backdrops were measured, and are now stored


@pytest.mark.slow
def test_cached_features_are_kept_unless_the_encoder_gives_others(old, upgraded, monkeypatch):
    before = pq.read_table(next(old.glob("features/image-*"))).to_pylist()
    assert "Encoding" not in cli("embed", old, *EMBED).stderr
    after = cached_features(old)
    assert [after[row["key"]].tolist() for row in before] == [row["features"] for row in before]
    monkeypatch.setattr("polyprep.encode.cache.SPOT_CHECK_TOLERANCE", -1)
    assert "texts with" in cli("embed", upgraded, *EMBED).stderr


def test_edits_to_the_card_and_a_users_files_stay(old, tmp_path):
    card = old / "README.md"
    card.write_text(card.read_text().replace("pretty_name:", "license: mit\npretty_name:") + "\nMy own words.\n")
    for name in ("images/notes.txt", "report.html"):
        (old / name).write_text("mine")
    cli("info", old)
    assert ("license: mit" in card.read_text(), "My own words." in card.read_text()) == (True, True)
    assert [(old / name).read_text() for name in ("images/notes.txt", "report.html")] == ["mine"] * 2
    items, photos = (datasets.load_dataset(str(old), name, cache_dir=tmp_path)["train"] for name in ("items", "photos"))
    assert photos[items[0]["photo"]]["image"].width == items[0]["width"]
    polyprep.negatives(old, k=3)
    assert "My own words." in next(old.glob("README.edited-*")).read_text()


@pytest.mark.parametrize(
    "point",
    [
        (2, "open", "photo"),
        (1, "open", "features"),
        (1, "os.rename", "commit.json"),
        (2, "os.rename", "upgrade/"),
        (1, "os.rename", ".arrow"),
        (1, "os.rename", "trash/data_manifest.yaml"),
        (2, "os.remove", "commit.json"),
    ],
    ids=str,
)
@pytest.mark.slow
def test_a_killed_upgrade_is_finished_by_any_reader(old, upgraded, point):
    versions = [contents(old), contents(upgraded)]
    assert spawn_and_signal(signal.SIGKILL, *point, "info", old).returncode == -signal.SIGKILL
    assert not (old / "data_manifest.yaml").exists() or contents(old) in versions
    cli("stats", old)
    assert contents(old) == contents(upgraded)


@pytest.mark.slow
def test_readers_that_come_at_once_all_get_the_dataset(old, upgraded):
    readers = [subprocess.Popen([sys.executable, "-m", "polyprep", "stats", old]) for _ in range(3)]
    assert [reader.wait() for reader in readers] == [0, 0, 0]
    assert contents(old) == contents(upgraded)


@pytest.mark.slow
def test_upgrade_serves_a_read_only_folder(old, upgraded, out):
    before = contents(old)
    subprocess.run(["chmod", "-R", "a-w", old], check=True)
    refused, copied = (
        spawn(*command, preexec_fn=obey_permissions) for command in (["info", old], ["upgrade", old, out])
    )
    subprocess.run(["chmod", "-R", "u+w", old], check=True)
    assert (f"polyprep upgrade {old} DEST" in refused.stderr, copied.returncode) == (True, 0)
    assert (contents(old), contents(out)) == (before, contents(upgraded))
    assert "holds another dataset" in cli_error("upgrade", FIXTURES / "format-1/dataset", out)


@pytest.mark.slow
def test_a_copied_run_finds_its_dataset(stored, tmp_path):
    copy = polyprep.upgrade(stored / "run", tmp_path / "elsewhere")
    assert polyprep.evaluate(copy)["auc"] == pytest.approx(read_json(stored / "expected.json")["auc"])


def test_a_damaged_old_dataset_stays_as_it_is_until_it_is_built_again(old, tmp_path):
    (old / "images/test/part-00000.parquet").unlink()
    before = contents(old)
    assert "images/test/part-00000.parquet: missing" in cli_error("filter", old)
    labels = shutil.copytree(
        FIXTURES / "format-1-full/raw", tmp_path / "labels", ignore=shutil.ignore_patterns("*.jpg")
    )
    cli_error("build", labels, old)
    assert contents(old) == before
    assert polyprep.verify(polyprep.build(FIXTURES / "format-1-full/raw", old)).faults == []
