"""The precisions of the encoders. A machine without bfloat16 or oneDNN is played by hiding them."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch

import polyprep
from polyprep import Item
from polyprep.encode import devices, image_encoders, loading, text_encoders
from polyprep.encode.checkpoints import locate
from polyprep.encode.features import unit_length
from polyprep.encode.image_encoders import ImageEncoder, Preprocessor, image_encoder, load_resnet
from polyprep.encode.settings import MINILM, RESNET
from polyprep.encode.text_encoders import text_encoder
from polyprep.images.decoder import decode
from tests.support import cli, cli_error, cli_json, read_json

CPU = torch.device("cpu")
FASTEST = "bfloat16" if devices.has_bfloat16(CPU) else "float32"


def forget_models():
    for loader in (image_encoders._resnet, image_encoders._vision_transformer, text_encoders._text_encoder):
        loader.cache_clear()
    loading.load_transformer.cache_clear()


@pytest.fixture
def move_to_a_plain_cpu(monkeypatch):
    def move():
        monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
        forget_models()

    yield move
    forget_models()


def some_photos(raw, count):
    return [decode(path.read_bytes()).image for path in sorted(raw.glob("images/*/*"))[:count]]


def random_model(folder, family):
    """Every weight is random, so that none can be misplaced unseen. DINOv2's positions are for larger images."""
    from transformers import AutoConfig, AutoModel

    small = {"hidden_size": 32, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
    vision = small | {"image_size": 48 if family == "dinov2" else 32, "patch_size": 8}
    settings = {"vision_config": vision, "text_config": small} if family in ("clip", "siglip") else vision
    torch.manual_seed(0)
    model = AutoModel.from_config(AutoConfig.for_model(family.split()[0], **settings, use_swiglu_ffn="Swi" in family))
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    preprocessing = {"crop_size": 32, "image_mean": [0.5] * 3, "image_std": [0.25] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessing))
    return locate(str(folder), "image")


@torch.inference_mode()
def as_transformers_encodes(checkpoint, images):
    from transformers import AutoModel

    model, preprocessor = AutoModel.from_pretrained(checkpoint.folder), Preprocessor(checkpoint, None)
    pixels = preprocessor.normalize(torch.from_numpy(np.stack(list(map(preprocessor.as_square, images)))))
    return getattr(model, "get_image_features", model)(pixel_values=pixels).pooler_output.numpy()


def cosines(first, second):
    return (unit_length(first) * unit_length(second)).sum(axis=1)


@pytest.mark.slow
@pytest.mark.parametrize(("precision", "lowest"), [("float32", 0.99999), ("bfloat16", 0.999), ("int8", 0.98)])
def test_resnet_stays_close_to_torchvisions_on_any_cpu(raw, move_to_a_plain_cpu, precision, lowest):
    images = some_photos(raw, 9)
    checkpoint = locate(RESNET, "image")._replace(precision=precision)
    expected = ImageEncoder.of_backbone(load_resnet(checkpoint), Preprocessor(checkpoint, None), CPU)(images)
    here = image_encoder(checkpoint, None, CPU)(images)
    move_to_a_plain_cpu()
    elsewhere = image_encoder(checkpoint, None, CPU)(images)
    assert cosines(here, expected).min() > lowest
    assert cosines(here, elsewhere).min() > 0.999


@pytest.mark.slow
@pytest.mark.parametrize("name", ["facebook/dinov2-small", "google/siglip-base-patch16-224"])
def test_vision_transformers_in_bfloat16_stay_close(raw, name):
    images, checkpoint = some_photos(raw, 2), locate(name, "image")
    expected = as_transformers_encodes(checkpoint, images)
    np.testing.assert_allclose(image_encoder(checkpoint, None, CPU)(images), expected, atol=1e-3)
    assert cosines(image_encoder(checkpoint._replace(precision="bfloat16"), None, CPU)(images), expected).min() > 0.999


