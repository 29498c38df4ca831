"""A convolution with its residual sum and its ReLU, for inference: in floats, or in 8-bit integers.

On x86, each is one oneDNN kernel on weights that were laid out for it beforehand. These are the operators that torch's
own compiler calls, and calling them directly spares its minute of compiling. Elsewhere, plain torch computes the same.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from polyprep.encode.devices import has_bfloat16, has_onednn

LEVELS = 255
LARGEST_WEIGHT = 64  # without VNNI, two products of a byte and a larger one could overflow 16 bits
STEP_BITS, GRID = 4, 256  # of a weight's step; and the parts of a level that a bias or a residual counts in


def convolve(values: Tensor, weight: Tensor, bias: Tensor | None, stride: list[int], padding: list[int]) -> Tensor:
    """Torch's `conv2d`, in the tensors' own precision. By default, cuDNN rounds float32 to TF32's 11 bits.

    Torch's switch for that is global, so it would reach other threads and the caller's own models.
    """
    plain = {"dilation": [1, 1], "transposed": False, "output_padding": [0, 0], "groups": 1}
    cudnn = {"cudnn_enabled": True, "benchmark": False, "deterministic": False, "allow_tf32": False}
    return torch.ops.aten._convolution(values, weight, bias, stride, padding, **plain, **cudnn)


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
    """Its tensors are channels-last. A device without bfloat16 computes in float32, and rounds as bfloat16 would."""

    def __init__(self, layer: Layer, dtype: torch.dtype, device: torch.device) -> None:
        self.layer = layer
        self.is_fused = has_onednn(device)
        self.compute_type = dtype if has_bfloat16(device) else torch.float32
        self.weight = layer.weight.to(dtype).to(device, self.compute_type, memory_format=torch.channels_last)
        self.bias = layer.bias.to(dtype).to(device, self.compute_type)
        if self.is_fused:
            self.geometry = layer.padding, layer.stride, [1, 1], 1
            self.weight = torch.ops.mkldnn._reorder_convolution_weight(self.weight, *self.geometry, layer.input_shape)

    def _convolve(self, values: Tensor, residual: Tensor | None) -> Tensor:
        if not self.is_fused:
            output = convolve(values, self.weight, self.bias, self.layer.stride, self.layer.padding)
            output = output if residual is None else output.add_(residual)
            return output.relu_() if self.layer.has_relu else output
        operands = values, self.weight, self.bias, *self.geometry
        activation = "relu" if self.layer.has_relu else "none"
        if residual is None:
            return torch.ops.mkldnn._convolution_pointwise(*operands, activation, [], "")
        return torch.ops.mkldnn._convolution_pointwise_.binary(residual, *operands, "add", None, activation, [], None)

    def __call__(self, values: Tensor, residual: Tensor | None = None) -> Tensor:
        """The `residual` may be overwritten."""
        own_residual = None if residual is None else residual.to(self.compute_type)
        return self._convolve(values.to(self.compute_type), own_residual).to(values.dtype)


class Scale(NamedTuple):
    """A byte b stands for `step` * (b - `zero`)."""

    step: float
    zero: int = 0

    @classmethod
    def up_to(cls, largest: float, is_signed: bool = False) -> "Scale":
        return cls(2 * largest / LEVELS, (LEVELS + 1) // 2) if is_signed else cls(largest / LEVELS)


UNIT = Scale(1.0)


def weight_steps(weight: Tensor, input_scale: Scale, output_scale: Scale) -> Tensor:
    """(channels,): the output levels that one level of weight times one of input makes, as a number of few bits."""
    largest = weight.abs().amax((1, 2, 3)).clamp(min=1e-12) * input_scale.step / output_scale.step
    mantissas, exponents = torch.frexp(largest / LARGEST_WEIGHT)
    return torch.ldexp((mantissas * 2**STEP_BITS).ceil(), exponents - STEP_BITS)


class Int8Convolution:
    """From bytes to bytes. The `scales` are those of its input, its output and any residual.

    One level that rounds the other way would grow through the network, and move a score on another machine. So each
    factor has so few bits that float32 holds every result exactly, in whatever order a kernel works.
    """

    def __init__(self, layer: Layer, scales: list[Scale], device: torch.device) -> None:
        self.layer = layer
        self.is_fused = has_onednn(device)
        input_scale, output_scale, residual_scale = scales[0], scales[1], scales[-1]
        steps = weight_steps(layer.weight, input_scale, output_scale)
        levels = layer.weight * (input_scale.step / output_scale.step) / steps.view(-1, 1, 1, 1)
        self.weight = levels.round().to(device, torch.int8)
        self.steps = steps.to(device)
        self.bias = ((layer.bias / output_scale.step * GRID).round() / GRID + output_scale.zero).to(device)
        self.residual = Scale(round(residual_scale.step / output_scale.step * GRID) / GRID, residual_scale.zero)
        self.zeros = torch.zeros(len(steps), dtype=torch.int64)
        if self.is_fused:
            self.weight = torch.ops.onednn.qconv_prepack(self.weight, steps, *UNIT, *layer.geometry, layer.input_shape)

    def _in_floats(self, levels: Tensor, residual: Tensor | None) -> Tensor:
        sums = convolve(levels.float(), self.weight.float(), None, self.layer.stride, self.layer.padding).round()
        output = sums * self.steps.view(-1, 1, 1) + self.bias.view(-1, 1, 1)
        if residual is not None:
            output += (residual.float() - self.residual.zero) * self.residual.step
        return output.round().clamp(0, LEVELS).byte()

    def __call__(self, levels: Tensor, residual: Tensor | None = None) -> Tensor:
        """The `residual` may be overwritten. A byte cannot go below 0, which is the ReLU."""
        if not self.is_fused:
            return self._in_floats(levels, residual)
        operands = levels, *UNIT, self.weight, self.steps, self.zeros
        shaping = self.bias, *self.layer.geometry, *UNIT, None
        fused = torch.ops.onednn.qconv2d_pointwise
        if residual is None:
            return fused.default(*operands, *shaping, "none", [], "")
        return fused.binary(*operands, residual, *shaping, *self.residual, "sum", 1.0, "none", [], "")
