"""Encoders are whole, or refused."""

import json
import shutil

import numpy as np
import pytest
import torch
from huggingface_hub import constants
from huggingface_hub.errors import GatedRepoError
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import (
    AutoTokenizer,
    CLIPImageProcessor,
    CLIPProcessor,
    PreTrainedTokenizerFast,
    SiglipConfig,
    SiglipModel,
)

import polyprep
from polyprep.encode.settings import MINILM
from tests.support import SKIRT, TOP, cached_features, cli_error, edit_json, outfit, spawn, write_dump


@pytest.fixture
def names(tmp_path):
    """A dataset of two item names that differ in letter case."""
    look = outfit(1, TOP, SKIRT)
    look["items"][0]["name"], look["items"][1]["name"] = "Red Skirt", "red skirt"
    return polyprep.build(write_dump(tmp_path / "raw", train=[look]), tmp_path / "names").path


@pytest.fixture
def minilm(run):
    return polyprep.Scorer(run).run.encoders["text"].folder


def text_features(dataset, encoder):
    shutil.rmtree(dataset / "features", ignore_errors=True)
    polyprep.embed(dataset, text_encoder=str(encoder))
    return np.stack(list(cached_features(dataset).values()))


def partial_cache(minilm, folder, monkeypatch, ignored):
    """A Hub cache as `AutoModel.from_pretrained` leaves it."""
    repository = folder / minilm.parent.parent.name
    shutil.copytree(minilm, repository / "snapshots" / minilm.name, ignore=shutil.ignore_patterns(*ignored))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(minilm.name)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(folder))


@pytest.mark.parametrize("ignored", [["modules.json"], ["1_Pooling"], ["token*", "vocab.txt"]], ids=str)
def test_a_partial_cache_is_completed_or_refused(names, minilm, tmp_path, monkeypatch, ignored):
    expected = text_features(names, MINILM)
    partial_cache(minilm, tmp_path / "hub", monkeypatch, ignored)
    with monkeypatch.context() as offline:
        offline.setattr(constants, "HF_HUB_OFFLINE", True)
        assert "cache lacks" in cli_error("embed", names)
    np.testing.assert_allclose(text_features(names, MINILM), expected, atol=1e-6)


def test_a_partial_cache_that_cannot_be_completed_says_why(names, minilm, tmp_path, monkeypatch):
    def time_out(*arguments, **options):
        raise TimeoutError

    partial_cache(minilm, tmp_path / "hub", monkeypatch, ["modules.json"])
    monkeypatch.setattr("huggingface_hub.snapshot_download", time_out)
    assert "lacks modules.json, and downloading failed (TimeoutError)" in cli_error("embed", names)


def test_a_download_works_under_a_timeout_of_years(names, minilm, tmp_path, monkeypatch):
    # The timeout counts when a connection opens, so this takes a new process, and several files to fetch at once.
    partial_cache(minilm, tmp_path / "hub", monkeypatch, ["*.json"])
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1500000000")
    embedded = spawn("embed", names)
    assert embedded.returncode == 0, embedded.stderr
    assert list(tmp_path.glob("hub/*/snapshots/*/modules.json"))


def test_a_folder_that_lacks_a_file_or_a_weight_is_refused(names, minilm, tmp_path):
    copy = shutil.copytree(minilm, tmp_path / "copy")
    weights = {name: tensor.clone() for name, tensor in load_file(copy / "model.safetensors").items()}
    del weights["encoder.layer.0.output.dense.weight"]
    save_file(weights, copy / "model.safetensors")
    assert "lacks the weights for encoder.layer.0" in cli_error("embed", names, "--text-encoder", copy)
    (copy / "modules.json").unlink()
    assert "lacks modules.json" in cli_error("embed", names, "--text-encoder", copy)


def test_siglip_2_reads_lower_case(names, tmp_path):
    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    SiglipModel(SiglipConfig(text_config=small | {"vocab_size": 6}, vision_config=small)).save_pretrained(
        tmp_path / "m"
    )
    cased = Tokenizer(models.WordLevel({"<pad>": 0, "<unk>": 1, "red": 2, "skirt": 3, "Red": 4, "Skirt": 5}, "<unk>"))
    cased.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=cased, pad_token="<pad>").save_pretrained(tmp_path / "m")
    np.testing.assert_allclose(*text_features(names, tmp_path / "m"), atol=1e-6)


def test_a_processor_saved_by_transformers_5_gives_the_same_features(own_dataset, tiny_clip, tmp_path):
    saved = shutil.copytree(tiny_clip, tmp_path / "saved", ignore=shutil.ignore_patterns("preprocessor*"))
    images = CLIPImageProcessor(crop_size=32, image_mean=[0.5] * 3, image_std=[0.25] * 3)
    CLIPProcessor(images, AutoTokenizer.from_pretrained(tiny_clip)).save_pretrained(saved)
    for encoder in (tiny_clip, saved):
        polyprep.embed(own_dataset, image_encoder=str(encoder), text_encoder="none")
    first, second = map(cached_features, own_dataset.glob("features/*"))
    np.testing.assert_allclose(list(first.values()), [second[key] for key in first], atol=1e-5)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"architecture": "vit_base_patch16_224"}, "timm's vit_base"),
        ({"model_type": "siglip2"}, "NaFlex"),
        ({"model_type": "home-made", "auto_map": {"AutoConfig": "code.Config"}}, "runs no code"),
    ],
)
def test_a_layout_that_cannot_load_is_named(own_dataset, tiny_clip, tmp_path, config, words):
    copy = shutil.copytree(tiny_clip, tmp_path / "copy")
    (copy / "config.json").write_text(json.dumps(config))
    assert words in cli_error("embed", own_dataset, "--image-encoder", copy, "--text-encoder", "none")


def test_a_run_refuses_a_bundled_encoder_that_was_changed(own_dataset, tiny_clip, out):
    polyprep.train(own_dataset, out, epochs=1, image_encoder=str(tiny_clip), text_encoder="none")
    edit_json(next(out.glob("encoders/*/*/preprocessor_config.json")), lambda config: config.update(image_std=[1] * 3))
    assert "have changed" in cli_error("evaluate", out)


def test_a_gated_model_says_how_to_get_access(names, monkeypatch):
    def refuse(*_, **__):
        raise GatedRepoError.__new__(GatedRepoError)

    monkeypatch.setattr("huggingface_hub.snapshot_download", refuse)
    assert "`hf auth login`" in cli_error("embed", names, "--text-encoder", "someone/gated")


@pytest.mark.skipif(torch.cuda.is_available(), reason="here the GPU works")
@pytest.mark.slow
def test_a_gpu_that_torch_cannot_run_is_named(names, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert "cannot run on this GPU" in cli_error("embed", names)
