import io
import os
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torchvision.transforms.functional import normalize, to_tensor

import polyprep
from polyprep.encode import embedding
from polyprep.encode.cache import FeatureCache
from polyprep.encode.checkpoints import locate
from polyprep.encode.image_encoders import IMAGENET, load_resnet
from polyprep.images.decoder import square
from tests.support import BAG, TOP, cached_features, cli, cli_error, noise, outfit, spawn, write_dump

REFERENCE = {"mean": [0.62, 0.6, 0.58], "std": [0.3, 0.28, 0.3]}


@pytest.mark.parametrize("mode", [None, "match", "standardize"])
@pytest.mark.slow
def test_features_are_those_of_torchvisions_resnet_on_the_normalised_pixels(tmp_path, out, mode):
    raw = write_dump(tmp_path / "raw", train=[outfit(1, TOP, BAG)])
    (raw / "images/1").mkdir(parents=True)
    for index in (1, 2):  # the same bytes twice
        noise(0, (90, 150)).save(raw / f"images/1/{index}.jpg")
    dataset = polyprep.build(raw, out, **({"reference": REFERENCE, "mode": mode} if mode else {}))
    assert polyprep.embed(out, text_encoder="none", device="cpu", precision="float32") == {"images": 1}
    image = Image.open(io.BytesIO(dataset.images([0])[0]))
    if mode == "match":
        transform = dataset.step("normalize").summary["transform"]
        image = Image.fromarray(
            np.rint(np.asarray(image) * transform["gain"] + transform["offset"]).clip(0, 255).astype("uint8")
        )
    pixels = normalize(to_tensor(square(image, 224)), *(REFERENCE.values() if mode == "standardize" else IMAGENET))
    expected = load_resnet(locate("resnet18", "image")).eval()(pixels[None]).detach().numpy()
    np.testing.assert_allclose(list(cached_features(out).values()), expected, atol=1e-3)


def test_embedding_resumes_and_then_encodes_only_what_changed(own_raw, tiny_clip, out, monkeypatch):
    polyprep.build(own_raw, out)
    # A GPU would take all these photos in one batch.
    flags = ["--image-encoder", tiny_clip, "--text-encoder", tiny_clip, "--jobs", 1, "--device", "cpu"]
    add, chunks = FeatureCache.add, []

    def add_two(*arguments):
        if len(chunks) == 2:
            raise KeyboardInterrupt
        chunks.append(add(*arguments))

    with monkeypatch.context() as patch:
        patch.setattr(embedding, "VECTORS_PER_FILE", 10)
        patch.setattr(FeatureCache, "add", add_two)
        cli("embed", out, *flags, status=130)
    done, resumed = len(cached_features(out)), cli("embed", out, *flags)
    total = len(cached_features(next(out.glob("features/image-*"))))
    assert f"Encoding {total - done} images" in resumed.stderr
    assert cli("embed", out, *flags).stderr == ""
    noise(1).save(own_raw / "images/200000000/1.jpg")
    polyprep.build(own_raw, out)
    [note] = cli("embed", out, *flags).stderr.splitlines()
    assert note.startswith(f"Encoding 1 image with {tiny_clip}")
    polyprep.normalize(out, reference=REFERENCE)
    cli("embed", out, *flags)
    assert (len(list(out.glob("features/image-*"))), len(list(out.glob("features/text-*")))) == (2, 1)


@pytest.mark.parametrize("damage", ["a value", "its end"])
def test_a_damaged_feature_file_is_never_used(embedded, out, damage):
    first_photo = polyprep.Dataset(embedded).table("items")["image_sha256"][0].as_py().encode()
    chunk = next(path for path in embedded.glob("features/image-*/*.arrow") if first_photo in path.read_bytes())
    data = bytearray(chunk.read_bytes())
    data[len(data) // 2] ^= 1
    chunk.write_bytes(data if damage == "a value" else data[:-20])
    assert f"{chunk.name}: damaged" in cli_error("train", embedded, out)
    assert chunk.name in polyprep.verify(embedded).faults[0]


def test_without_weights_it_says_what_to_download(own_dataset, tiny_clip, tmp_path):
    offline = spawn(
        "embed", own_dataset, env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    )
    assert offline.returncode == 1
    assert "`hf download timm/resnet18.tv_in1k`" in offline.stderr.splitlines()[-1]
    partial = shutil.copytree(tiny_clip, tmp_path / "partial")
    tensors = {name: tensor.clone() for name, tensor in load_file(partial / "model.safetensors").items()}
    save_file(
        {name: tensor for name, tensor in tensors.items() if "visual_projection" not in name},
        partial / "model.safetensors",
    )
    assert "lacks the weights for visual_projection" in cli_error("embed", own_dataset, "--image-encoder", partial)


@pytest.mark.slow
def test_an_encoder_of_the_wrong_kind_or_an_absent_device_is_refused(own_dataset):
    assert "not a ResNet-18" in cli_error(
        "embed", own_dataset, "--image-encoder", "sentence-transformers/all-MiniLM-L6-v2"
    )
    assert "neither" in cli_error("embed", own_dataset, "--image-encoder", "none", "--text-encoder", "none")
    assert "CUDA devices" in cli_error("embed", own_dataset, "--device", f"cuda:{torch.cuda.device_count()}", status=2)
