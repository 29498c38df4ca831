import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

import polyprep
from polyprep.scoring.styles import spread_between_extremes
from polyprep.training.style_words import KEYWORDS
from tests.support import cli, cli_error, cli_json, read_json

BOHO = [(None, "fringed suede bag"), (None, "paisley maxi dress"), (None, "crochet kimono")]


@pytest.fixture(scope="module")
def scorer(run):
    return polyprep.Scorer(run)


@pytest.fixture(scope="module")
def outfits(raw):
    """The train outfits as (image, text) pairs, with their titles."""
    return [
        (
            outfit["name"],
            [(raw / f"images/{outfit['set_id']}/{i['index']}.jpg", i["name"]) for i in outfit["items"][:3]],
        )
        for outfit in read_json(raw / "train_no_dup.json")
    ]


def test_the_formula_by_hand():
    found = spread_between_extremes(np.array([[0.1, 0.4, 0.25], [0.3, 0.3, 0.3], [-0.2, 0.2, 0.2]]))
    np.testing.assert_allclose(found, [[0, 1, 0.5], [0, 0, 0], [0, 1, 1]], atol=1e-6)


def test_a_copied_run_scores_without_its_dataset(run, outfits, tmp_path):
    copy = shutil.copytree(run, tmp_path / "elsewhere", ignore=shutil.ignore_patterns(".*"))
    (top, name), (skirt, _), (shoes, _) = outfits[0][1]
    result = cli_json("score", copy, "--item", top, name, "--item", "-", "maxi skirt", shoes, "--style", "Boho")
    assert result == vars(polyprep.score(run, [(top, name), (None, "maxi skirt"), shoes], style="boho"))
    assert 0 <= result["styles"]["boho"] <= result["score"] == pytest.approx(max(result["best_styles"].values()))
    photos_only = cli("score", copy, top, skirt, shoes, "--style", "boho")
    assert "There is no style" in photos_only.stderr
    assert "Compatibility: 0." in photos_only.stdout
    assert "--dataset" in cli_error("evaluate", copy)


def test_files_ids_batches_and_order_give_one_score(run, scorer, outfits, tmp_path):
    items = outfits[0][1]
    expected = pytest.approx(scorer.score([items])[0].score, abs=1e-5)
    (tmp_path / "look.csv").write_text("Image;Text\n" + "".join(f"{image};{text}\n" for image, text in items))
    (tmp_path / "look.json").write_text(json.dumps([{"image": str(image), "text": text} for image, text in items]))
    assert polyprep.score(run, outfit=tmp_path / "look.csv").score == expected
    assert polyprep.score(run, outfit=tmp_path / "look.json").score == expected
    by_id = polyprep.score(run, item_id=[2000000001, 2000000002, 2000000003])
    assert by_id.score == pytest.approx(expected.expected, abs=0.01)  # from the cache, which may be in bfloat16
    opened = [polyprep.Item(Image.open(image), text) for image, text in items[::-1]]
    assert scorer.score([outfits[1][1] * 2, opened])[1].score == expected


def test_a_sideways_phone_photo_scores_as_the_upright_one(scorer, outfits, tmp_path):
    (first, name), *rest = outfits[0][1]
    sideways, exif = Image.open(first).rotate(90, expand=True), Image.Exif()
    exif[0x0112] = 6
    sideways.save(tmp_path / "IMG.PNG", exif=exif)
    photos = [first, tmp_path / "IMG.PNG", Image.open(tmp_path / "IMG.PNG"), sideways]
    upright, from_file, opened, untagged = (scorer.score([[(photo, name), *rest]])[0].score for photo in photos)
    assert [from_file, opened] == pytest.approx([upright, upright], abs=1e-6)
    assert untagged != pytest.approx(upright, abs=1e-4)


@pytest.mark.parametrize("hide", [lambda item: item, lambda item: (item[0], None), lambda item: (None, item[1])])
def test_an_intruder_lowers_the_score_and_is_named_with_either_modality(scorer, outfits, hide):
    pairs = [
        (own, other)
        for (title, own), (theirs, other) in zip(outfits, outfits[7:], strict=False)
        if title[:4] != theirs[:4]
    ]
    real = scorer.score([list(map(hide, own)) for own, _ in pairs])
    mixed = scorer.score([list(map(hide, [*own[:2], other[2]])) for own, other in pairs])
    assert np.mean([a.score > b.score for a, b in zip(real, mixed, strict=True)]) > 0.65
    assert np.mean([result.least_fitting == 2 for result in mixed]) > 0.45


def test_methods_and_keywords(scorer):
    def styles(**settings):
        [result] = scorer.score([BOHO], **settings)
        return {keyword: value / result.score for keyword, value in result.styles.items()}

    calibrated, multi = styles(style=KEYWORDS), styles(style=KEYWORDS, method="multi")
    assert (max(calibrated, key=calibrated.get), min(calibrated.values())) == ("boho", 0)
    assert sum(value > 0.8 for value in multi.values()) > 1
    assert styles(style="hippie")["hippie"] > styles(style="athletic")["athletic"]
    assert styles(keywords="Bohemian, techno", style="bohemian") == {"bohemian": pytest.approx(1)}


