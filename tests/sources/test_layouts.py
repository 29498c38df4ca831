import io
import shutil
import tarfile

import pytest

import polyprep
from tests.support import cli, cli_error, contents, visible_files

LAYOUTS = {
    "<set_id>/<index>": "Deep/Er/{set_id}/{index}.JPEG",
    "<category>/<set_id>_<index>": "Re-PolyVore/{category_id}/{set_id}_{index}.png",
    "<tid>": "things/{tid}.webp",
}


def exported(dataset):
    return contents(dataset / "outfit_transformer")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_found_and_named(raw, built, tmp_path, out, layout):
    for item in polyprep.Dataset(built).table("items").to_pylist():
        path = tmp_path / "mirror" / LAYOUTS[layout].format(tid=item["product"][4:], **item)
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(raw / "images" / item["image_file"], path)
        for stray in (f"._{path.name}", "Thumbs.db", ".DS_Store", "0.jpg"):
            path.with_name(stray).write_text("stray")
    result = cli("build", raw, out, "--images", tmp_path / "mirror")
    assert f"laid out as {layout}," in result.stdout
    assert "(100.0%)" in result.stdout
    assert exported(out) == exported(built)


@pytest.mark.parametrize("archive_format", ["gztar", "zip"])
def test_an_archive_gives_the_bytes_of_its_folder(raw, built, tmp_path, out, archive_format):
    archive = shutil.make_archive(tmp_path / "dump", archive_format, raw.parent, raw.name)
    assert contents(polyprep.build(archive, out).path) == contents(built)
    assert not (out / ".polyprep/staged").exists()


def test_labels_and_images_may_be_separate_archives(own_raw, built, tmp_path, out):
    images = shutil.make_archive(tmp_path / "images", "zip", own_raw, "images")
    shutil.rmtree(own_raw / "images")
    polyprep.build(shutil.make_archive(tmp_path / "labels", "gztar", own_raw), out, images=images)
    assert contents(out) == contents(built)


def test_no_archive_member_is_written_under_its_name(raw, tmp_path):
    with tarfile.open(tmp_path / "dump.tar.gz", "w:gz") as archive:
        archive.add(raw / "valid_no_dup.json", "valid_no_dup.json")
        for name in ("../../escaped.txt", str(tmp_path / "absolute.txt")):
            member = tarfile.TarInfo(name)
            member.size = 2
            archive.addfile(member, io.BytesIO(b"hi"))
        link = tarfile.TarInfo("train_no_dup.json")
        link.type, link.linkname = tarfile.SYMTYPE, str(raw / "train_no_dup.json")
        archive.addfile(link)
    assert polyprep.build(tmp_path / "dump.tar.gz", tmp_path / "a/b/out").splits == ["valid"]
    assert not list(tmp_path.rglob("*.txt"))


def test_a_cut_archive_is_refused(raw, tmp_path, out):
    archive = tmp_path / shutil.make_archive(tmp_path / "dump", "gztar", raw)
    archive.write_bytes(archive.read_bytes()[:-5])
    assert "not a whole .zip or .tar archive" in cli_error("build", archive, out)


def test_images_that_match_nothing_or_clash_are_refused(own_raw, out):
    copy = shutil.copytree(own_raw / "images", own_raw / "thumbnails")
    next(iter(visible_files(copy).values())).write_text("another")
    assert "different images of one item" in cli_error("build", own_raw, out)
    (own_raw / "other").mkdir()
    (own_raw / "other/cat.jpg").write_text("")
    assert "no image belongs to an item" in cli_error("build", own_raw, out, "--images", own_raw / "other")


def test_labels_alone_build(raw, out):
    assert "Images: none" in cli("build", raw, out, "--no-images").stdout
    assert not (out / "outfit_transformer/images").exists()
    assert polyprep.verify(out).faults == []
