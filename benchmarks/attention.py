"""The PyTorch side of attention. attention.cpp has the sinter side."""

import functools
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from definitions import DEFINITIONS, EXTRAS, Definition, Extras
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

CAP, DOCUMENTS = 50, 6
MOST_SCORES = 1 << 27  # that the plain form holds at one time
ALLOWED_RATIO = 2  # of sinter's error to that of PyTorch's fused attention
LEAST_ERROR = 1e-6  # for results that it gets exactly, as at length 1

# Of q, k, v and then, for documents, their ids.
Attention = Callable[..., Tensor]


class Variant:
    """The two functions, in the form that FlexAttention takes."""

    def __init__(self, name: str, q: Tensor, rest: Sequence[Tensor]) -> None:
        self.name, self.heads, self.window, self.rest = name, q.shape[1], q.shape[2] // 4, rest

    def score(self, score: Tensor, _: Tensor, head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        if self.name == "alibi":
            return score + torch.exp2((head + 1) * (-8 / self.heads)) * (key - query)
        return CAP * torch.tanh(score / CAP) if self.name == "softcap" else score

    def mask(self, batch: Tensor, _: Tensor, query: Tensor, key: Tensor) -> Tensor:
        if self.name == "decode":
            return key < self.rest[0][batch]
        if self.name == "documents":
            return (key <= query) & (self.rest[0][batch, query] == self.rest[0][batch, key])
        if self.name == "window":
            return (key <= query) & (query - key < self.window)
        return key <= query


def pieces(q: Tensor, k: Tensor) -> Iterator[tuple[int, slice, slice]]:
    """A batch index, and some query heads with their key heads."""
    group = q.shape[1] // k.shape[1]
    step = max(MOST_SCORES // (group * k.shape[2] * max(q.shape[2], q.shape[3])), 1)
    for batch in range(q.shape[0]):
        for head in range(0, k.shape[1], step):
            yield batch, slice(head * group, (head + step) * group), slice(head, head + step)


def plain(name: str, inputs: Sequence[Tensor], gradient: Tensor | None = None) -> list[Tensor]:
    """The output and the log-sum-exp, or else the gradients by autograd, in the inputs' type."""
    q, k, v, *rest = inputs
    variant = Variant(name, q, rest)
    heads, queries, keys = (torch.arange(n, device=q.device) for n in (*q.shape[1:3], k.shape[2]))
    results = [torch.empty_like(x) for x in ((q, q[..., 0]) if gradient is None else (q, k, v))]
    for batch, own, shared in pieces(q, k):
        places = [(batch, own), (batch, shared), (batch, shared)]
        leaves = [x[at].detach().requires_grad_() for x, at in zip((q, k, v), places, strict=True)]
        keys_of, values_of = (x.repeat_interleave(q.shape[1] // k.shape[1], 0) for x in leaves[1:])
        at = (keys.new_tensor(batch), heads[own, None, None], queries[:, None], keys)
        scores = variant.score(leaves[0] @ keys_of.mT / math.sqrt(q.shape[3]), *at)
        scores = scores.masked_fill(~variant.mask(*at), -math.inf)
        output = scores.softmax(-1) @ values_of
        if gradient is None:
            results[0][batch, own] = output.detach()
            results[1][batch, own] = scores.detach().logsumexp(-1)
        else:
            found = torch.autograd.grad(output, leaves, gradient[batch, own])
            for result, place, part in zip(results, places, found, strict=True):
                result[place] = part
    return results


def fused(q: Tensor, k: Tensor, v: Tensor, *_: Tensor) -> Tensor:
    """Causal, or for one query, over the whole cache."""
    return functional.scaled_dot_product_attention(
        q, k, v, is_causal=q.shape[2] > 1, enable_gqa=q.shape[1] != k.shape[1]
    )


def cudnn(*inputs: Tensor) -> Tensor:
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return fused(*inputs)


@functools.cache
def compiled_flex() -> Any:
    from torch._functorch import config
    from torch.nn.attention.flex_attention import flex_attention

    config.donated_buffer = False  # so that one forward pass serves many backward ones
    torch._dynamo.config.recompile_limit = 64  # past it, a variant would run uncompiled
    return torch.compile(flex_attention, dynamic=False)


def flex(name: str) -> Attention:
    """Its block mask is made once for each size, and is not timed."""
    masks: dict[torch.Size, Any] = {}

    def call(q: Tensor, k: Tensor, v: Tensor, *rest: Tensor) -> Tensor:
        from torch.nn.attention.flex_attention import create_block_mask

        variant = Variant(name, q, rest)

        # It takes plain functions only.
        def mask(batch: Tensor, head: Tensor, query: Tensor, key: Tensor) -> Tensor:
            return variant.mask(batch, head, query, key)

        def score(value: Tensor, batch: Tensor, head: Tensor, query: Tensor, key: Tensor) -> Tensor:
            return variant.score(value, batch, head, query, key)

        if q.shape not in masks:
            batch = q.shape[0] if rest else None
            masks[q.shape] = create_block_mask(mask, batch, None, q.shape[2], k.shape[2], q.device)
        output: Tensor = compiled_flex()(q, k, v, score, masks[q.shape])
        return output

    return call


def forward_of(attention: Attention) -> Definition:
    return lambda *inputs: [attention(*inputs)]


def backward_of(attention: Attention) -> Definition:
    """The forward pass runs before the timing, once for each of the latest two sets of inputs."""

    @functools.lru_cache(2)
    def forward(*inputs: Tensor) -> tuple[Tensor, list[Tensor]]:
        if inputs[0].is_cuda and torch.cuda.is_current_stream_capturing():
            raise RuntimeError("these sizes are too small to time the backward pass alone")
        leaves = [x.detach().requires_grad_() for x in inputs[:3]]
        return attention(*leaves, *inputs[3:]), leaves

    def call(*inputs: Tensor) -> Sequence[Tensor]:
        output, leaves = forward(*inputs[:3], *inputs[6:])
        return torch.autograd.grad(output, leaves, inputs[3], retain_graph=True)

    return call


def errors(found: Tensor, exact: Tensor) -> tuple[float, float]:
    """The root mean square and the greatest, each as a share of the same of `exact`."""
    error = found.double() - exact
    return float(error.norm() / exact.norm()), float(error.abs().max() / exact.abs().max())


def add_kind(name: str, is_backward: bool) -> None:
    """PyTorch's fused attention has none of the variants, so its errors are those of causal."""
    as_peer = backward_of if is_backward else forward_of
    standard = name if name == "decode" else "causal"

    def prepare(inputs: list[Tensor]) -> None:
        if name == "decode":
            inputs[-1].fill_(inputs[1].shape[2])
        if name == "documents":
            batch, length = inputs[-1].shape
            places = torch.arange(length) + 37 * torch.arange(batch)[:, None]
            inputs[-1].copy_(places * DOCUMENTS // length)
        if is_backward:
            saved = plain(name, [x.float() for x in inputs[:3]] + inputs[6:])
            for target, value in zip(inputs[4:6], saved, strict=True):
                target.copy_(value)

    def exact(*inputs: Tensor, variant: str = name) -> Sequence[Tensor]:
        wide = [x.double() if x.is_floating_point() else x for x in inputs]
        if is_backward:
            return plain(variant, wide[:3] + wide[6:], wide[3])
        return plain(variant, wide)[:1]

    def check(outputs: Sequence[Tensor], inputs: list[Tensor]) -> str | None:
        own = list(map(errors, outputs, exact(*inputs)))
        theirs = list(map(errors, as_peer(fused)(*inputs), exact(*inputs, variant=standard)))
        pairs = [pair for a, b in zip(own, theirs, strict=True) for pair in zip(a, b, strict=True)]
        ratios = [x / max(y, LEAST_ERROR) for x, y in pairs]
        text = f"{kind}: errors over fused attention's: " + " ".join(f"{r:.2f}" for r in ratios)
        print("# " + text, file=sys.stderr, flush=True)
        # The greatest errors of two different functions do not compare.
        binding = ratios if name == standard else ratios[::2]
        return None if all(ratio <= ALLOWED_RATIO for ratio in binding) else text

    words = ["backward"] * is_backward + [name] * (not is_backward or name != "causal")
    kind = "_".join(["attention", *words])
    peers = {"cudnn": as_peer(cudnn), "flex": as_peer(flex(name))}
    DEFINITIONS[kind] = as_peer(fused) if name == standard else exact
    EXTRAS[kind] = Extras(peers=peers, exact=exact, prepare=prepare, check=check)


add_kind("decode", False)
for variant_name in ("causal", "window", "alibi", "softcap", "documents"):
    add_kind(variant_name, False)
    add_kind(variant_name, True)
