"""The PyTorch side of the whole jobs, which jobs.cpp takes from examples/."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import peers
import torch
from definitions import Definition
from library import Library
from suites import Row
from torch import Tensor
from torch.nn import functional

Compiler = Callable[[Callable[..., Any]], Callable[..., Any]]


@dataclass
class Job:
    """sinter and each peer, whose results have been checked, with the state that each works on."""

    columns: dict[str, tuple[Definition, list[Tensor]]]
    traffic: int


def as_written(function: Callable[..., Any]) -> Callable[..., Any]:
    return function


def compiler(peer: str) -> Compiler:
    if peer == "eager":
        return as_written
    mode = peers.INDUCTOR_MODES[peer]
    return functools.partial(torch.compile, dynamic=False, fullgraph=True, mode=mode)


def open_sinter(stack: ExitStack, library: Library, row: Row) -> Definition:
    outputs = library.outline(row.text).outputs
    return stack.enter_context(peers.make_sinter(library, row, outputs))


# ---- llama ----

LAYER_TENSORS, FIRST_LAYER, FIRST_POSITION = 9, 4, 100


def normalize(x: Tensor, weight: Tensor) -> Tensor:
    return functional.rms_norm(x, weight.shape, weight, 1e-5)


def llama_layer(
    x: Tensor, change: Tensor, position: Tensor, frequencies: Tensor, *tensors: Tensor
) -> tuple[Tensor, Tensor]:
    """It adds the last layer's change, so compiling layer by layer costs no kernel."""
    first_gain, qkv, keys, values, out, second_gain, gate, up, down = tensors
    _, key_heads, capacity, depth = keys.shape
    x = x + change
    heads = functional.linear(normalize(x, first_gain), qkv).view(-1, depth)
    angles = position * frequencies
    low, high = heads[:-key_heads].chunk(2, -1)
    cos, sin = angles.cos(), angles.sin()
    turned = torch.cat([low * cos - high * sin, high * cos + low * sin], -1).to(x.dtype)
    keys[0, :, position] = turned[-key_heads:, None]
    values[0, :, position] = heads[-key_heads:, None]
    queries = turned[:-key_heads].view(1, key_heads, -1, depth)
    visible = torch.arange(capacity, device=x.device)[None] <= position
    mixed = functional.scaled_dot_product_attention(queries, keys, values, visible)
    x = x + functional.linear(mixed.reshape(1, -1), out)
    normed = normalize(x, second_gain)
    hidden = functional.silu(functional.linear(normed, gate)) * functional.linear(normed, up)
    return x, functional.linear(hidden, down)


