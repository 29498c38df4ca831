"""A model of transformers in bfloat16. Norms and residual sums stay in float32, which keeps its features close."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from polyprep.encode.dense import Dense


class Bfloat16Linear(nn.Module):
    """Its weights are converted when first used, since a model may never use its other tower."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias  # some models read their type

    @cached_property
    def dense(self) -> Dense:
        bias = None if self.bias is None else self.bias.detach()
        return Dense(self.weight.detach(), bias, torch.bfloat16, self.weight.device)

    def forward(self, values: Tensor) -> Tensor:
        return self.dense(values)


class Float32Patches(nn.Conv2d):
    """On a plain backdrop, the first layer's rounding errors are all alike, and so they add up."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.float())


def in_bfloat16(model: nn.Module, device: torch.device) -> nn.Module:
    """It is to be run under autocast, if the device has bfloat16."""
    if first_convolution := next((module for module in model.modules() if type(module) is nn.Conv2d), None):
        first_convolution.__class__ = Float32Patches
    for module in list(model.modules()):
        config: Any = getattr(module, "config", None)
        if device.type == "cpu" and hasattr(config, "_attn_implementation"):
            config._attn_implementation = "eager"  # there, torch's fused attention takes three times as long
        for name, child in module.named_children():
            if type(child) is nn.Linear:
                setattr(module, name, Bfloat16Linear(child))
    return model