@pytest.mark.slow
@pytest.mark.parametrize("family", ["clip", "siglip", "dinov2", "dinov2 with SwiGLU", "vit"])
def test_each_family_gives_what_transformers_does_on_any_cpu(raw, tmp_path, move_to_a_plain_cpu, family):
    """The last two go through transformers itself."""
    images, checkpoint = some_photos(raw, 5), random_model(tmp_path, family)
    expected = as_transformers_encodes(checkpoint, images)
    for _ in ("here", "elsewhere"):
        np.testing.assert_allclose(image_encoder(checkpoint, None, CPU)(images), expected, atol=1e-4)
        rounded = image_encoder(checkpoint._replace(precision="bfloat16"), None, CPU)(images)
        assert cosines(rounded, expected).min() > 0.999
        move_to_a_plain_cpu()


def test_embedding_photos_with_clip_does_not_import_transformers(own_dataset, tiny_clip):
    call = f"polyprep.embed({str(own_dataset)!r}, image_encoder={str(tiny_clip)!r}, text_encoder='none')"
    subprocess.run(
        [sys.executable, "-c", f"import sys, polyprep; {call}; assert 'transformers' not in sys.modules"], check=True
    )


@pytest.mark.slow
@pytest.mark.parametrize("is_clip", [False, True])
def test_text_in_bfloat16_stays_close(tiny_clip, is_clip):
    names = ["lace blouse", "black suede ankle boots with a block heel", "x"]
    checkpoint = locate(str(tiny_clip) if is_clip else MINILM, "text")
    exact, quick = (text_encoder(checkpoint._replace(precision=name), CPU)(names) for name in ("float32", "bfloat16"))
    assert cosines(exact, quick).min() > 0.999


def test_each_precision_has_its_cache_and_auto_goes_on_with_one_in_float32(own_dataset, tiny_clip):
    def embed(*flags):
        return cli_json("embed", own_dataset, "--device", "cpu", "--text-encoder", "none", *flags)["precision"]["image"]

    assert embed("--image-encoder", tiny_clip, "--precision", "float32") == "float32"
    assert embed("--image-encoder", tiny_clip) == "float32"
    assert embed("--image-encoder", tiny_clip, "--precision", "bfloat16") == FASTEST
    assert embed("--precision", "int8") == "int8"
    assert len(list(own_dataset.glob("features/image-*"))) == len({"float32", FASTEST, "int8"})


def test_a_run_records_its_precision_and_scores_alike_on_another_machine(run, raw, move_to_a_plain_cpu):
    assert {encoder["precision"] for encoder in read_json(run / "run.json")["encoders"].values()} == {FASTEST}
    photos = sorted(raw.glob("images/4*/*"))[:24]
    outfits = [[Item(photo), Item(other, "lace top")] for photo, other in zip(photos[::2], photos[1::2], strict=True)]
    here = [result.score for result in polyprep.Scorer(run, "cpu").score(outfits)]
    move_to_a_plain_cpu()
    np.testing.assert_allclose([result.score for result in polyprep.Scorer(run, "cpu").score(outfits)], here, atol=0.01)


def test_own_items_go_through_a_transformer_alike_on_any_machine(own_dataset, tiny_clip, raw, out, move_to_a_plain_cpu):
    polyprep.train(own_dataset, out, epochs=1, image_encoder=str(tiny_clip), text_encoder=str(tiny_clip), device="cpu")
    outfit = [Item(photo, "lace top") for photo in sorted(raw.glob("images/4*/*"))[:3]]
    here = polyprep.score(out, outfit, style="folk", device="cpu")
    move_to_a_plain_cpu()
    elsewhere = polyprep.score(out, outfit, style="folk", device="cpu")
    assert [elsewhere.score, elsewhere.styles["folk"]] == pytest.approx([here.score, here.styles["folk"]], abs=1e-5)


def test_train_takes_jobs_and_knows_mps(embedded, out):
    threads = torch.get_num_threads()
    cli("train", embedded, out, "--jobs", 1, "--set", "epochs=1")
    assert torch.get_num_threads() == threads
    if not torch.backends.mps.is_available():
        assert "no Apple GPU" in cli_error("evaluate", out, "--device", "mps", status=2)