def llama_start(text: Tensor, position: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    x = table[text[position]]
    return x, torch.zeros_like(x)


def llama_end(
    x: Tensor, change: Tensor, text: Tensor, position: Tensor, gain: Tensor, head: Tensor
) -> Tensor:
    logits = functional.linear(normalize(x + change, gain), head).float()
    position += 1
    text[position] = logits.argmax(1)
    return logits


def llama_step(compiled: Compiler, wide: bool = False) -> Definition:
    """If `wide`, each layer works on Float32 copies of its tensors."""
    start, layer, end = compiled(llama_start), compiled(llama_layer), compiled(llama_end)

    def taken(tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        return [tensor.float() for tensor in tensors] if wide else tensors

    def step(*state: Tensor) -> Sequence[Tensor]:
        text, position, frequencies, table = state[:FIRST_LAYER]
        x, change = taken(start(text, position, table))
        for first in range(FIRST_LAYER, len(state) - 2, LAYER_TENSORS):
            tensors = taken(state[first : first + LAYER_TENSORS])
            x, change = layer(x, change, position, frequencies, *tensors)
        return [end(x, change, text, position, *taken(state[-2:]))]

    return step


def llama(stack: ExitStack, library: Library, row: Row, device: str, names: list[str]) -> Job:
    model = peers.make_inputs(library.inputs(row.text), device)
    text, position, frequencies, table = model[:FIRST_LAYER]
    text.random_(len(table))
    position.fill_(FIRST_POSITION)
    frequencies.copy_(500_000 ** -(torch.arange(len(frequencies)) / len(frequencies)))
    for weight in model[FIRST_LAYER:]:
        if weight.dim() == 1:
            weight.div_(8).add_(1)
        elif weight.dim() == 2:
            weight.div_(weight.shape[1] ** 0.5)

    def own_state() -> list[Tensor]:
        return [t.clone() if t.dtype == torch.int64 or t.dim() == 4 else t for t in model]

    exact = llama_step(as_written, wide=True)(*own_state())[0]

    def error(step: Definition) -> float:
        return float((step(*own_state())[0] - exact).square().mean().sqrt())

    steps = {"sinter": open_sinter(stack, library, row)}
    steps |= {name: llama_step(compiler(name)) for name in names}
    allowed = 2 * error(llama_step(as_written))
    for name, step in steps.items():
        if not (found := error(step)) <= allowed:
            raise peers.MismatchError(f"{name}'s logits are off by {found}, not under {allowed}")
    columns = {name: (step, own_state()) for name, step in steps.items()}
    return Job(columns, library.outline(row.text).traffic)


# ---- poisson ----


def poisson_iteration(x: Tensor, r: Tensor, p: Tensor, norm: Tensor) -> Sequence[Tensor]:
    u = functional.pad(p, (1, 1, 1, 1, 1, 1))
    planes = u[:-2, 1:-1, 1:-1] + u[2:, 1:-1, 1:-1]
    rows = u[1:-1, :-2, 1:-1] + u[1:-1, 2:, 1:-1]
    q = 6 * p - (planes + rows + (u[1:-1, 1:-1, :-2] + u[1:-1, 1:-1, 2:]))
    alpha = norm / (p * q).sum()
    x += alpha * p
    r -= alpha * q
    next_norm = (r * r).sum()
    p.copy_(r + next_norm / norm * p)
    norm.copy_(next_norm)
    return []


def poisson(stack: ExitStack, library: Library, row: Row, device: str, names: list[str]) -> Job:
    b = peers.make_inputs(library.inputs(row.text)[:1], device)[0]

    def iterated(step: Definition) -> list[Tensor]:
        state = [torch.zeros_like(b), b.clone(), b.clone(), b.square().sum()]
        for _ in range(2):
            step(*state)
        return state

    steps = {"sinter": open_sinter(stack, library, row)}
    steps |= {name: compiler(name)(poisson_iteration) for name in names}
    columns = {name: (step, iterated(step)) for name, step in steps.items()}
    peers.check(columns["sinter"][1], iterated(poisson_iteration), "", b)
    return Job(columns, library.outline(row.text).traffic)


# ---- training_block ----

KEPT_SHARE = 0.9


def both_passes(forward: Definition, backward: Definition) -> Definition:
    def step(dy: Tensor, *inputs: Tensor) -> Sequence[Tensor]:
        y, *saved = forward(*inputs)
        return [y, *backward(dy, *saved, inputs[3], inputs[5])]

    return step


def by_autograd(forward: Definition, dy: Tensor, *inputs: Tensor) -> Sequence[Tensor]:
    """In Float64, with the mask that sinter draws and with h rounded as sinter saves it."""
    x, bias, residual, gain, shift, seed = inputs
    ones, zeros = torch.ones_like(x), torch.zeros_like(x)
    kept = forward(ones, zeros[0], zeros, gain, shift, seed)[1] != 0
    saved = forward(*inputs)[1]
    x, bias, residual, gain, shift = leaves = [t.double().requires_grad_() for t in inputs[:5]]
    h = residual + kept * (x + bias) / KEPT_SHARE
    peers.check([saved], [h.detach()], "", dy)
    y = functional.layer_norm(h + (saved - h).detach(), gain.shape, gain, shift)
    dx, dbias, dresidual, dgain, dshift = torch.autograd.grad(y, leaves, dy.double())
    return [y.detach(), dx, dresidual, dbias, dgain, dshift]


def training_block(
    stack: ExitStack, library: Library, row: Row, device: str, names: list[str]
) -> Job:
    specs = library.inputs(row.parts[0].text)
    state = peers.make_inputs(specs[:1] + specs, device)
    columns = {}
    for name in ["sinter", *names]:
        suffix = "" if name == "sinter" else f"_{name}"
        parts = [replace(part, kind=part.kind + suffix) for part in row.parts]
        forward, backward = (open_sinter(stack, library, part) for part in parts)
        step = both_passes(forward, backward)
        peers.check(step(*state), by_autograd(forward, *state), "", state[0])
        columns[name] = (step, state)
    return Job(columns, sum(library.outline(part.text).traffic for part in row.parts))


JOBS = {job.__name__: job for job in (llama, poisson, training_block)}


@contextmanager
def opened(library: Library, row: Row, device: str, names: list[str]) -> Iterator[Job]:
    torch.manual_seed(0)
    with ExitStack() as stack:
        yield JOBS[row.kind](stack, library, row, device, names)


def validate(library: Library, row: Row, device: str) -> None:
    names = [name for name in row.peers if name not in peers.INDUCTOR_MODES]
    with opened(library, row, device, names):
        pass


def measure(library: Library, row: Row, chosen: list[str], replays: int) -> dict[str, float]:
    """A job's tensors are far larger than the L2 cache, so one set of them serves all calls."""
    torch.cuda.empty_cache()
    with opened(library, row, "cuda", [name for name in chosen if name in row.peers]) as job:
        recordings = {
            f"{name}_us": peers.Recorder([state]).record(step)
            for name, (step, state) in job.columns.items()
        }
        return peers.time_beside_copy(recordings, job.traffic, 2, replays)
