"""A linear layer with its activation, for inference. On x86 it is one oneDNN kernel, as the convolutions are."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from polyprep.encode.devices import has_bfloat16, has_onednn


class Activation(NamedTuple):
    """A function in plain torch, and the `name` and `form` by which oneDNN knows it."""

    function: Callable[[Tensor], Tensor]
    name: str
    form: str = ""


IDENTITY = Activation(lambda values: values, "none")
GELU = Activation(F.gelu, "gelu", "none")
TANH_GELU = Activation(partial(F.gelu, approximate="tanh"), "gelu", "tanh")
SILU = Activation(F.silu, "swish")


class Dense:
    """A device without bfloat16 gets the same rounded weights, and computes in float32."""

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        dtype: torch.dtype,
        device: torch.device,
        activation: Activation = IDENTITY,
    ) -> None:
        self.activation = activation
        self.is_fused = has_onednn(device)
        self.compute_type = dtype if has_bfloat16(device) else torch.float32
        self.weight = weight.to(dtype).to(device, self.compute_type)
        self.bias = None if bias is None else bias.to(dtype).to(device, self.compute_type)
        if self.is_fused:
            self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight)

    def __call__(self, values: Tensor) -> Tensor:
        """From (..., inputs) to (..., outputs), in the type that it computes in."""
        operands = values.to(self.compute_type), self.weight, self.bias
        if self.is_fused:
            return torch.ops.mkldnn._linear_pointwise(*operands, self.activation.name, [], self.activation.form)
        return self.activation.function(F.linear(*operands))
