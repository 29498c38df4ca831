"""Torchvision's ResNet-18 up to its pooled features, arranged for fast inference in any precision."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from polyprep.encode.convolutions import UNIT, FloatConvolution, Int8Convolution, Layer, Scale, weight_steps

SIDE, USUAL_BATCH = 224, 8
BATCH_NORM_EPSILON = 1e-5
STEM_WINDOW, STEM_MARGIN = 8, 3  # pixels. Its kernel has 7, and an eighth of no weight rounds the channels up to 24
PADDED_SIDE = SIDE + 2 * STEM_MARGIN
DEVIATIONS = 7  # above its mean, where an int8 activation is cut off
Weights = Mapping[str, Tensor]
Convolution = Callable[..., Tensor]


class Moments(NamedTuple):
    """Of each channel. A batch norm knows its output's, so int8 needs no photos to calibrate on."""

    mean: Tensor
    variance: Tensor

    @classmethod
    def of(cls, weights: Weights, norm: str) -> "Moments":
        return cls(weights[f"{norm}.bias"], weights[f"{norm}.weight"].square())

    def plus(self, other: "Moments") -> "Moments":
        return Moments(self.mean + other.mean, self.variance + other.variance)

    def after_relu(self) -> "Moments":
        """For a normal distribution."""
        deviation = self.variance.sqrt().clamp(min=1e-9)
        standard = self.mean / deviation
        share = torch.special.ndtr(standard)
        density = (-standard.square() / 2).exp() / (2 * torch.pi) ** 0.5
        mean = self.mean * share + deviation * density
        mean_square = (self.mean.square() + self.variance) * share + self.mean * deviation * density
        return Moments(mean, (mean_square - mean.square()).clamp(min=0))

    def scale(self, is_signed: bool = False) -> Scale:
        """It is rounded, so that every machine gets the same."""
        largest = ((self.mean.abs() if is_signed else self.mean) + DEVIATIONS * self.variance.sqrt()).max()
        return Scale.up_to(float(f"{largest:.2g}"), is_signed)


def _folded(weights: Weights, convolution: str, norm: str) -> tuple[Tensor, Tensor]:
    gain = weights[f"{norm}.weight"] / (weights[f"{norm}.running_var"] + BATCH_NORM_EPSILON).sqrt()
    bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
    return weights[f"{convolution}.weight"] * gain.view(-1, 1, 1, 1), bias


def _layer(weights: Weights, convolution: str, norm: str, side: int, stride: int = 1) -> Layer:
    weight, bias = _folded(weights, convolution, norm)
    is_shortcut = weight.shape[2] == 1
    shape = [USUAL_BATCH, weight.shape[1], side, side]
    return Layer(weight, bias, [stride] * 2, [0 if is_shortcut else 1] * 2, shape, has_relu=not is_shortcut)


def _blocks(weights: Weights) -> Iterator[tuple[str, Layer, Layer, Layer | None]]:
    """Each block's name, its two layers, and that of its shortcut if it has one."""
    side = SIDE // 4
    for name in (f"layer{stage}.{block}" for stage in (1, 2, 3, 4) for block in (0, 1)):
        stride = 2 if f"{name}.downsample.0.weight" in weights else 1
        first = _layer(weights, f"{name}.conv1", f"{name}.bn1", side, stride)
        shortcut = _layer(weights, f"{name}.downsample.0", f"{name}.downsample.1", side, stride) if stride > 1 else None
        side //= stride
        yield name, first, _layer(weights, f"{name}.conv2", f"{name}.bn2", side), shortcut


def _keeping_sums(weight: Tensor, rounded: Callable[[Tensor], Tensor]) -> Tensor:
    """Round each kernel, largest value first, and carry each error into the next.

    Most of a product photo is plain backdrop, where only a kernel's sum counts. Rounded one by one, the first layer's
    weights miss that sum, and the error grows through the whole network.
    """
    order = weight.flatten(2).abs().argsort(dim=2, descending=True, stable=True)
    values = weight.flatten(2).gather(2, order)
    error = torch.zeros(weight.shape[:2])
    for value in values.unbind(2):
        exact = value + error
        value.copy_(rounded(exact))
        error = exact - value
    return torch.empty_like(values).scatter(2, order, values).view(weight.shape)


def _stem_scale(weights: Weights) -> Scale:
    moments = Moments.of(weights, "bn1")
    return Moments(moments.mean, 2 * moments.variance).scale()  # edges against a plain backdrop stand far out


