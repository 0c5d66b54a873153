"""Convolutions with batch norm and an activation."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from wildlife_det.core.errors import check_choice

_ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "silu": partial(nn.SiLU, inplace=True),
    "relu": partial(nn.ReLU, inplace=True),
    "leaky_relu": partial(nn.LeakyReLU, 0.1, inplace=True),
    "hard_swish": partial(nn.Hardswish, inplace=True),
    "mish": partial(nn.Mish, inplace=True),
    "none": nn.Identity,
}


def make_activation(name: str) -> nn.Module:
    """The activation that ``model.activation`` names."""
    check_choice("model.activation", name, _ACTIVATIONS)
    return _ACTIVATIONS[name]()


def batch_norm(channels: int) -> nn.BatchNorm2d:
    """Batch norm with the papers' settings."""
    return nn.BatchNorm2d(channels, eps=0.001, momentum=0.03)


class Conv(nn.Sequential):
    """A convolution without bias, batch norm and an activation."""

    def __init__(
        self, in_channels: int, out_channels: int, kernel: int = 1, stride: int = 1, *, activation: str, groups: int = 1
    ) -> None:
        super().__init__(
            nn.Conv2d(in_channels, out_channels, kernel, stride, (kernel - 1) // 2, groups=groups, bias=False),
            batch_norm(out_channels),
            make_activation(activation),
        )


class SeparableConv(nn.Sequential):
    """A depthwise convolution, then a pointwise one."""

    def __init__(
        self, in_channels: int, out_channels: int, kernel: int = 1, stride: int = 1, *, activation: str
    ) -> None:
        pointwise = Conv(in_channels, out_channels, activation=activation)
        if kernel == stride == 1:
            super().__init__(pointwise)
        else:
            depthwise = Conv(in_channels, in_channels, kernel, stride, activation="none", groups=in_channels)
            super().__init__(depthwise, pointwise)


class GSConv(nn.Module):
    """Half the channels from a dense convolution, half from a depthwise one of those, interleaved."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel: int = 1,
        stride: int = 1,
        *,
        activation: str,
        depthwise_kernel: int = 7,
    ) -> None:
        super().__init__()
        half = out_channels // 2
        self.dense = Conv(in_channels, half, kernel, stride, activation=activation)
        self.depthwise = Conv(half, half, depthwise_kernel, activation=activation, groups=half)

    def forward(self, maps: Tensor) -> Tensor:
        dense = self.dense(maps)
        # Interleaving with the channels last keeps that memory layout, in which convolutions are fastest.
        halves = [half.permute(0, 2, 3, 1) for half in (dense, self.depthwise(dense))]
        return torch.stack(halves, dim=4).flatten(3).permute(0, 3, 1, 2)


class Focus(nn.Module):
    """A stem that moves each block of ``stride`` pixels into channels, then convolves."""

    def __init__(
        self, in_channels: int, out_channels: int, kernel: int = 3, stride: int = 2, *, activation: str
    ) -> None:
        super().__init__()
        self.to_depth = nn.PixelUnshuffle(stride)
        self.conv = Conv(in_channels * stride**2, out_channels, kernel, activation=activation)

    def forward(self, images: Tensor) -> Tensor:
        return self.conv(self.to_depth(images))
