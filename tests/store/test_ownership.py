"""polyprep deletes or replaces only files that it made and that are unchanged."""

import os
import shutil
import signal
import stat
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import pytest

import polyprep
from tests.support import (
    SKIRT,
    TOP,
    cli,
    cli_error,
    contents,
    outfit,
    spawn,
    spawn_and_signal,
    write_dump,
    write_times,
)

NOTES = ["kept_outfits/notes.txt", "negatives/k7-star/test/why/notes.txt", "outfit_transformer/nondisjoint/mine.json"]


@pytest.fixture
def log(tmp_path):
    return polyprep.display.simulate(tmp_path / "log.csv", searches=40)


@pytest.fixture
def other_disk(tmp_path):
    if not os.path.isdir("/dev/shm") or os.stat("/dev/shm").st_dev == tmp_path.stat().st_dev:
        pytest.skip("needs a second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


def test_a_commit_goes_around_the_users_files(raw, own_dataset, out):
    for name in NOTES:
        (own_dataset / name).parent.mkdir(exist_ok=True)
        (own_dataset / name).write_text(name)
    polyprep.filter(own_dataset, keep="all")
    assert os.listdir(own_dataset / "outfit_transformer/nondisjoint") == ["mine.json"]
    polyprep.build(raw, own_dataset, keep="all")
    assert [(own_dataset / name).read_text() for name in NOTES] == NOTES
    ours = {name: sha256 for name, sha256 in contents(own_dataset).items() if name not in NOTES}
    assert ours == contents(polyprep.build(raw, out, keep="all").path)


@pytest.mark.parametrize("name", ["nondisjoint/test.json", "images/2000000001.jpg"])
def test_an_edited_file_is_neither_replaced_nor_deleted(raw, own_dataset, name):
    file = own_dataset / "outfit_transformer" / name
    edited, times = file.read_bytes()[::-1], file.stat()
    file.write_bytes(edited)
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    before = contents(own_dataset)
    assert f"{name}: changed since it was written" in cli_error("build", raw, own_dataset, "--keep", "all")
    assert contents(own_dataset) == before
    polyprep.filter(own_dataset, keep="all")  # which removes the export
    assert file.read_bytes() == edited
    file.unlink()
    assert polyprep.verify(polyprep.build(raw, own_dataset).path).faults == []


def test_edits_to_the_croissant_record_are_kept(own_dataset):
    (own_dataset / "croissant.json").write_text('{"creator": "me"}')
    polyprep.negatives(own_dataset, k=3)
    assert [path.read_text() for path in own_dataset.glob("croissant.edited-*.json")] == ['{"creator": "me"}']


@pytest.mark.parametrize("place", ["raw", "raw/polyvore", "dataset"])
def test_the_demo_leaves_real_data_alone(tmp_path, out, monkeypatch, place):
    monkeypatch.setattr("polyprep.workflows.demonstration.build", Mock(side_effect=KeyboardInterrupt))
    cli("demo", out, "--outfits", 20, status=130)
    if place == "dataset":
        polyprep.build(write_dump(tmp_path / "real", train=[outfit(1, TOP, SKIRT)]), out / place)
    else:
        shutil.rmtree(out / "raw")
        write_dump(out / place, train=[outfit(1, TOP, SKIRT)])
    before = contents(out)
    assert "name another folder" in cli_error("demo", out, "--outfits", 20)
    assert contents(out) == before


def test_an_output_replaces_only_an_earlier_output(log, tmp_path):
    ranked = tmp_path / "ranked.csv"
    for method in ("pmfp", "pmfl"):
        cli("display", "rerank", log, "--out", ranked, "--method", method)
    edited = ranked.read_text() + "my remark"
    ranked.write_text(edited)
    assert "has changed since" in cli_error("display", "rerank", log, "--out", ranked)
    (tmp_path / "index.html").write_text("my site")
    assert "did not write it" in cli_error("display", "engagement", log, "--report", tmp_path / "index.html")
    assert (ranked.read_text(), (tmp_path / "index.html").read_text()) == (edited, "my site")


@pytest.mark.parametrize(
    "name", ["run/weights.safetensors", "run/history.csv", "dataset/data_manifest.yaml", "dataset/items/new.parquet"]
)
def test_an_output_is_never_part_of_a_run_or_dataset(run, tmp_path, name):
    copy = shutil.copytree(run.parent, tmp_path / "copy")
    (tmp_path / "link.csv").symlink_to(copy / name)
    before = contents(copy)
    assert "is part of the" in cli_error("evaluate", copy / "run", "--scores", copy / name)
    assert "is part of the" in cli_error("style", copy / "run", "--out", tmp_path / "link.csv")
    assert contents(copy) == before


def test_an_output_is_never_the_photo_that_is_read(own_raw):
    photo = own_raw / "images/200000000/1.jpg"
    assert "is an input" in cli_error("display", "classify", photo, "--out", photo, status=2)


def test_pipes_links_and_devices_are_written_through(log, tmp_path):
    cli("display", "rerank", log, "--out", tmp_path / "plain.csv")
    expected, pipe, link = (tmp_path / "plain.csv").read_bytes(), tmp_path / "pipe", tmp_path / "link.csv"
    link.symlink_to("target.csv")
    cli("display", "rerank", log, "--out", link)
    assert (link.is_symlink(), (tmp_path / "target.csv").read_bytes()) == (True, expected)
    os.mkfifo(pipe)
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_bytes)
        cli("display", "rerank", log, "--out", pipe)
    assert (pipe.is_fifo(), received.result()) == (True, expected)
    (tmp_path / "null").symlink_to(os.devnull)
    cli("display", "rerank", log, "--out", tmp_path / "null", "--report", tmp_path / "null")
    assert stat.S_ISCHR((tmp_path / "null").stat().st_mode)
    assert spawn("display", "rerank", log, "--out", "/dev/fd/1").stdout.startswith("session_id,position")


