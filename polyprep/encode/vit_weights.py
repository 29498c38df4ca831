"""DINOv2, CLIP and SigLIP as a `VisionTransformer`, straight from their files. Importing transformers takes seconds."""

import math
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor

from polyprep.encode.checkpoints import Checkpoint
from polyprep.encode.dense import GELU, IDENTITY, SILU, TANH_GELU, Activation, Dense
from polyprep.encode.vit import Attention, AttentionPool, Block, FeedForward, Norm, Patches, VisionTransformer

WEIGHTS = "model.safetensors"
# A config leaves out what has the default of its class in transformers.
DEFAULTS: dict[str, dict[str, Any]] = {
    "dinov2": {"layer_norm_eps": 1e-6, "hidden_act": "gelu"},
    "clip": {"layer_norm_eps": 1e-5, "hidden_act": "quick_gelu"},
    "siglip": {"layer_norm_eps": 1e-6, "hidden_act": "gelu_pytorch_tanh"},
}
SHARED_DEFAULTS = {"num_attention_heads": 12, "num_hidden_layers": 12}
# Each with a factor f, for the function activation(f x) / f.
ACTIVATIONS = {"gelu": (GELU, 1.0), "gelu_pytorch_tanh": (TANH_GELU, 1.0), "quick_gelu": (SILU, 1.702)}


class UnknownLayout(Exception):
    """The model is of another family or variant, or its weights have other names."""


class Affine(NamedTuple):
    """The `weight` (outputs, inputs) and `bias` (outputs,) of a linear layer."""

    weight: Tensor
    bias: Tensor

    def scaled(self, factor: Tensor | float) -> "Affine":
        """The layer whose outputs are so many times these: one factor, or one for each."""
        return Affine((self.weight.T * factor).T, self.bias * factor)


