"""The PyTorch side of each workload, by kind. workloads.cpp has the sinter side and the inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

Definition = Callable[..., Sequence[Tensor]]
DEFINITIONS: dict[str, Definition] = {}


@dataclass(frozen=True)
class Extras:
    """What a kind may have besides its definition, which is the peer `eager`."""

    peers: dict[str, Definition] = field(default_factory=dict)  # by the names in Row.peers
    exact: Definition | None = None  # of Float64 inputs, where the definition cannot take them
    tolerance: float | None = None  # in place of that of the outputs' type
    prepare: Callable[[list[Tensor]], None] | None = None  # changes random inputs that must agree
    # In place of any tolerance. Given the outputs and the inputs, it says what is wrong.
    check: Callable[[Sequence[Tensor], list[Tensor]], str | None] | None = None


EXTRAS: dict[str, Extras] = {}


def workload(definition: Definition) -> Definition:
    DEFINITIONS[definition.__name__] = definition
    return definition


@workload
def add(a: Tensor, b: Tensor) -> Sequence[Tensor]:
    return [a + b]


@workload
def bias_gelu(x: Tensor, bias: Tensor) -> Sequence[Tensor]:
    return [functional.gelu(x + bias, approximate="tanh")]


@workload
def swiglu(x: Tensor) -> Sequence[Tensor]:
    halves = x.chunk(2, -1)
    return [functional.silu(halves[0]) * halves[1]]


@workload
def rope(x: Tensor, cosines: Tensor, sines: Tensor) -> Sequence[Tensor]:
    halves = x.chunk(2, -1)
    return [x * cosines + torch.cat([-halves[1], halves[0]], -1) * sines]


@workload
def adamw(p: Tensor, g: Tensor, m: Tensor, v: Tensor) -> Sequence[Tensor]:
    next_m = 0.9 * m + 0.1 * g
    next_v = 0.999 * v.abs() + 0.001 * g * g
    return [p * 0.9999 - 1e-3 * next_m / (next_v.sqrt() + 1e-8), next_m, next_v]


@workload
def cat_pointwise(a: Tensor, b: Tensor, c: Tensor) -> Sequence[Tensor]:
    return [torch.cat([a.relu(), b.sigmoid(), c * 2], -1)]


@workload
def transpose_add(a: Tensor, b: Tensor) -> Sequence[Tensor]:
    return [(b + a.t()).contiguous()]


@workload
def sum_inner(x: Tensor) -> Sequence[Tensor]:
    return [x.sum(1)]


@workload
def variance(x: Tensor) -> Sequence[Tensor]:
    return [x.var(1)]


@workload
def sum_outer(x: Tensor) -> Sequence[Tensor]:
    return [x.sum(0)]


@workload
def sum_all(x: Tensor) -> Sequence[Tensor]:
    return [x.sum()]


@workload
def gelu_backward_bias(dy: Tensor, x: Tensor) -> Sequence[Tensor]:
    dx = torch.ops.aten.gelu_backward(dy, x, approximate="tanh")
    return [dx, dx.sum(0)]


@workload
def softmax(x: Tensor) -> Sequence[Tensor]:
    return [x.softmax(-1)]


@workload
def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Sequence[Tensor]:
    return [functional.layer_norm(x, weight.shape, weight, bias)]


@workload
def rms_norm(x: Tensor, weight: Tensor) -> Sequence[Tensor]:
    return [functional.rms_norm(x, weight.shape, weight, 1e-6)]


@workload
def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> Sequence[Tensor]:
    h = x + residual
    return [h, functional.rms_norm(h, weight.shape, weight, 1e-6)]


@workload
def layer_norm_backward(
    dy: Tensor, x: Tensor, mean: Tensor, rstd: Tensor, weight: Tensor
) -> Sequence[Tensor]:
    # Only the shape and type of the bias matter, so the weight stands in for it.
    dx, dweight, dbias = torch.ops.aten.native_layer_norm_backward(
        dy, x, weight.shape, mean, rstd, weight, weight, [True, True, True]
    )
    return [dx, dweight, dbias]


@workload
def cross_entropy(logits: Tensor, labels: Tensor) -> Sequence[Tensor]:
    return [functional.cross_entropy(logits, labels, reduction="none")]


@workload
def batch_norm_relu_nhwc(x: Tensor, weight: Tensor, bias: Tensor) -> Sequence[Tensor]:
    y = functional.batch_norm(x.permute(0, 3, 1, 2), None, None, weight, bias, training=True)
    return [y.relu().permute(0, 2, 3, 1)]


@workload
def group_norm_silu(x: Tensor, weight: Tensor, bias: Tensor) -> Sequence[Tensor]:
    return [functional.silu(functional.group_norm(x, 32, weight, bias))]


def transposed(x: Tensor) -> Sequence[Tensor]:
    return [x.t().contiguous()]


DEFINITIONS.update(transpose_swizzled=transposed, transpose_unswizzled=transposed)