@pytest.mark.parametrize("is_noted", [True, False])
def test_nothing_is_written_inside_the_dump(own_raw, out, is_noted):
    polyprep.build(own_raw, out)
    if not is_noted:
        shutil.rmtree(out / ".polyprep")
    before = write_times(own_raw)
    for command in (
        ["export", out, own_raw / "export"],
        ["normalize", out, "--reference", out, "--write", own_raw / "images/matched"],
        ["train", out, own_raw / "run"],
        ["report", out, "--out", own_raw / "report.html"],
    ):
        assert "never written to" in cli_error(*command)
    assert write_times(own_raw) == before


@pytest.mark.parametrize("linked", ["outfit_transformer", "outfit_transformer/images", "kept_items"])
@pytest.mark.slow
def test_a_part_that_is_linked_to_another_disk_is_updated_there(raw, own_dataset, other_disk, out, linked):
    (own_dataset / linked).symlink_to(shutil.move(own_dataset / linked, other_disk / "part"))
    polyprep.filter(own_dataset, max_items=3)
    killed = spawn_and_signal(signal.SIGKILL, 2, "os.rename", "new-", "build", raw, own_dataset, "--max-items", 4)
    assert killed.returncode == -signal.SIGKILL
    polyprep.build(raw, own_dataset, max_items=4)
    assert (own_dataset / linked).is_symlink()
    assert contents(other_disk / "part") == contents(polyprep.build(raw, out, max_items=4).path / linked)
    assert polyprep.verify(own_dataset).faults == []


def test_a_broken_link_is_named_and_the_dataset_stays_whole(raw, own_dataset, tmp_path):
    polyprep.filter(own_dataset, keep="all")
    (own_dataset / "outfit_transformer").symlink_to(tmp_path / "unmounted/export")
    assert "broken link" in cli_error("build", raw, own_dataset)
    assert polyprep.verify(own_dataset).faults == []


def test_files_that_a_power_cut_emptied_are_made_again(raw, built, own_dataset):
    work = own_dataset / ".polyprep"
    (work / "commit.json").touch()
    for file in [*work.rglob("*"), own_dataset / "outfit_transformer/images/2000000001.jpg"]:
        if file.is_file():
            file.write_bytes(b"")
    assert contents(polyprep.build(raw, own_dataset).path) == contents(built)


def test_the_new_files_and_the_journal_are_synced_before_the_old_version_goes(own_dataset, monkeypatch):
    manifest, synced, fsync = own_dataset / "data_manifest.yaml", set(), os.fsync
    old = manifest.read_bytes()

    def record(descriptor):
        if manifest.read_bytes() == old:
            journal = own_dataset / ".polyprep/commit.json"
            synced.add((os.fstat(descriptor).st_ino, journal.exists()))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", record)
    polyprep.filter(own_dataset, keep="all")
    assert ((own_dataset / "kept_items/test/part-00000.parquet").stat().st_ino, False) in synced
    assert ((own_dataset / ".polyprep").stat().st_ino, True) in synced
    assert (manifest.stat().st_ino, True) in synced


def test_threads_may_write_one_path(log, tmp_path):
    result = polyprep.display.engagement(log)
    page = polyprep.report(result, tmp_path / "first.html").read_bytes()
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(8) as pool:
        patch.setattr("polyprep.reports.display_pages.engagement_page", lambda _: type("", (), {"html": page.decode}))
        list(pool.map(lambda _: polyprep.report(result, tmp_path / "page.html"), range(200)))
    assert (tmp_path / "page.html").read_bytes() == page
    assert not list(tmp_path.glob(".*"))
