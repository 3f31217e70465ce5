"""Checks sinter against PyTorch, and times both by one timer on the same tensors."""

import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from definitions import DEFINITIONS, Definition
from library import Library, Spec
from suites import Row
from torch import Tensor

DTYPES = {
    "BFloat16": torch.bfloat16,
    "Float16": torch.float16,
    "Float32": torch.float32,
    "Int64": torch.int64,
}
# An element may be off by this share of its own magnitude plus the tensor's root mean square.
TOLERANCES = {torch.bfloat16: 2**-7, torch.float16: 2**-10, torch.float32: 2e-5}
INDUCTOR_MODES = {"inductor": None, "inductor_tuned": "max-autotune-no-cudagraphs"}

SINGLE_NUMBER_DRAWS, VARIANCE_MEAN = 16, 10_000

# As in timer.cpp.
REPLAYS, WARM_UP_REPLAYS, LEAST_CALLS, MOST_SETS = 15, 3, 10, 512


class MismatchError(Exception):
    """sinter's output is not PyTorch's."""


def make_inputs(specs: list[Spec], device: str) -> list[Tensor]:
    return [
        torch.randint(specs[0].sizes[-1], spec.sizes, device=device)
        if spec.dtype == "Int64"
        else torch.randn(spec.sizes, dtype=DTYPES[spec.dtype], device=device)
        for spec in specs
    ]


def make_peer(peer: str, kind: str) -> Definition:
    if peer == "eager":
        return DEFINITIONS[kind]
    compiled: Definition = torch.compile(
        DEFINITIONS[kind], dynamic=False, fullgraph=True, mode=INDUCTOR_MODES[peer]
    )
    return compiled


@contextmanager
def make_sinter(library: Library, row: Row, specs: list[Spec]) -> Iterator[Definition]:
    """Like a peer, it allocates its outputs from PyTorch and works on PyTorch's current stream."""
    with library.compiled(row.text) as run:

        def call(*inputs: Tensor, poison: bool = False) -> Sequence[Tensor]:
            device = inputs[0].device
            outputs = [
                torch.empty_strided(s.sizes, s.strides, dtype=DTYPES[s.dtype], device=device)
                for s in specs
            ]
            for output in outputs if poison else []:
                output.fill_(torch.nan)
            stream = torch.cuda.current_stream().cuda_stream if device.type == "cuda" else 0
            run([tensor.data_ptr() for tensor in (*inputs, *outputs)], stream)
            return outputs

        yield call


def in_float64(kind: str, inputs: list[Tensor]) -> Sequence[Tensor]:
    return DEFINITIONS[kind](*(x.double() if x.is_floating_point() else x for x in inputs))


def check(outputs: Sequence[Tensor], exact: Sequence[Tensor], dtype: torch.dtype) -> None:
    """Compares with Float64, since eager PyTorch rounds each intermediate and so is no standard."""
    for place, (output, wanted) in enumerate(zip(outputs, exact, strict=True)):
        if output.shape != wanted.shape or output.dtype != dtype:
            raise MismatchError(
                f"output {place} is {output.dtype} {list(output.shape)}, "
                f"not {dtype} {list(wanted.shape)}"
            )
        least_step = torch.finfo(dtype).tiny * torch.finfo(dtype).eps
        allowed = TOLERANCES[dtype] * (wanted.abs() + wanted.square().mean().sqrt()) + least_step
        wrong = ~((output.double() - wanted).abs() <= allowed).flatten()
        if count := int(wrong.sum()):
            first = int(wrong.to(torch.uint8).argmax())
            raise MismatchError(
                f"output {place} is wrong in {count} of {wrong.numel()} elements: element {first} "
                f"is {float(output.flatten()[first])}, not {float(wanted.flatten()[first])}"
            )


def largest_error(function: Definition, kind: str, draws: list[list[Tensor]]) -> float:
    """Against Float64, as a share of the root mean square of its output."""
    found = zip(*(function(*inputs) for inputs in draws), strict=True)
    exact = zip(*(in_float64(kind, inputs) for inputs in draws), strict=True)
    pairs = [(torch.stack(f).double(), torch.stack(e)) for f, e in zip(found, exact, strict=True)]
    return max(float((f - e).abs().max() / e.square().mean().sqrt()) for f, e in pairs)