def _stem(weights: Weights, mean: Tensor, std: Tensor, centre: Tensor, dtype: torch.dtype) -> Layer:
    """For pixels less `centre`. Whole numbers are exact in any precision, so it takes over their normalisation."""
    weight, bias = _folded(weights, "conv1", "bn1")
    weight = weight / std.view(3, 1, 1)
    if dtype == torch.uint8:
        scale = _stem_scale(weights)
        steps = scale.step * weight_steps(weight, UNIT, scale).view(-1, 1)
        weight = _keeping_sums(weight, lambda values: (values / steps).round() * steps)
    elif dtype == torch.bfloat16:
        weight = _keeping_sums(weight, Tensor.bfloat16)
    bias = bias + weight.sum((2, 3)) @ (centre - mean)
    # Three channels leave the vector units half idle, so each window of a row's pixels counts as channels.
    by_window = F.pad(weight, (0, STEM_WINDOW - weight.shape[3])).permute(0, 3, 1, 2).flatten(1, 2)[..., None]
    return Layer(by_window, bias, [2, 1], [0, 0], [USUAL_BATCH, 3 * STEM_WINDOW, PADDED_SIDE, SIDE // 2])


def _max_pool(values: Tensor) -> Tensor:
    """Of 3 x 3 with a stride of 2, by rows and then by columns. Torch's own also works out where each maximum was."""
    for axis in (2, 3):
        even, odd = values.unflatten(axis, (-1, 2)).unbind(axis + 1)
        values = torch.maximum(even, odd)
        length = even.shape[axis]
        later = values.narrow(axis, 1, length - 1)
        torch.maximum(later, odd.narrow(axis, 0, length - 1), out=later)
    return values


class ResNet:
    """From pixels (images, SIDE, SIDE, 3) as bytes to float32 features (images, 512). A `dtype` of uint8 is int8."""

    def __init__(
        self, weights: Weights, mean: Sequence[float], std: Sequence[float], dtype: torch.dtype, device: torch.device
    ) -> None:
        mean_colour, spread = 255 * torch.tensor([mean, std])
        margin_colour = mean_colour if dtype == torch.float32 else mean_colour.round()
        centre = torch.zeros(3) if dtype == torch.uint8 else margin_colour
        stem = _stem(weights, mean_colour, spread, centre, dtype)
        self.centre_row = centre.repeat(SIDE).to(device, dtype)
        self.margin_row = (margin_colour - centre).repeat(PADDED_SIDE).to(device, dtype)
        self.blocks: list[tuple[Convolution, Convolution, Convolution | None]] = []
        self.last_scale = UNIT
        self.stem: Convolution
        if dtype == torch.uint8:
            self._load_int8(weights, stem, device)
            return
        self.stem = FloatConvolution(stem, dtype, device)
        for _, first, second, shortcut in _blocks(weights):
            convolutions = FloatConvolution(first, dtype, device), FloatConvolution(second, dtype, device)
            self.blocks.append((*convolutions, FloatConvolution(shortcut, dtype, device) if shortcut else None))

    def _load_int8(self, weights: Weights, stem: Layer, device: torch.device) -> None:
        moments = Moments.of(weights, "bn1")
        scale = _stem_scale(weights)
        self.stem = Int8Convolution(stem, [UNIT, scale], device)

        for name, first, second, shortcut in _blocks(weights):
            residual = moments.after_relu()
            residual_scale = scale
            project = None
            if shortcut:
                residual = Moments.of(weights, f"{name}.downsample.1")
                residual_scale = residual.scale(is_signed=True)
                project = Int8Convolution(shortcut, [scale, residual_scale], device)
            moments = Moments.of(weights, f"{name}.bn2").plus(residual)
            inner_scale = Moments.of(weights, f"{name}.bn1").scale()
            output_scale = moments.scale()
            first_convolution = Int8Convolution(first, [scale, inner_scale], device)
            second_convolution = Int8Convolution(second, [inner_scale, output_scale, residual_scale], device)
            self.blocks.append((first_convolution, second_convolution, project))
            scale = output_scale
        self.last_scale = scale

    def _windows(self, pixels: Tensor) -> Tensor:
        """The stem's input. Its margin has the mean colour, as the zeros of a padded convolution do."""
        padded = self.margin_row.repeat(len(pixels), PADDED_SIDE, 1)
        inside = padded[:, STEM_MARGIN:-STEM_MARGIN, 3 * STEM_MARGIN : -3 * STEM_MARGIN]
        inside.copy_(pixels.flatten(2)).sub_(self.centre_row)
        return padded.unfold(2, 3 * STEM_WINDOW, 3 * 2).contiguous().permute(0, 3, 1, 2)

    def __call__(self, pixels: Tensor) -> Tensor:
        values = _max_pool(self.stem(self._windows(pixels)))
        for first, second, shortcut in self.blocks:
            values = second(first(values), shortcut(values) if shortcut else values)
        return values.mean((2, 3), dtype=torch.float32) * self.last_scale.step
