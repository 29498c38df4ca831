"""A pretrained transformer in bfloat16. Norms and residual sums stay in float32, which keeps its features close."""

from typing import Any

import torch
from torch import Tensor, nn

from polyprep.encode.devices import has_bfloat16, has_onednn
from polyprep.encode.linear import with_fast_linear

ATTENTION = "polyprep_cpu"
# By their names in a model's config, the activations that oneDNN can apply as it writes a layer's output.
GELU_FORMS = {"gelu": "none", "gelu_pytorch_tanh": "tanh"}


class PackedLinear(nn.Module):
    """One oneDNN kernel, on weights that are laid out for it when first used. A model may never use its other tower."""

    def __init__(self, layer: nn.Linear, gelu_form: str | None = None) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias  # some models read their type
        self.activation: tuple[str, list[float], str] = ("gelu", [], gelu_form) if gelu_form else ("none", [], "")
        self._packed: tuple[Tensor, Tensor | None] | None = None

    def forward(self, values: Tensor) -> Tensor:
        if self._packed is None:
            bias = None if self.bias is None else self.bias.detach().bfloat16()
            self._packed = torch.ops.mkldnn._reorder_linear_weight(self.weight.detach().bfloat16()), bias
        return torch.ops.mkldnn._linear_pointwise(values.bfloat16(), *self._packed, *self.activation)


class Float32Patches(nn.Conv2d):
    """On a plain backdrop, the first layer's rounding errors are all alike, and so they add up."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.float())


def _attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: None, **options: Any
) -> Any:
    """For a vision tower, which has no mask. Torch's fused attention takes three times as long on a CPU."""
    scale = options.get("scaling") or query.shape[-1] ** -0.5
    centred_keys = key - key.mean(2, keepdim=True)  # the softmax is the same, and smaller logits round less
    weights = ((query * scale).contiguous() @ centred_keys.contiguous().mT).softmax(-1)
    return (weights @ value.contiguous()).transpose(1, 2).contiguous(), None


def _pack(model: Any) -> None:
    from transformers import AttentionInterface

    AttentionInterface.register(ATTENTION, _attention)
    for module in list(model.modules()):
        config = getattr(module, "config", None)
        if hasattr(config, "patch_size"):
            config._attn_implementation = ATTENTION  # type: ignore[union-attr]
        elif getattr(config, "model_type", None) == "bert":
            config._attn_implementation = "eager"  # type: ignore[union-attr]
        gelu_form = GELU_FORMS.get(getattr(config, "hidden_act", ""))
        if gelu_form and hasattr(module, "fc1") and hasattr(module, "activation_fn"):
            module.fc1, module.activation_fn = PackedLinear(module.fc1, gelu_form), nn.Identity()
        if isinstance(module, nn.MultiheadAttention):
            module.bfloat16()  # if autocast does this, torch copies the weights for every token
        for name, child in module.named_children():
            if type(child) is nn.Linear:
                setattr(module, name, PackedLinear(child))


def in_bfloat16(model: nn.Module, device: torch.device) -> nn.Module:
    """It is to be run under autocast. A device without bfloat16 gets the same rounded weights, in float32."""
    if first_convolution := next((module for module in model.modules() if type(module) is nn.Conv2d), None):
        first_convolution.__class__ = Float32Patches
    if has_bfloat16(device) and has_onednn(device):
        _pack(model)
        return model
    for module in model.modules():
        if type(module) is nn.Linear:
            module.bfloat16().to(torch.bfloat16 if has_bfloat16(device) else torch.float32)
    return model if has_bfloat16(device) else with_fast_linear(model)
