"""Whole programs, which update their inputs. Their peer is PyTorch's own fused kernels."""

from collections.abc import Sequence

import peers
import torch
from definitions import Definition
from library import Library
from suites import Row
from torch import Tensor

# AdamW's inputs come in fours: a parameter, its gradient and its two moments.


def make_state(library: Library, row: Row, device: str) -> list[Tensor]:
    state = peers.make_inputs(library.inputs(row.text), device)
    if row.kind == "adamw_gpt2":
        for second_moment in state[3::4]:
            second_moment.abs_()
    return state


def make_adamw(state: list[Tensor]) -> Definition:
    """What torch.optim.AdamW(fused=True) runs, less its increment of the step counts."""
    steps = [torch.tensor(10.0, device=state[0].device) for _ in state[::4]]

    def step(*tensors: Tensor) -> Sequence[Tensor]:
        torch._fused_adamw_(
            list(tensors[0::4]),
            list(tensors[1::4]),
            list(tensors[2::4]),
            list(tensors[3::4]),
            [],
            steps,
            lr=0.01,
            beta1=0.9,
            beta2=0.999,
            weight_decay=0.1,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
        return []

    return step


def make_clip(_state: list[Tensor]) -> Definition:
    def clip(*gradients: Tensor) -> Sequence[Tensor]:
        parameters = [gradient.detach() for gradient in gradients]
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.grad = gradient
        torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        return []

    return clip


FUSED = {"adamw_gpt2": make_adamw, "clip_gpt2": make_clip}


def check(sinter: Definition, row: Row, state: list[Tensor]) -> None:
    exact = [tensor.double() for tensor in state]
    FUSED[row.kind](state)(*exact)
    sinter(*state)
    peers.check(state, exact, "", state[0])


def validate(library: Library, row: Row, device: str) -> None:
    torch.manual_seed(0)
    with peers.make_sinter(library, row, []) as sinter:
        check(sinter, row, make_state(library, row, device))


def measure(library: Library, row: Row, replays: int) -> dict[str, float]:
    torch.manual_seed(0)
    torch.cuda.empty_cache()
    specs = library.inputs(row.text)
    sets = peers.set_count(specs)
    states = [make_state(library, row, "cuda") for _ in range(sets)]
    traffic = library.outline(row.text).traffic
    with peers.make_sinter(library, row, []) as sinter:
        check(sinter, row, states[0])
        recorder = peers.Recorder(states)
        recordings = {
            "sinter_us": recorder.record(sinter),
            "fused_us": recorder.record(FUSED[row.kind](states[0])),
        }
        return peers.time_beside_copy(recordings, traffic, sets, replays)
