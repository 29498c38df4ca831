import json
import os
import shutil
import string
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import polyprep
from polyprep.sources.generated import generate_catalogue, generate_dump
from polyprep.store.stage import Writer

# So that an assertion that fails in these shows its values, as it does in a test.
pytest.register_assert_rewrite("tests.support", "tests.verdicts")

settings.register_profile(
    "quick", max_examples=60, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


SLOW_FIXTURES = {"run", "shop_run", "checkout", "real_data", "tiny_clip", "cluster", "visit"}


def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)
    # The quick files come last, so that the processes end together.
    slow_files = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow_files)


@pytest.fixture(scope="session", autouse=True)
def own_user_cache(tmp_path_factory):
    """The tests leave the user's cache alone, except that they share the downloaded models."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(cache / "huggingface")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("POLYPREP_TEST_DATA"):
        pytest.skip("POLYPREP_TEST_DATA does not name the real data")
    return Path(os.environ["POLYPREP_TEST_DATA"])


@pytest.fixture(scope="session")
def raw(tmp_path_factory):
    """A generated dump with images. Read-only: `own_raw` is a copy to change."""
    folder = tmp_path_factory.mktemp("raw")
    generate_dump(Writer(folder), outfits=80)
    return folder


@pytest.fixture(scope="session")
def built(raw, tmp_path_factory):
    """The default build of `raw`. Read-only: `own_dataset` is a copy to change."""
    return polyprep.build(raw, tmp_path_factory.mktemp("built") / "dataset").path


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """A generated catalogue with photos and no splits. Read-only: `own_shop` is a copy to change."""
    folder = tmp_path_factory.mktemp("shop")
    generate_catalogue(Writer(folder), outfits=90)
    return folder


@pytest.fixture(scope="session")
def built_shop(shop, tmp_path_factory):
    return polyprep.build(shop, tmp_path_factory.mktemp("built-shop") / "dataset").path


@pytest.fixture
def own_shop(shop, tmp_path):
    return shutil.copytree(shop, tmp_path / "shop")


@pytest.fixture
def own_raw(raw, tmp_path):
    return shutil.copytree(raw, tmp_path / "raw")


@pytest.fixture
def own_dataset(built, tmp_path):
    return shutil.copytree(built, tmp_path / "dataset")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(scope="session")
def run(built, tmp_path_factory):
    """The default recipe, with the real encoders, on a copy of `built` that lies beside it as `dataset`."""
    folder = tmp_path_factory.mktemp("trained")
    polyprep.train(shutil.copytree(built, folder / "dataset"), folder / "run", epochs=8, device="cpu")
    return folder / "run"


@pytest.fixture
def embedded(run, tmp_path):
    """A dataset to change, with its features cached."""
    return shutil.copytree(run.parent / "dataset", tmp_path / "dataset")


@pytest.fixture(scope="session")
def tiny_clip(tmp_path_factory):
    """A CLIP folder with random weights: enough to show that images and texts pass through."""
    import torch
    from transformers import CLIPConfig, CLIPModel, CLIPTokenizer

    folder = tmp_path_factory.mktemp("models") / "tiny-clip"
    tokens = [letter + end for letter in string.ascii_lowercase for end in ("", "</w>")]
    vocabulary = {token: number for number, token in enumerate([*tokens, "<|startoftext|>", "<|endoftext|>"])}
    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = small | {"vocab_size": len(vocabulary), "bos_token_id": 52, "eos_token_id": 53}
    torch.manual_seed(0)
    config = CLIPConfig(text_config=text, vision_config=small | {"image_size": 32, "patch_size": 8}, projection_dim=12)
    CLIPModel(config).save_pretrained(folder)
    CLIPTokenizer(vocab=vocabulary, merges=[]).save_pretrained(folder)
    preprocessing = {"crop_size": 32, "image_mean": [0.5] * 3, "image_std": [0.25] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessing))
    return folder
