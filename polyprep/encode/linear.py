"""A linear layer that is fast on any x86 CPU."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

ROW_BLOCK = 64  # oneDNN compiles a kernel for each shape, so shapes come in steps
MIN_PRODUCTS = 1 << 24


class Linear(nn.Linear):
    """Torch sends a matrix product to MKL, which runs at half speed on AMD, but a 1x1 convolution to oneDNN."""

    def forward(self, input: Tensor) -> Tensor:
        if not (input.is_cpu and torch.backends.mkl.is_available()) or input.numel() * self.out_features < MIN_PRODUCTS:
            return super().forward(input)
        rows = input.reshape(-1, self.in_features)
        spare = -len(rows) % ROW_BLOCK
        # With a batch of under 16, torch keeps the convolution from oneDNN.
        image = (F.pad(rows, (0, 0, 0, spare)) if spare else rows).reshape(16, -1, 1, self.in_features)
        output = F.conv2d(image.permute(0, 3, 1, 2), self.weight[:, :, None, None], self.bias)
        output = output.permute(0, 2, 3, 1).reshape(-1, self.out_features)
        return (output[:-spare] if spare else output).reshape(*input.shape[:-1], -1)


def with_fast_linear(model: nn.Module) -> nn.Module:
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = Linear
    return model
