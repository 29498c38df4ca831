import ntpath
import shutil
import signal
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from sklearn.metrics import roc_auc_score

import polyprep
from polyprep.training import fitting
from polyprep.training.data import TrainingData
from polyprep.training.settings import TrainSettings
from tests.support import (
    ROOT,
    cli,
    cli_error,
    cli_json,
    contents,
    read_json,
    spawn_and_signal,
    write_catalogue,
    write_table,
    write_times,
)

TINY_PAPER = {"preset": "paper", "width": 16, "layers": 2, "feed_forward": 32, "epochs": 3}


def as_flags(**settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


def weights(run):
    return load_file(run / "weights.safetensors")


def test_a_run_learns_and_records_its_best_epoch(run):
    record, history = read_json(run / "run.json"), pd.read_csv(run / "history.csv")
    assert history["valid_auc"][record["best_epoch"] - 1] == history["valid_auc"].max()
    assert record["dataset_fingerprint"] == polyprep.Dataset(run.parent / "dataset").fingerprint
    assert (record["threshold"], record["calibration"]) == (0.5, [1, 0])  # too few validation examples
    assert polyprep.evaluate(run, split="train")["auc"] > 0.9
    assert polyprep.verify(run).faults == []


def test_evaluation_follows_from_the_written_scores(run, tmp_path):
    result = cli_json("evaluate", run, "--scores", tmp_path / "scores.csv", "--threshold", 0.6)
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert result["auc"] == pytest.approx(roc_auc_score(scores["label"], scores["score"]))
    assert result["accuracy"] == ((scores["score"] >= 0.6) == scores["label"]).mean()
    assert result["intervals"]["auc"][0] < result["auc"] <= result["intervals"]["auc"][1]
    assert (
        sum(row["examples"] for row in result["by_size"])
        == sum(r["examples"] for r in result["by_likes"])
        == len(scores)
    )
    assert (result["baseline_f1"], result["benchmarks"].keys()) == (2 / 3, {"auc", "fitb"})
    assert cli_json("evaluate", run, "--threshold", 1)["precision"] is None


def test_fill_in_the_blank_agrees_with_scoring_each_answer(run):
    dataset = polyprep.Dataset(run.parent / "dataset")
    items, right = dataset.table("items").to_pylist(), []
    scorer = polyprep.Scorer(run)
    for question in dataset.table("blanks/k7-star", split="test").to_pylist():
        outfits = [[*question["question_rows"], answer] for answer in question["answer_rows"]]
        photos = dataset.path / "outfit_transformer/images"
        scored = scorer.score(
            [[(photos / f"{items[r]['item_id']}.jpg", items[r]["name"]) for r in rows] for rows in outfits]
        )
        right.append(np.argmax([result.score for result in scored]) == question["label"])
    assert polyprep.evaluate(run)["fitb"] == pytest.approx(np.mean(right))


@pytest.mark.parametrize(
    ("settings", "fresh", "negative_weight"),
    [({}, True, None), ({"resample": False}, False, None), (TINY_PAPER, False, 1)],
)
def test_epochs_have_the_recipes_negatives_and_weights(embedded, out, monkeypatch, settings, fresh, negative_weight):
    epochs, draw = [], TrainingData.epoch
    monkeypatch.setattr(TrainingData, "epoch", lambda *arguments: epochs.append(draw(*arguments)) or epochs[-1])
    polyprep.train(embedded, out, **settings | {"epochs": 2, "a": 1.5, "b": 100})
    stored = pd.read_parquet(embedded / "negatives/k7-star/train")
    rows, found = (tensor[epochs[-1].weights[:, 0] > 0] for tensor in (epochs[-1].rows[:, :2], epochs[-1].weights))
    expected = 1 + 1.5 * np.log(1 + stored["likes"][::2].to_numpy() / 100)
    assert found[:, 0].numpy() == pytest.approx(expected)
    assert found[:, 1].numpy() == pytest.approx(negative_weight or expected)
    assert (rows[rows >= 0].tolist() != np.concatenate(stored["item_rows"]).tolist()) == fresh
    assert torch.equal(epochs[-1].rows[:, :2], epochs[-2].rows[:, :2]) != fresh
    assert epochs[-1].outfit_weights[epochs[-1].weights[:, 0] > 0].numpy() == pytest.approx(expected)


def test_a_killed_run_resumes_to_the_same_bytes(run, embedded, tmp_path):
    command = ["train", embedded, tmp_path / "run", "--device", "cpu", *as_flags(epochs=8)]
    assert spawn_and_signal(signal.SIGKILL, 3, "os.rename", "checkpoint", *command).returncode == -signal.SIGKILL
    assert "unfinished" in cli_error("evaluate", tmp_path / "run")
    assert "Resuming after epoch 2" in cli(*command).stderr
    assert contents(tmp_path / "run").items() <= contents(run).items()


def test_two_processes_give_the_weights_of_one(embedded, tmp_path):
    settings = {"width": 16, "feed_forward": 32, "epochs": 3, "batch_size": 19, "select": "last"}
    settings |= {"dropout": 0, "feature_dropout": 0, "modality_dropout": 0}
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    command = ["-m", "polyprep", "train", embedded, tmp_path / "two", "--device", "cpu", *as_flags(**settings)]
    both = subprocess.run([sys.executable, *torchrun, *command], capture_output=True, text=True, timeout=200)
    assert both.returncode == 0, both.stderr
    polyprep.train(embedded, tmp_path / "one", device="cpu", **settings)
    one, two = (pd.read_csv(tmp_path / name / "history.csv") for name in ("one", "two"))
    pd.testing.assert_frame_equal(one, two, atol=1e-4)
    assert one["train_loss"].iloc[-1] < 0.99 * one["train_loss"].iloc[0]
    for name in ("outfit_token", "pairs.styles.image.weight", "style_networks.output", "composition.classifier.weight"):
        one, two = (weights(tmp_path / run)[name] for run in ("one", "two"))
        assert (one - two).norm() < 0.01 * one.norm(), name


def planted_catalogue(folder, noise):
    """Real outfits are all of one colour, and well liked. For each in train there are `noise` random, unliked ones."""
    rng, rows, colours, held_out, real = np.random.default_rng(0), [], 12, 400, 60
    for number in range(held_out + real * (1 + noise)):
        is_real = number < held_out + real
        split = ["valid", "test"][number % 2] if number < held_out else "train"
        products = colours * rng.integers(40, size=3) + rng.integers(colours, size=1 if is_real else 3)
        outfit = {"outfit_id": number, "split": split, "likes": 1000 * is_real}
        rows += [outfit | {"product_id": f"{kind}{product}"} for kind, product in zip("abc", products, strict=True)]
    every_product = [[f"{kind}{product}" for kind in "abc" for product in range(40 * colours)]]
    # Each category has a name of its own for a colour, so that only the outfits tell which go together.
    write_catalogue(folder, every_product, colour=lambda key: f"{key[0]}{int(key[1:]) % colours}")
    write_table(folder / "outfits.csv", rows)
    return polyprep.build(folder, folder.with_suffix(".dataset"), export=False)


@pytest.mark.slow
def test_likes_win_back_most_of_what_unliked_random_outfits_cost(tmp_path):
    def auc(dataset, a):
        run = dataset.path.with_suffix(f".run{a}")
        polyprep.train(dataset, run, a=a, epochs=8, batch_size=32, patience=None, width=16, feed_forward=32)
        return polyprep.evaluate(run)["auc"]

    clean, noisy = (planted_catalogue(tmp_path / f"noise{noise}", noise) for noise in (0, 3))
    without_noise, unweighted, weighted = auc(clean, 0), auc(noisy, 0), auc(noisy, 1)
    assert without_noise - unweighted > 0.02
    assert weighted - unweighted > 0.5 * (without_noise - unweighted)


@pytest.mark.slow
def test_attributes_are_chosen_and_match_by_name(own_shop, tiny_clip, tmp_path, out):
    products = pd.read_csv(own_shop / "products.csv").drop(columns="name")
    products.assign(ean=range(len(products)), brand="ours").to_csv(own_shop / "products.csv", index=False)
    first = polyprep.build(own_shop, tmp_path / "first", no_images=True)
    said = cli("train", first, out, *as_flags(epochs=4)).stderr
    assert "Attributes: category, pattern, season. Left out: ean (like an id), brand (the same for all)" in said
    ids = products["product_id"][:3].tolist()

    def score_in(changed):
        changed.to_csv(own_shop / "products.csv", index=False)
        return polyprep.score(
            out, product=ids, dataset=polyprep.build(own_shop, tmp_path / "second", no_images=True)
        ).score

    expected = polyprep.score(out, product=ids).score
    reordered = products[::-1][["season", "pattern", "product_id", "category"]].assign(
        pattern=products["pattern"].str.upper()
    )
    assert score_in(reordered) == pytest.approx(expected, abs=1e-6)
    assert score_in(products.assign(pattern="unheard of")) == score_in(products.drop(columns="pattern")) != expected
    assert "did you mean 'season'" in cli_error(
        "train", first, tmp_path / "run", *as_flags(attributes="seasn"), status=2
    )


def test_several_image_encoders_serve_at_once(embedded, tiny_clip, tmp_path, out):
    polyprep.train(embedded, out, more_image_encoders=str(tiny_clip), epochs=1)
    assert read_json(out / "run.json")["shape"]["dimensions"] == {
        "image": 512,
        "image2": 12,
        "text": 384,
        "colours": 510,
    }
    polyprep.evaluate(out, scores=tmp_path / "scores.csv")
    ids = polyprep.Dataset(embedded).table("negatives/k7-star", split="test")["item_ids"][0].as_py()
    assert polyprep.score(out, item_id=ids).score == pytest.approx(
        pd.read_csv(tmp_path / "scores.csv")["score"][0], abs=1e-4
    )


def test_memory_mapped_features_give_the_same_run(run, embedded, tmp_path, monkeypatch):
    kinds, fit = [], fitting.Fitter.__init__
    monkeypatch.setattr(
        fitting.Fitter, "__init__", lambda *a: kinds.append(type(a[1].features["image"].vectors)) or fit(*a)
    )
    polyprep.train(embedded, tmp_path / "run", epochs=8, feature_memory=0, tensorboard=True, device="cpu")
    assert kinds == [np.memmap]
    torch.testing.assert_close(weights(tmp_path / "run"), weights(run), atol=0, rtol=0)
    assert b"valid/auc" in next((tmp_path / "run/tensorboard").iterdir()).read_bytes()


def test_a_finished_run_is_kept(embedded, out):
    cli("train", embedded, out, *as_flags(epochs=1))
    before = write_times(out)
    assert "up to date" in cli("train", embedded, out, *as_flags(epochs=1)).stderr
    assert "--overwrite" in cli_error("train", embedded, out, *as_flags(epochs=2), status=2)
    assert write_times(out) == before
    assert polyprep.train(embedded, out, epochs=2, overwrite=True)["epochs"] == 2


def test_early_stopping(embedded, out):
    summary = polyprep.train(embedded, out, epochs=200, patience=2)
    assert summary["epochs"] == summary["best_epoch"] + 2 < 200


def test_a_loss_that_is_not_finite_stops_and_keeps_the_last_good_weights(embedded, out, monkeypatch):
    monkeypatch.setattr(fitting, "learning_rate_scale", lambda _, step, steps: 1 if step < steps / 2 else 1e30)
    line = cli_error("train", embedded, out, *as_flags(epochs=4, select="last"))
    assert "stopped being finite in epoch 3; the weights of epoch 2 are kept" in line
    assert polyprep.evaluate(out, split="train")["auc"] > 0.6


def test_a_changed_dataset_is_used_only_when_named(run, embedded, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns(".polyprep"))
    before = polyprep.evaluate(copy)["fingerprint"]
    polyprep.filter(embedded, max_items=3)
    assert "has changed since training" in cli_error("evaluate", copy)
    assert polyprep.evaluate(copy, dataset=embedded)["fingerprint"] != before


def test_missing_splits_and_sets_and_bad_settings_are_named(own_raw, embedded, out):
    assert "did you mean 'epochs'" in cli_error("train", embedded, out, *as_flags(epoch=2), status=2)
    assert "b: input should be greater than 0" in cli_error("train", embedded, out, *as_flags(b=0), status=2)
    assert "no negative set 'k3'" in cli_error("train", embedded, out, *as_flags(negatives="k3"))
    (own_raw / "valid_no_dup.json").unlink()
    polyprep.build(own_raw, embedded, per_outfit=2, name="k7-star")
    assert "last epoch is kept" in cli("train", embedded, out, *as_flags(epochs=2)).stderr
    (own_raw / "train_no_dup.json").unlink()
    assert "no train split" in cli_error("train", polyprep.build(own_raw, embedded).path, out)


@pytest.mark.slow
def test_fine_tuning_changes_the_backbone_and_scoring_uses_it(own_raw, out, tmp_path):
    for split in ("train", "valid", "test"):
        path = own_raw / f"{split}_no_dup.json"
        path.write_text(pd.Series(read_json(path)[:5]).to_json(orient="records"))
    dataset = polyprep.build(own_raw, tmp_path / "dataset")
    polyprep.train(
        dataset.path, out, ROOT / "train/fine-tune.yaml", epochs=2, select="last", encoder_learning_rate=0.01
    )
    original = load_file(polyprep.Scorer(out).run.encoders["image"].folder / "model.safetensors")
    assert not torch.equal(weights(out)["backbone.conv1.weight"], original["conv1.weight"])
    polyprep.evaluate(out, scores=tmp_path / "scores.csv")
    ids = dataset.table("negatives/k7-star", split="test")["item_ids"][0].as_py()
    assert polyprep.score(out, item_id=ids).score == pytest.approx(
        pd.read_csv(tmp_path / "scores.csv")["score"][0], abs=1e-4
    )


@pytest.mark.parametrize("name", ["default", "paper-baseline", "paper-weighted", "fine-tune", "siglip", "best"])
def test_the_shipped_recipes_are_valid(name):
    assert (TrainSettings.from_recipe(ROOT / f"train/{name}.yaml", {}) == TrainSettings()) == (name == "default")


def test_splits_that_the_filter_empties_give_undefined_figures(own_raw, embedded, out):
    for folder in sorted((own_raw / "images").iterdir())[-24:]:
        shutil.rmtree(folder)
    polyprep.build(own_raw, embedded, max_missing=1)
    assert polyprep.train(embedded, out, epochs=2)["valid_auc"] is None
    result = cli_json("evaluate", out)
    assert (result["auc"], result["fitb"], result["examples"]) == (None, None, 0)
    assert polyprep.report(out).is_file()
    assert polyprep.report(embedded).is_file()


def test_a_run_on_another_drive_than_its_dataset_finds_it(embedded, out, monkeypatch):
    def as_on_windows(*_):
        return ntpath.relpath("D:/data", "C:/runs")

    with monkeypatch.context() as patch:
        patch.setattr("os.path.relpath", as_on_windows)
        polyprep.train(embedded, out, epochs=1)
    (out / ".polyprep/dataset").unlink()
    assert polyprep.evaluate(out, retrieval=False)["examples"] > 0