class _Loader:
    """Makes each part of the network from the weights whose names start with a prefix."""

    def __init__(self, file: Any, config: dict[str, Any], dtype: torch.dtype, device: torch.device) -> None:
        self.file = file
        self.names = set(file.keys())
        self.config = config
        self.dtype = dtype
        self.device = device

    def tensor(self, name: str) -> Tensor:
        if name not in self.names:
            raise UnknownLayout
        return self.file.get_tensor(name).to(self.device, torch.float32)

    def affine(self, prefix: str) -> Affine:
        return Affine(self.tensor(f"{prefix}.weight"), self.tensor(f"{prefix}.bias"))

    def dense(self, layer: Affine, activation: Activation = IDENTITY) -> Dense:
        return Dense(layer.weight, layer.bias, self.dtype, self.device, activation)

    def norm(self, prefix: str) -> Norm:
        return Norm(*self.affine(prefix), self.config["layer_norm_eps"])

    def attention(self, query: Affine, key: Affine, value: Affine, output: Affine) -> Attention:
        heads = self.config["num_attention_heads"]
        logit_scale = (len(query.weight) // heads) ** -0.5
        key_bias = torch.zeros_like(key.bias)  # its own adds the same to all of a query's logits
        key_and_value = Affine(torch.cat([key.weight, value.weight]), torch.cat([key_bias, value.bias]))
        return Attention(self.dense(query.scaled(logit_scale)), self.dense(key_and_value), self.dense(output), heads)

    def feed_forward(self, norm: str, prefix: str, output_scale: Tensor | float = 1.0) -> FeedForward:
        activation, factor = ACTIVATIONS[self.config["hidden_act"]]
        expand = self.affine(f"{prefix}.fc1").scaled(factor)
        weight, bias = self.affine(f"{prefix}.fc2").scaled(output_scale)
        return FeedForward(self.norm(norm), self.dense(expand, activation), self.dense(Affine(weight / factor, bias)))

    def layer_prefixes(self, prefix: str) -> list[str]:
        return [f"{prefix}.{number}" for number in range(self.config["num_hidden_layers"])]


def _resized_positions(positions: Tensor, patches_across: int) -> Tensor:
    """DINOv2 stores those of larger images: (tokens, width), with the class token's first."""
    stored_across = math.isqrt(len(positions) - 1)
    grid = positions[1:].T.reshape(1, -1, stored_across, stored_across)
    resized = F.interpolate(grid, patches_across, mode="bicubic", align_corners=False)
    return torch.cat([positions[:1], resized[0].flatten(1).T])


def _dinov2(load: _Loader, side: int) -> VisionTransformer:
    weight, bias = load.affine("embeddings.patch_embeddings.projection")
    positions = _resized_positions(load.tensor("embeddings.position_embeddings")[0], side // weight.shape[2])
    patches = Patches(weight, bias, load.tensor("embeddings.cls_token").flatten(), positions)
    blocks = []
    for layer in load.layer_prefixes("encoder.layer"):
        query, key, value = (load.affine(f"{layer}.attention.attention.{name}") for name in ("query", "key", "value"))
        output = load.affine(f"{layer}.attention.output.dense").scaled(load.tensor(f"{layer}.layer_scale1.lambda1"))
        feed_forward = load.feed_forward(f"{layer}.norm2", f"{layer}.mlp", load.tensor(f"{layer}.layer_scale2.lambda1"))
        blocks.append(Block(load.norm(f"{layer}.norm1"), load.attention(query, key, value, output), feed_forward))
    return VisionTransformer(patches, blocks, load.norm("layernorm"))


def _clip_blocks(load: _Loader) -> list[Block]:
    """SigLIP's have the same names."""
    blocks = []
    for layer in load.layer_prefixes("vision_model.encoder.layers"):
        attention = load.attention(*(load.affine(f"{layer}.self_attn.{name}_proj") for name in ("q", "k", "v", "out")))
        feed_forward = load.feed_forward(f"{layer}.layer_norm2", f"{layer}.mlp")
        blocks.append(Block(load.norm(f"{layer}.layer_norm1"), attention, feed_forward))
    return blocks


def _clip(load: _Loader) -> VisionTransformer:
    patches = Patches(
        weight=load.tensor("vision_model.embeddings.patch_embedding.weight"),
        bias=None,
        class_token=load.tensor("vision_model.embeddings.class_embedding"),
        positions=load.tensor("vision_model.embeddings.position_embedding.weight"),
    )
    return VisionTransformer(
        patches,
        _clip_blocks(load),
        last_norm=load.norm("vision_model.post_layernorm"),
        first_norm=load.norm("vision_model.pre_layrnorm"),  # as it is spelt there
        projection=load.tensor("visual_projection.weight"),
    )


def _siglip(load: _Loader) -> VisionTransformer:
    weight, bias = load.affine("vision_model.embeddings.patch_embedding")
    patches = Patches(weight, bias, None, load.tensor("vision_model.embeddings.position_embedding.weight"))
    head = "vision_model.head"
    weights, biases = (load.tensor(f"{head}.attention.in_proj_{kind}").chunk(3) for kind in ("weight", "bias"))
    query, key, value = map(Affine, weights, biases)
    pool = AttentionPool(
        probe=load.tensor(f"{head}.probe"),
        attention=load.attention(query, key, value, load.affine(f"{head}.attention.out_proj")),
        feed_forward=load.feed_forward(f"{head}.layernorm", f"{head}.mlp"),
    )
    return VisionTransformer(patches, _clip_blocks(load), load.norm("vision_model.post_layernorm"), pool=pool)


def load_vision_transformer(checkpoint: Checkpoint, side: int, device: torch.device) -> VisionTransformer:
    """For images of that `side`. It raises UnknownLayout for a model that only transformers can load."""
    stated = checkpoint.config
    family = stated.get("model_type")
    if family not in DEFAULTS or not (checkpoint.folder / WEIGHTS).is_file():
        raise UnknownLayout
    # Early CLIP configs have their vision settings twice, and then the second counts.
    of_vision = stated.get("vision_config_dict") or stated.get("vision_config", stated)
    config = SHARED_DEFAULTS | DEFAULTS[family] | of_vision
    if config["hidden_act"] not in ACTIVATIONS:
        raise UnknownLayout
    dtype = torch.bfloat16 if checkpoint.precision == "bfloat16" else torch.float32
    with safe_open(checkpoint.folder / WEIGHTS, "pt") as file:
        load = _Loader(file, config, dtype, device)
        return _dinov2(load, side) if family == "dinov2" else _clip(load) if family == "clip" else _siglip(load)
