"""The peer `xla`: the memory-bound workloads under jax.jit, on PyTorch's own tensors."""

import os
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # It shares the card with PyTorch.

import jax
import torch
from jax import Array, nn
from jax import numpy as jnp

jax.config.update("jax_enable_x64", True)

QUEUED_CALLS = 40

Outputs = Sequence[Array]


def standardized(x: Array, axis: int | tuple[int, ...]) -> Array:
    return nn.standardize(x, axis, epsilon=1e-5)


def rms_norm(x: Array, weight: Array) -> Outputs:
    return [x * weight / jnp.sqrt(jnp.square(x).mean(-1, keepdims=True) + 1e-6)]


def swiglu(x: Array) -> Outputs:
    half = x.shape[-1] // 2
    return [nn.silu(x[..., :half]) * x[..., half:]]


def rope(x: Array, cosines: Array, sines: Array) -> Outputs:
    half = x.shape[-1] // 2
    return [x * cosines + jnp.concat([-x[..., half:], x[..., :half]], axis=-1) * sines]


def adamw(p: Array, g: Array, m: Array, v: Array) -> Outputs:
    next_m = 0.9 * m + 0.1 * g
    next_v = 0.999 * jnp.abs(v) + 0.001 * g * g
    return [p * 0.9999 - 1e-3 * next_m / (jnp.sqrt(next_v) + 1e-8), next_m, next_v]


def gelu_backward_bias(dy: Array, x: Array) -> Outputs:
    dx = jax.grad(lambda at: (nn.gelu(at) * dy).sum())(x)
    return [dx, dx.sum(0)]


def layer_norm_backward(dy: Array, x: Array, mean: Array, rstd: Array, weight: Array) -> Outputs:
    normalized = rstd * (x - mean)
    scaled = weight * dy
    along = normalized * jnp.mean(normalized * scaled, 1, keepdims=True)
    dx = (scaled - along - jnp.mean(scaled, 1, keepdims=True)) * rstd
    return [dx, jnp.sum(normalized * dy, 0), jnp.sum(dy, 0)]


def cross_entropy(logits: Array, labels: Array) -> Outputs:
    return [nn.logsumexp(logits, 1) - logits[jnp.arange(len(labels)), labels]]


def group_norm_silu(x: Array, weight: Array, bias: Array) -> Outputs:
    y = standardized(x.reshape(32 * len(x), -1), 1).reshape(x.shape)
    return [nn.silu(y * weight.reshape(-1, 1, 1) + bias.reshape(-1, 1, 1))]


DEFINITIONS: dict[str, Callable[..., Outputs]] = {
    "add": lambda a, b: [a + b],
    "bias_gelu": lambda x, bias: [nn.gelu(x + bias)],
    "swiglu": swiglu,
    "rope": rope,
    "adamw": adamw,
    "cat_pointwise": lambda a, b, c: [jnp.concat([nn.relu(a), nn.sigmoid(b), c * 2], axis=-1)],
    "transpose_add": lambda a, b: [b + a.T],
    "sum_inner": lambda x: [x.sum(1)],
    "sum_outer": lambda x: [x.sum(0)],
    "sum_all": lambda x: [x.sum()],
    "gelu_backward_bias": gelu_backward_bias,
    "softmax": lambda x: [nn.softmax(x)],
    "layer_norm": lambda x, weight, bias: [standardized(x, -1) * weight + bias],
    "add_rms_norm": lambda x, residual, weight: [x + residual, *rms_norm(x + residual, weight)],
    "layer_norm_backward": layer_norm_backward,
    "cross_entropy": cross_entropy,
    "batch_norm_relu_nhwc": lambda x, w, bias: [nn.relu(standardized(x, (0, 1, 2)) * w + bias)],
    "group_norm_silu": group_norm_silu,
}


def compiled(kind: str) -> Any:
    """Like sinter and Inductor, it computes narrow types in Float32."""

    def is_narrow(x: Array) -> bool:
        return bool(x.dtype.itemsize == 2)

    def widened(*inputs: Array) -> Outputs:
        outputs = DEFINITIONS[kind](*(x.astype(jnp.float32) if is_narrow(x) else x for x in inputs))
        return [y.astype(inputs[0].dtype) for y in outputs]

    return jax.jit(widened)


def shared(tensors: list[torch.Tensor]) -> list[Array]:
    return [jnp.from_dlpack(tensor) for tensor in tensors]


def outputs_of(kind: str, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
    return [torch.from_dlpack(y) for y in jax.block_until_ready(compiled(kind)(*shared(inputs)))]


def microseconds(kind: str, input_sets: list[list[torch.Tensor]], rounds: int) -> float:
    """By the wall clock, since XLA has streams of its own and so stays out of a captured graph."""
    torch.cuda.synchronize()
    function = compiled(kind)
    arguments = [shared(inputs) for inputs in input_sets]

    def one_round() -> float:
        start = time.perf_counter()
        for call in range(QUEUED_CALLS):
            outputs = function(*arguments[call % len(arguments)])
        jax.block_until_ready(outputs)
        return 1e6 * (time.perf_counter() - start) / QUEUED_CALLS

    one_round()
    return statistics.median(one_round() for _ in range(rounds))
