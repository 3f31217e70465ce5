"""The PyTorch side of the matrix products and convolutions. products.cpp has the sinter side."""

from collections.abc import Sequence

import torch
from definitions import DEFINITIONS, EXTRAS, Extras, workload
from torch import Tensor
from torch.nn import functional


@workload
def matmul(x: Tensor, weight: Tensor) -> Sequence[Tensor]:
    return [functional.linear(x, weight)]


@workload
def matmul_nn(x: Tensor, other: Tensor) -> Sequence[Tensor]:
    return [x @ other]


@workload
def matmul_tn(x: Tensor, other: Tensor) -> Sequence[Tensor]:
    return [x.t() @ other]


@workload
def matmul_tf32(x: Tensor, weight: Tensor) -> Sequence[Tensor]:
    torch.set_float32_matmul_precision("high")
    try:
        return matmul(x, weight)
    finally:
        torch.set_float32_matmul_precision("highest")


@workload
def matmul_float8(x: Tensor, weight: Tensor, x_scale: Tensor, scale: Tensor) -> Sequence[Tensor]:
    return [torch._scaled_mm(x, weight.t(), x_scale, scale, out_dtype=torch.bfloat16)]


@workload
def matmul_int8(x: Tensor, weight: Tensor, scales: Tensor) -> Sequence[Tensor]:
    return [functional.linear(x, weight.to(x.dtype)) * scales]


@workload
def batched_matmul(a: Tensor, b: Tensor) -> Sequence[Tensor]:
    return [a @ b.mT]


@workload
def linear_gelu(x: Tensor, weight: Tensor, bias: Tensor) -> Sequence[Tensor]:
    return [functional.gelu(functional.linear(x, weight, bias), approximate="tanh")]


@workload
def gated_mlp(x: Tensor, gate: Tensor, up: Tensor) -> Sequence[Tensor]:
    return [functional.silu(functional.linear(x, gate)) * functional.linear(x, up)]


@workload
def cat_linear(x: Tensor, first: Tensor, second: Tensor) -> Sequence[Tensor]:
    return [torch.cat([functional.linear(x, first).relu(), functional.linear(x, second)], -1)]


def add_convolution(kind: str, stride: int) -> None:
    """Both peers let cuDNN time its algorithms. `cudnn_plain` leaves out the bias and the ReLU."""

    def definition(x: Tensor, weight: Tensor, bias: Tensor) -> Sequence[Tensor]:
        with torch.backends.cudnn.flags(enabled=False):  # whose Float64 kernels are slow to load
            return [functional.conv2d(x, weight, bias, stride, 1).relu()]

    def fused(x: Tensor, weight: Tensor, bias: Tensor) -> Sequence[Tensor]:
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            return [torch.cudnn_convolution_relu(x, weight, bias, [stride] * 2, [1, 1], [1, 1], 1)]

    def plain(x: Tensor, weight: Tensor, _: Tensor) -> Sequence[Tensor]:
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            return [functional.conv2d(x, weight, None, stride, 1)]

    DEFINITIONS[kind] = definition
    EXTRAS[kind] = Extras(peers={"cudnn": fused, "cudnn_plain": plain})


add_convolution("conv3x3", 1)
add_convolution("conv3x3_stride2", 2)
DEFINITIONS["matmul_by_hand"] = matmul_nn
EXTRAS["matmul_tf32"] = Extras(tolerance=2**-7)
EXTRAS["matmul_float8"] = Extras(exact=lambda x, weight, a, b: [x @ weight.t() * a * b])
