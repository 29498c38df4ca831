import shutil

import pytest

import polyprep
from tests.support import BAG, TOP, cli, outfit, write_dump

CUES = ("size", "categories", "frequency")


@pytest.mark.parametrize("cue", CUES)
def test_a_shortcut_planted_in_the_benchmark_is_found(tmp_path, out, cue):
    outfits = [outfit(n, TOP, BAG, TOP, TOP, tids=[n, 100 + n, 200 + n, 999]) for n in range(10, 40)]
    negative = {"size": "0 {0}_1 {0}_2 {0}_3", "categories": "0 {0}_1 {0}_3", "frequency": "0 {0}_4 {0}_2"}[cue]
    lines = [line.format(n) for n in range(10, 40) for line in ("1 {0}_1 {0}_2", negative)]
    raw = write_dump(tmp_path / "raw", test=outfits)
    (raw / "fashion_compatibility_prediction.txt").write_text("\n".join(lines))
    drawn, benchmark = polyprep.audit(polyprep.build(raw, out).path)["shortcuts"]
    assert (benchmark[cue], drawn["size"], drawn["categories"]) == (1, 0.5, 0.5)


def test_identical_images_under_other_product_ids_are_found(own_raw, out):
    shutil.copy(own_raw / "images/200000000/1.jpg", own_raw / "images/400000000/1.jpg")
    polyprep.build(own_raw, out)
    assert [(pair["products"], pair["images"]) for pair in polyprep.audit(out)["overlap"]] == [(0, 0), (0, 1), (0, 0)]
    polyprep.build(own_raw, out, disjoint=True)
    assert polyprep.audit(out)["overlap"][1]["images"] == 0
    assert (out / "outfit_transformer/disjoint").is_dir()


def test_overlap_is_unknown_without_product_ids_or_images(tmp_path, out):
    outfits = [outfit(1, TOP, BAG), outfit(2, TOP, BAG)]
    for item in outfits[0]["items"] + outfits[1]["items"]:
        del item["image"]
    polyprep.build(write_dump(tmp_path / "raw", train=outfits[:1], test=outfits[1:]), out)
    assert cli("audit", out).stdout.count("unknown") == 3


def test_no_strategy_has_a_shortcut_on_the_real_labels(real_data, out):
    polyprep.build(real_data / "maryland-labels", out, export=False)
    for strategy in ("k", "k**"):
        polyprep.negatives(out, strategy=strategy)
    found = polyprep.audit(out)
    assert [row[cue] for row in found["shortcuts"] for cue in CUES] == pytest.approx([0.5] * 18, abs=0.03)
    assert found["unresolved_benchmarks"][0]["resolved"] < 0.95
