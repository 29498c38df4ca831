import os
import resource
import signal

import pytest

import polyprep
from polyprep.dataset import photo_shards
from polyprep.store.draft import edit
from tests.support import cli, cli_error, contents, noise, spawn, spawn_and_signal, write_times

pytestmark = pytest.mark.slow  # each test builds several times
KILL_POINTS = [
    (1, "open", ".polyprep"),  # the ownership marker
    (1, "open", "photo_histograms"),
    (1, "open", "kept_items"),
    (100, "open", "outfit_transformer/images"),
    (1, "os.rename", "commit.json"),
    (3, "os.rename", "staged/"),
    (1, "os.rename", "trash/data_manifest.yaml"),
    (2, "os.remove", "commit.json"),
]


def assert_whole_or_unfinished(path, *versions):
    if (path / "data_manifest.yaml").exists():
        assert contents(path) in versions
    else:
        assert "unfinished" in cli_error("info", path)


@pytest.mark.parametrize("point", KILL_POINTS, ids=str)
def test_a_killed_first_build_resumes_to_the_same_bytes(raw, built, out, point):
    assert spawn_and_signal(signal.SIGKILL, *point, "build", raw, out).returncode == -signal.SIGKILL
    assert_whole_or_unfinished(out, contents(built))
    assert contents(polyprep.build(raw, out).path) == contents(built)


@pytest.mark.parametrize("point", [*KILL_POINTS[2:5], (1, "os.rename", "trash"), (6, "os.rename", "trash")], ids=str)
def test_a_killed_rebuild_leaves_the_old_dataset_or_says_unfinished(raw, built, own_dataset, out, point):
    expected = contents(polyprep.build(raw, out, keep="all").path)
    killed = spawn_and_signal(signal.SIGKILL, *point, "build", raw, own_dataset, "--keep", "all")
    assert killed.returncode == -signal.SIGKILL
    assert_whole_or_unfinished(own_dataset, contents(built))
    assert contents(polyprep.build(raw, own_dataset, keep="all").path) == expected


def test_ctrl_c_exits_130_and_finished_shards_are_not_redone(raw, built, out):
    interrupted = spawn_and_signal(signal.SIGINT, 1, "open", "kept_items", "build", raw, out)
    assert (interrupted.returncode, interrupted.stderr.count("\n")) == (130, 1)
    shard = next(out.glob(".polyprep/staged/*/photos/*")).stat()
    assert contents(polyprep.build(raw, out).path) == contents(built)
    assert (out / "photos/part-00000.parquet").stat().st_mtime_ns == shard.st_mtime_ns


def test_a_write_that_fails_as_on_a_full_disk_gives_one_line_and_loses_nothing(own_raw, built, own_dataset):
    noise(0).save(own_raw / "images/200000000/1.jpg")
    limit = (resource.RLIMIT_FSIZE, (300_000, 300_000))
    failed = spawn("build", own_raw, own_dataset, preexec_fn=lambda: resource.setrlimit(*limit))
    assert (failed.returncode, failed.stderr.count("\n"), str(own_dataset) in failed.stderr) == (1, 1, True)
    assert contents(own_dataset) == contents(built)
    assert polyprep.verify(polyprep.build(own_raw, own_dataset).path).faults == []


def test_the_bytes_do_not_depend_on_the_workers(raw, tmp_path, monkeypatch):
    monkeypatch.setattr(photo_shards, "SHARD_OWNERS", 20)
    one, five = (contents(polyprep.build(raw, tmp_path / str(jobs), jobs=jobs).path) for jobs in (1, 5))
    assert one == five
    assert "photos/part-00009.parquet" in one


def test_a_rerun_does_nothing_and_a_change_redoes_only_what_depends_on_it(own_raw, tmp_path, out, monkeypatch):
    monkeypatch.setattr(photo_shards, "SHARD_OWNERS", 243)  # those of train
    polyprep.build(own_raw, out)

    def rewritten(*flags):
        before = write_times(out)
        cli("build", own_raw, out, *flags)
        return {name for name, time in write_times(out).items() if before.get(name) != time}

    assert rewritten() == set()
    assert not [name for name in rewritten("-k", 3) if "images" in name or name.startswith(("kept", "photo"))]
    assert not [name for name in rewritten("--keep", "all") if name.startswith(("photo", "items"))]
    image = own_raw / "images/300000000/1.jpg"
    times = image.stat()
    noise(0).save(image)
    os.utime(image, ns=(times.st_atime_ns, times.st_mtime_ns))
    redone = rewritten("--keep", "all")
    assert [name for name in redone if name.startswith("photos")] == ["photos/part-00001.parquet"]
    assert "outfit_transformer/images/2000000001.jpg" not in redone
    fresh = polyprep.build(own_raw, tmp_path / "fresh", keep="all", k=3).path
    assert contents(out) == contents(polyprep.negatives(fresh).path)


def test_a_new_filter_redoes_the_negatives_and_removes_the_old_export(raw, own_dataset, out):
    assert "outdated export" in cli("filter", own_dataset, "--keep", "all").stderr
    assert contents(own_dataset) == contents(polyprep.build(raw, out, keep="all", export=False).path)
    cli("export", own_dataset, own_dataset / "outfit_transformer")
    assert contents(own_dataset) == contents(polyprep.build(raw, out, export=True).path)


def test_single_steps_give_the_tables_of_build(raw, built, out):
    for command in (["convert", raw], ["filter"], ["negatives"]):
        cli(*command, out)
    assert contents(out).items() - contents(built).items() == {
        ("data_manifest.yaml", contents(out)["data_manifest.yaml"])
    }


def test_a_deleted_file_is_made_again(raw, built, own_dataset):
    for name in ("photos/part-00000.parquet", "outfit_transformer/images/2000000001.jpg"):
        (own_dataset / name).unlink()
    assert contents(polyprep.build(raw, own_dataset).path) == contents(built)


def test_a_second_writer_is_told(own_dataset):
    with edit(own_dataset, "dataset"):
        second = spawn("filter", own_dataset)
    assert (second.returncode, "another polyprep command is writing" in second.stderr) == (1, True)


def test_folders_of_others_and_the_dump_are_never_written_to(own_raw, own_dataset, tmp_path):
    mine = tmp_path / "mine"
    mine.mkdir()
    (mine / "thesis.tex").write_text("years of work")
    dump = write_times(own_raw)
    assert "did not make it" in cli_error("build", own_raw, mine)
    assert "did not make it" in cli_error("export", own_dataset, mine)
    assert "holds a polyprep dataset" in cli_error("export", own_dataset, own_dataset)
    assert "never written to" in cli_error("build", own_raw, own_raw / "out")
    assert (os.listdir(mine), write_times(own_raw)) == (["thesis.tex"], dump)
