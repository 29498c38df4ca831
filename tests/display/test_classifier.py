import shutil

import numpy as np
import pandas as pd
import pytest

import polyprep
from polyprep import display
from polyprep.sources.drawings import draw_item
from tests.support import cli, cli_error, cli_json

STAND_INS = {"person": "dress", "mannequin": "top", "flat": "boot"}  # drawings that are easy to tell apart


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for name, shape in STAND_INS.items():
        (folder / name.title()).mkdir()
        for number in range(6):
            draw_item(shape, (40 * number, 90, 120), "plain", rng).save(folder / f"{name.title()}/{number}.png")
    (folder / "Flat/broken.jpg").write_text("no")
    return folder


@pytest.fixture(scope="module")
def model(photos, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "display.safetensors"
    display.fit(photos, path, encoder="resnet18")
    return path


@pytest.mark.parametrize("encoder", ["resnet18", "sift"])
@pytest.mark.slow
def test_fit_reports_cross_validation_and_its_model_classifies(photos, tmp_path, encoder, monkeypatch):
    monkeypatch.setattr("polyprep.display.sift.WORDS", 50)
    rows = [f"{path.relative_to(photos)},shop{int(path.stem) % 2}" for path in photos.glob("*/*.png")]
    (tmp_path / "sources.csv").write_text("\n".join(["path,source", *rows]))
    flags = ["--encoder", encoder, "--folds", 3, "--sources", tmp_path / "sources.csv"]
    result = cli_json("display", "fit", photos, tmp_path / "model", *flags)
    assert (result["confusion"], result["held_out_accuracy"]) == ((6 * np.eye(3)).tolist(), 1)
    classified = cli("display", "classify", photos, "--model", tmp_path / "model", "--out", tmp_path / "types.csv")
    table = pd.read_csv(tmp_path / "types.csv")
    assert "Flat/broken.jpg: not an image" in classified.stderr
    assert list(table) == ["path", "display_type", "score_person", "score_mannequin", "score_flat"]
    assert table["display_type"].tolist() == table["path"].str.split("/").str[0].str.lower().tolist()


def test_zero_shot_takes_any_clip_and_a_single_file(photos, tiny_clip):
    [row] = display.classify(photos / "Flat/0.png", encoder=str(tiny_clip)).to_dict("records")
    assert row[f"score_{row['display_type']}"] == max(row[f"score_{name}"] for name in STAND_INS) > 0


@pytest.mark.slow
def test_a_log_with_images_is_classified_first(photos, model, tmp_path):
    shutil.copytree(photos, tmp_path / "photos")
    rows = [
        f"{search},photos/{name}/1.png,{int(name == choice)}"
        for search, choice in enumerate(["Person", "Person", "Flat"])
        for name in ("Person", "Flat")
    ]
    (tmp_path / "log.csv").write_text("\n".join(["session_id,image,clicked", *rows]))
    assert display.choice(tmp_path / "log.csv", model=model).weights == pytest.approx(
        {"person": 1, "mannequin": None, "flat": 0.5}
    )


def test_stored_types_serve_the_filter_and_engagement(embedded, model):
    assert "classify --store" in cli_error("filter", embedded, "--display-type", "flat")
    types = display.classify(embedded, model=model, store=True).set_index("item_id")["display_type"]
    likes = display.engagement(embedded).tables["Mean item likes by category"].set_index(["group", "display_type"])
    items = pd.read_parquet(embedded / "items").drop_duplicates("product").query("category_id in (42, 49)")
    assert likes["value"]["shoes", "flat"] == pytest.approx(
        items["likes"][items["item_id"].map(types) == "flat"].mean()
    )
    kept = polyprep.filter(embedded, display_type=["flat", "person"]).table("kept_items")["item_id"].to_pylist()
    assert set(types[kept]) == {"flat", "person"}
    assert polyprep.verify(embedded).faults == []


def test_bad_folders_and_models_are_named(photos, tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    assert "did not write it" in cli_error("display", "fit", photos, tmp_path / "thesis.tex")
    assert "a folder for each type" in cli_error("display", "fit", photos / "Flat", tmp_path / "model")


def real_subset(real_data, folder, step):
    for path in sorted((real_data / "display").glob("*/*.jpg"))[::step]:
        (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / path.parent.name)
    return folder


def test_the_fitted_classifier_on_half_of_the_real_photos(real_data, tmp_path):
    assert display.fit(real_subset(real_data, tmp_path / "photos", 2), tmp_path / "model").accuracy >= 0.95


def test_zero_shot_on_a_tenth_of_the_real_photos(real_data, tmp_path):
    table = display.classify(real_subset(real_data, tmp_path, 10))
    assert (table["display_type"] == table["path"].str.split("/").str[0]).mean() >= 0.8
