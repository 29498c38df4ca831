"""A convolution with its residual sum and its ReLU, for inference: in floats, or in 8-bit integers.

On x86, each is one oneDNN kernel on weights that were laid out for it beforehand. These are the operators that torch's
own compiler calls, and calling them directly spares its minute of compiling. Elsewhere, plain torch computes the same.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from polyprep.encode.devices import has_onednn

LEVELS = 255


class Layer(NamedTuple):
    """A convolution with its batch norm folded in."""

    weight: Tensor
    bias: Tensor
    stride: list[int]
    padding: list[int]
    input_shape: list[int]  # of a usual batch
    has_relu: bool = True

    @property
    def geometry(self) -> tuple[list[int], list[int], list[int], int]:
        """Stride, padding, dilation and groups."""
        return self.stride, self.padding, [1, 1], 1


class FloatConvolution:
    """Its tensors are channels-last."""

    def __init__(self, layer: Layer, dtype: torch.dtype, device: torch.device) -> None:
        self.layer = layer
        self.is_fused = has_onednn(device)
        self.weight = layer.weight.to(device, dtype, memory_format=torch.channels_last)
        self.bias = layer.bias.to(device, dtype)
        if self.is_fused:
            self.geometry = layer.padding, layer.stride, [1, 1], 1
            self.weight = torch.ops.mkldnn._reorder_convolution_weight(self.weight, *self.geometry, layer.input_shape)

    def __call__(self, values: Tensor, residual: Tensor | None = None) -> Tensor:
        """The `residual` may be overwritten."""
        if not self.is_fused:
            output = F.conv2d(values, self.weight, self.bias, *self.layer.geometry)
            output = output if residual is None else output.add_(residual)
            return output.relu_() if self.layer.has_relu else output
        operands, activation = (
            (values, self.weight, self.bias, *self.geometry),
            "relu" if self.layer.has_relu else "none",
        )
        if residual is None:
            return torch.ops.mkldnn._convolution_pointwise(*operands, activation, [], "")
        return torch.ops.mkldnn._convolution_pointwise_.binary(residual, *operands, "add", None, activation, [], None)


class Scale(NamedTuple):
    """A byte b stands for `step` * (b - `zero`)."""

    step: float
    zero: int = 0

    @classmethod
    def up_to(cls, largest: float, is_signed: bool = False) -> "Scale":
        return cls(2 * largest / LEVELS, (LEVELS + 1) // 2) if is_signed else cls(largest / LEVELS)

    def values(self, levels: Tensor) -> Tensor:
        return (levels.float() - self.zero) * self.step


def weight_steps(weight: Tensor, largest_level: int) -> Tensor:
    """(channels,): what one level of an int8 weight stands for, in each output channel."""
    return weight.abs().amax((1, 2, 3)).clamp(min=1e-12) / largest_level


class Int8Convolution:
    """From bytes to bytes. The `scales` are those of its input, its output and any residual."""

    def __init__(self, layer: Layer, scales: list[Scale], device: torch.device, largest_level: int = 127) -> None:
        self.layer = layer
        self.is_fused = has_onednn(device)
        self.input, self.output, self.residual = scales[0], scales[1], scales[-1]
        self.steps = weight_steps(layer.weight, largest_level).to(device)
        self.weight = (layer.weight.to(device) / self.steps.view(-1, 1, 1, 1)).round().to(torch.int8)
        self.bias = layer.bias.to(device)
        self.zeros = torch.zeros(len(self.steps), dtype=torch.int64)
        if self.is_fused:
            self.weight = torch.ops.onednn.qconv_prepack(
                self.weight, self.steps, *self.input, *layer.geometry, layer.input_shape
            )

    def _in_floats(self, levels: Tensor, residual: Tensor | None) -> Tensor:
        sums = F.conv2d(levels.float(), self.weight.float(), None, *self.layer.geometry)
        output = sums * (self.input.step * self.steps.view(-1, 1, 1)) + self.bias.view(-1, 1, 1)
        if residual is not None:
            output += self.residual.values(residual)
        return (output / self.output.step + self.output.zero).round().clamp(0, LEVELS).byte()  # which is the ReLU too

    def __call__(self, levels: Tensor, residual: Tensor | None = None) -> Tensor:
        """The `residual` may be overwritten."""
        if not self.is_fused:
            return self._in_floats(levels, residual)
        operands = levels, *self.input, self.weight, self.steps, self.zeros
        shaping = self.bias, *self.layer.geometry, *self.output, None
        activation = "relu" if self.layer.has_relu else "none"
        convolve = torch.ops.onednn.qconv2d_pointwise
        if residual is None:
            return convolve.default(*operands, *shaping, activation, [], "")
        return convolve.binary(*operands, residual, *shaping, *self.residual, "sum", 1.0, activation, [], "")