def test_the_paper_method_is_the_plain_formula_on_cosines(scorer):
    from sentence_transformers import SentenceTransformer

    encode = SentenceTransformer(str(scorer.run.encoders["text"].folder)).encode
    cosines = encode(list(KEYWORDS)) @ encode([text for _, text in BOHO]).mean(axis=0)
    [result] = scorer.score([BOHO], style=KEYWORDS, method="paper")
    expected = result.score * (cosines - cosines.min()) / np.ptp(cosines)
    assert list(result.styles.values()) == pytest.approx(expected, abs=5e-3)  # the run may be in bfloat16


def test_a_split_is_scored_by_style(run, raw, tmp_path):
    cli("style", run, "--split", "train", "--names-only", "--style", "=cmd", "--out", tmp_path / "styles.csv")
    table, listed = pd.read_csv(tmp_path / "styles.csv"), read_json(raw / "train_no_dup.json")
    assert list(table) == ["outfit_id", "score", *KEYWORDS, "'=cmd"]
    assert table["outfit_id"].tolist() == [int(outfit["set_id"]) for outfit in listed]
    sporty = [outfit["name"].startswith("Sporty") for outfit in listed]
    assert roc_auc_score(sporty, table["sporty"] / table["score"]) > 0.8


def test_a_clip_folder_is_bundled_and_gives_style_from_images(own_dataset, outfits, tiny_clip, tmp_path, out):
    encoder = shutil.copytree(tiny_clip, tmp_path / "clip")
    polyprep.train(own_dataset, out, epochs=1, image_encoder=str(encoder), text_encoder="none")
    shutil.rmtree(encoder)
    result = polyprep.score(out, [image for image, _ in outfits[0][1]], style="goth")
    assert 0 <= result.styles["goth"] <= result.score
    assert polyprep.style(out).notna().all(axis=None)
    with pytest.raises(polyprep.PolyprepError, match="reads only image"):
        polyprep.score(out, BOHO)


def test_bad_outfits_are_named(run, outfits, tmp_path):
    photo = outfits[0][1][0][0]
    (tmp_path / "page.jpg").write_text("<html>")
    assert "2 to 8 items" in cli_error("score", run, photo, status=2)
    assert "2 to 8 items" in cli_error("score", run, *[photo] * 9, status=2)
    assert "page.jpg: not an image" in cli_error("score", run, photo, tmp_path / "page.jpg")
    assert "nowhere.jpg: no such file" in cli_error("score", run, photo, "nowhere.jpg")
    assert "not both" in cli_error("score", run, photo, "--batch", "outfits.csv", status=2)
    assert "has no item 5" in cli_error("score", run, photo, "--item-id", 5)


def test_an_outfit_file_is_read_under_any_usual_column_names(run, scorer, outfits, tmp_path):
    items = [(str(image), text) for image, text in outfits[0][1]]

    def score_file(name, text):
        (tmp_path / name).write_text(text)
        return pytest.approx(polyprep.score(run, outfit=tmp_path / name).score, abs=1e-5)

    both, names, photos = (
        result.score for result in scorer.score([items, [(None, t) for _, t in items], [i for i, _ in items]])
    )
    for keys in (("Image", "Text"), ("path", "name")):
        records = [dict(zip(keys, item, strict=True)) | {"price": 3, "tags": []} for item in items]
        assert score_file("look.json", json.dumps(records)) == both
    assert score_file("names.csv", "\n".join(["text", *(text for _, text in items)])) == names
    assert score_file("photos.csv", "\n".join(["image", *(image for image, _ in items)])) == photos
    (tmp_path / "look.json").write_bytes('[{"text": "café"}, {"text": "skirt"}]'.encode("cp1252"))
    assert "not UTF-8" in cli_error("score", run, "--outfit", tmp_path / "look.json")


def test_scores_go_to_parquet_by_its_suffix(run, tmp_path):
    polyprep.evaluate(run, scores=tmp_path / "scores.parquet")
    table = polyprep.style(run, out=tmp_path / "styles.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "styles.parquet"), table)
    assert pd.read_parquet(tmp_path / "scores.parquet")["label"].tolist() == [1, 0] * 11


@pytest.mark.parametrize("flag", ["--keywords", "--style"])
def test_keywords_are_counted_after_they_are_split_at_commas(run, flag):
    keywords = ",".join(f"style {number}" for number in range(1001))
    items = ["--item", "-", "lace blouse", "--item", "-", "maxi skirt"]
    assert "1,001 style keywords" in cli_error("score", run, *items, flag, keywords, status=2)