def error_draws(kind: str, specs: list[Spec], outputs: Sequence[Tensor]) -> list[list[Tensor]]:
    """The error of a single number is mostly luck, so such a row is drawn many times."""
    count = SINGLE_NUMBER_DRAWS if outputs[0].numel() == 1 else 1
    draws = [make_inputs(specs, "cuda") for _ in range(count)]
    for inputs in draws if kind == "variance" else []:
        inputs[0] += VARIANCE_MEAN
    return draws


class Recording:
    """A CUDA graph of calls, each with outputs of its own."""

    def __init__(self, function: Definition, input_sets: list[list[Tensor]]) -> None:
        self.calls = input_sets * -(-LEAST_CALLS // len(input_sets))
        for inputs in input_sets[:2]:
            function(*inputs)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.outputs = [function(*inputs) for inputs in self.calls]

    def microseconds(self) -> float:
        start = torch.cuda.Event(enable_timing=True)
        end = torch.cuda.Event(enable_timing=True)
        start.record()
        self.graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) * 1e3 / len(self.calls)


def time_together(recordings: dict[str, Recording]) -> dict[str, float]:
    """In turns, so that whatever drifts on the card meets every column alike."""
    rounds = [{name: r.microseconds() for name, r in recordings.items()} for _ in range(REPLAYS)]
    warm = rounds[WARM_UP_REPLAYS:]
    return {name: statistics.median(times[name] for times in warm) for name in recordings}


def time_beside_copy(
    recordings: dict[str, Recording], traffic: int, sets: int
) -> dict[str, float]:
    sources = [[torch.randn(max(traffic // 8, 1), device="cuda")] for _ in range(sets)]
    by_kernel = Recording(lambda x: [x * 2], sources)
    by_memcpy = Recording(lambda x: [x.clone()], sources)
    figures = time_together({**recordings, "copy_us": by_kernel, "memcpy": by_memcpy})
    figures["copy_us"] = min(figures["copy_us"], figures.pop("memcpy"))
    return figures


def set_count(specs: list[Spec]) -> int:
    """Enough sets of inputs to exceed four times the L2 cache."""
    cache_bytes: int = torch.cuda.get_device_properties(0).L2_cache_size
    return min(max(-(-4 * cache_bytes // sum(spec.nbytes for spec in specs)), 2), MOST_SETS)


def validate(library: Library, row: Row, device: str) -> None:
    torch.manual_seed(0)
    inputs = make_inputs(library.inputs(row.text), device)
    with make_sinter(library, row, library.outline(row.text)[0]) as sinter:
        check(sinter(*inputs, poison=True), in_float64(row.kind, inputs), inputs[0].dtype)


def measure(
    library: Library, row: Row, peers: list[str], errors: bool, figures: dict[str, float]
) -> None:
    torch.manual_seed(0)
    torch.compiler.reset()
    torch.cuda.empty_cache()
    specs = library.inputs(row.text)
    output_specs = library.outline(row.text)[0]
    input_bytes = sum(spec.nbytes for spec in specs)
    sets = set_count(specs)
    input_sets = [make_inputs(specs, "cuda") for _ in range(sets)]
    first = input_sets[0]

    with make_sinter(library, row, output_specs) as sinter:
        outputs = sinter(*first, poison=True)
        check(outputs, in_float64(row.kind, first), first[0].dtype)
        if errors:
            draws = error_draws(row.kind, specs, outputs)
            figures["sinter_error"] = largest_error(sinter, row.kind, draws)
            figures["eager_error"] = largest_error(DEFINITIONS[row.kind], row.kind, draws)
            del draws
        recordings = {"sinter_us": Recording(sinter, input_sets)}
        for peer in peers:
            recordings[f"{peer}_us"] = Recording(make_peer(peer, row.kind), input_sets)
        traffic = input_bytes + sum(spec.nbytes for spec in output_specs)
        figures.update(time_beside_copy(recordings, traffic, sets))
