import json

import numpy as np
import pytest
from PIL import Image

import polyprep
from tests.support import cli, cli_error, cli_json, contents, noise, pooled_moments, read_json

REFERENCE = {"mean": [0.62, 0.6, 0.58], "std": [0.3, 0.28, 0.3]}


def test_a_folder_is_pooled_over_pixels_and_bad_files_are_named(tmp_path):
    for seed, size in enumerate([(5, 7), (60, 90), (33, 2)]):
        noise(seed, size).point(lambda level, seed=seed: level // (seed + 1)).save(tmp_path / f"{seed}.PNG")
    mean, std = pooled_moments(list(tmp_path.iterdir()))
    (tmp_path / "broken.jpg").write_text("no")
    result = cli("stats", tmp_path, "--json")
    assert json.loads(result.stdout) == {
        "mean": pytest.approx(mean, abs=1e-12),
        "std": pytest.approx(std, abs=1e-12),
        "images": 3,
        "pixels": 35 + 5400 + 66,
    }
    assert "broken.jpg (not an image)" in result.stderr


def test_a_dataset_defaults_to_its_kept_train_items(raw, built):
    kept = polyprep.Dataset(built).table("kept_items", split="train").to_pylist()
    mean, std = pooled_moments([raw / f"images/{item['set_id']}/{item['index']}.jpg" for item in kept])
    found = polyprep.stats(built)
    assert (found.images, found.mean, found.std) == (len(kept), pytest.approx(mean), pytest.approx(std))


def test_without_a_train_split_statistics_cover_all(own_raw, out):
    (own_raw / "train_no_dup.json").unlink()
    polyprep.build(own_raw, out)
    assert polyprep.stats(out) == polyprep.stats(out, split="all") != polyprep.stats(out, split="test")
    assert "no train split" in cli_error("stats", out, "--split", "train")


def test_match_reaches_the_reference_in_written_and_exported_images(own_dataset, tmp_path):
    (tmp_path / "reference.json").write_text(json.dumps(REFERENCE))
    shards = contents(own_dataset / "photos")
    cli("normalize", own_dataset, "--reference", tmp_path / "reference.json", "--write", tmp_path / "written")
    polyprep.export(own_dataset, tmp_path / "export")
    for folder in ("written", "export"):
        mean, std = pooled_moments((tmp_path / folder / "images").iterdir())
        assert [*mean, *std] == pytest.approx(REFERENCE["mean"] + REFERENCE["std"], abs=1 / 255)
    assert contents(own_dataset / "photos") == shards != {}


def test_match_on_train_is_solved_on_train_alone(own_dataset, tmp_path):
    polyprep.normalize(own_dataset, reference=REFERENCE, match_on="train", write=tmp_path / "written")
    mean, std = pooled_moments((tmp_path / "written/images").glob("2*"))
    assert [*mean, *std] == pytest.approx(REFERENCE["mean"] + REFERENCE["std"], abs=0.3 / 255)


def test_matching_a_dataset_to_itself_keeps_its_bytes(built, own_dataset, out):
    polyprep.normalize(own_dataset, reference=built / "outfit_transformer/images")
    assert contents(polyprep.export(own_dataset, out) / "images") == contents(built / "outfit_transformer/images")


def test_an_unreachable_reference_is_reported(own_dataset, tmp_path):
    (tmp_path / "far.json").write_text(json.dumps({"mean": [0.98] * 3, "std": [0.45] * 3}))
    assert "out of these images' reach" in cli("normalize", own_dataset, "--reference", tmp_path / "far.json").stderr


def test_standardize_writes_arrays_and_exports_the_originals(built, own_dataset, tmp_path):
    polyprep.normalize(own_dataset, reference=REFERENCE, mode="standardize", write=tmp_path / "arrays")
    export = polyprep.export(own_dataset, tmp_path / "export")
    assert contents(export / "images") == contents(built / "outfit_transformer/images")
    assert read_json(export / "normalization.json") == REFERENCE | {"mode": "standardize"}
    pixels, ids = (np.load(tmp_path / f"arrays/arrays/test-part-00000{end}") for end in (".npy", ".ids.npy"))
    assert (pixels.shape, pixels.dtype) == ((len(ids), 3, 224, 224), np.float16)
    original = Image.open(export / f"images/{ids[0]}.jpg")
    covered = min(original.size) / max(original.size)
    padded = np.asarray(original).mean(axis=(0, 1)) / 255 * covered + 1 - covered
    restored = pixels[0].astype(float).mean(axis=(1, 2)) * REFERENCE["std"] + REFERENCE["mean"]
    assert restored == pytest.approx(padded, abs=0.005)


def test_a_reference_in_levels_is_refused(own_dataset, tmp_path):
    (tmp_path / "levels.json").write_text(json.dumps({"mean": [180, 170, 160], "std": [80, 80, 80]}))
    assert "from 0 to 1" in cli_error("normalize", own_dataset, "--reference", tmp_path / "levels.json")


def test_real_sample_statistics(real_data, out):
    polyprep.build(real_data / "maryland-sample", out, keep="all")
    assert cli_json("stats", out, "--split", "all") == {
        "images": 255,
        "pixels": 28_089_619,
        "mean": pytest.approx([0.707673, 0.654921, 0.635690], abs=1e-6),
        "std": pytest.approx([0.330389, 0.350405, 0.356586], abs=1e-6),
    }
    reference = {"mean": [0.7577, 0.7049, 0.6857], "std": [0.30, 0.32, 0.33]}
    polyprep.normalize(out, reference=reference, write=out.parent / "written")
    mean, std = pooled_moments((out.parent / "written/images").iterdir())
    assert [*mean, *std] == pytest.approx(reference["mean"] + reference["std"], abs=1 / 255)
