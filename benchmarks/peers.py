"""Checks sinter against PyTorch, and times both by one timer on the same tensors."""

import functools
import importlib
import math
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import torch
from definitions import DEFINITIONS, EXTRAS, Definition, Extras
from library import AUTOMATIC, Library, SinterError, Spec
from suites import Row, has_jax
from torch import Tensor

# Each of these adds to DEFINITIONS and EXTRAS.
for module in ["products", "attention"]:
    importlib.import_module(module)

DTYPES = {
    "Int8": torch.int8,
    "Float8E4M3": torch.float8_e4m3fn,
    "BFloat16": torch.bfloat16,
    "Float16": torch.float16,
    "Float32": torch.float32,
    "Float64": torch.float64,
    "Int64": torch.int64,
}
# An element may be off by this share of its own magnitude plus the tensor's root mean square.
TOLERANCES = {
    torch.bfloat16: 2**-7,
    torch.float16: 2**-10,
    torch.float32: 2e-5,
    torch.float64: 1e-12,
}
INDUCTOR_MODES = {"inductor": None, "inductor_tuned": "max-autotune-no-cudagraphs"}

SINGLE_NUMBER_DRAWS, VARIANCE_MEAN = 16, 10_000

# A row with more operations for each byte is far from copy speed, and is timed without the copy.
MEMORY_BOUND_FLOPS = 300

# A candidate whose one call takes this many times the first's, and this long, is not timed again.
HOPELESS_RATIO, HOPELESS_MICROSECONDS = 3, 1000

# As in timer.cpp.
REPLAYS, WARM_UP_REPLAYS, LEAST_CALLS, MOST_SETS = 12, 3, 10, 512
MOST_COPIED_BYTES = 4 << 30


class MismatchError(Exception):
    """sinter's output is not PyTorch's."""


def make_input(spec: Spec, classes: int, device: str) -> Tensor:
    dtype = DTYPES[spec.dtype]
    if not dtype.is_floating_point:
        low, high = (0, classes) if dtype == torch.int64 else (-127, 128)
        return torch.randint(low, high, spec.sizes, dtype=dtype, device=device)
    drawn = torch.bfloat16 if dtype.itemsize == 1 else dtype
    values = torch.randn(spec.sizes, dtype=drawn, device=device).to(dtype)
    return values.as_strided(spec.sizes, spec.strides) if spec.strides else values


def make_inputs(specs: list[Spec], device: str, kind: str = "") -> list[Tensor]:
    inputs = [make_input(spec, specs[0].sizes[-1], device) for spec in specs]
    if prepare := extras(kind).prepare:
        prepare(inputs)
    return inputs


def extras(kind: str) -> Extras:
    return EXTRAS.get(kind, Extras())


def make_peer(peer: str, kind: str) -> Definition:
    if peer in extras(kind).peers:
        return extras(kind).peers[peer]
    if peer == "eager":
        return DEFINITIONS[kind]
    compiled: Definition = torch.compile(
        DEFINITIONS[kind], dynamic=False, fullgraph=True, mode=INDUCTOR_MODES[peer]
    )
    return compiled


@contextmanager
def make_sinter(
    library: Library, row: Row, specs: list[Spec], candidate: int = AUTOMATIC
) -> Iterator[Definition]:
    """Like a peer, it allocates its outputs from PyTorch and works on PyTorch's current stream."""
    with library.compiled(row.text, candidate) as run:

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
    exact = extras(kind).exact or DEFINITIONS[kind]
    return exact(*(x.double() if x.is_floating_point() else x for x in inputs))


def check(outputs: Sequence[Tensor], exact: Sequence[Tensor], kind: str, first: Tensor) -> None:
    """Compares with Float64, since eager PyTorch rounds each intermediate and so is no standard."""
    dtype = torch.bfloat16 if first.dtype.itemsize == 1 else first.dtype
    tolerance = extras(kind).tolerance or TOLERANCES[dtype]
    for place, (output, wanted) in enumerate(zip(outputs, exact, strict=True)):
        if output.shape != wanted.shape or output.dtype != dtype:
            raise MismatchError(
                f"output {place} is {output.dtype} {list(output.shape)}, "
                f"not {dtype} {list(wanted.shape)}"
            )
        least_step = torch.finfo(dtype).tiny * torch.finfo(dtype).eps
        allowed = tolerance * (wanted.abs() + wanted.square().mean().sqrt()) + least_step
        wrong = ~((output.double() - wanted).abs() <= allowed).flatten()
        if count := int(wrong.sum()):
            at = int(wrong.to(torch.uint8).argmax())
            raise MismatchError(
                f"output {place} is wrong in {count} of {wrong.numel()} elements: element {at} "
                f"is {float(output.flatten()[at])}, not {float(wanted.flatten()[at])}"
            )


def make_check(kind: str, inputs: list[Tensor]) -> Callable[[Sequence[Tensor]], None]:
    """For the outputs of `inputs`."""
    own = extras(kind).check
    exact = [] if own else in_float64(kind, inputs)

    def checked(outputs: Sequence[Tensor]) -> None:
        if not own:
            check(outputs, exact, kind, inputs[0])
        elif fault := own(outputs, inputs):
            raise MismatchError(fault)

    return checked


def largest_error(function: Definition, kind: str, draws: list[list[Tensor]]) -> float:
    """Against Float64, as a share of the root mean square of its output."""
    found = zip(*(function(*inputs) for inputs in draws), strict=True)
    exact = zip(*(in_float64(kind, inputs) for inputs in draws), strict=True)
    pairs = [(torch.stack(f).double(), torch.stack(e)) for f, e in zip(found, exact, strict=True)]
    return max(float((f - e).abs().max() / e.square().mean().sqrt()) for f, e in pairs)


def error_draws(kind: str, specs: list[Spec], outputs: Sequence[Tensor]) -> list[list[Tensor]]:
    """The error of a single number is mostly luck, so such a row is drawn many times."""
    count = SINGLE_NUMBER_DRAWS if outputs[0].numel() == 1 else 1
    draws = [make_inputs(specs, "cuda", kind) for _ in range(count)]
    for inputs in draws if kind == "variance" else []:
        inputs[0] += VARIANCE_MEAN
    return draws


def microseconds_of(queue: Callable[[], object]) -> float:
    start = torch.cuda.Event(enable_timing=True)
    end = torch.cuda.Event(enable_timing=True)
    start.record()
    queue()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1e3


class Recorder:
    """Records the columns of one row. They take turns, so they share the memory of their outputs."""

    stream = None  # One serves all, since cuBLAS keeps a workspace for each that it meets.

    def __init__(self, input_sets: list[list[Tensor]]) -> None:
        self.calls = input_sets * -(-LEAST_CALLS // len(input_sets))
        self.pool = torch.cuda.graph_pool_handle()
        Recorder.stream = Recorder.stream or torch.cuda.Stream()

    def record(self, function: Definition) -> "Recording":
        """Each call has outputs of its own."""
        torch.cuda.synchronize()
        with torch.cuda.stream(self.stream):
            for inputs in self.calls[:2]:
                function(*inputs)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=self.pool, stream=self.stream):
            outputs = [function(*inputs) for inputs in self.calls]
        del outputs
        return Recording(graph, self.calls)


@dataclass
class Recording:
    graph: torch.cuda.CUDAGraph
    calls: list[list[Tensor]]  # the inputs of each

    def microseconds(self) -> float:
        return microseconds_of(self.graph.replay) / len(self.calls)


def time_together(recordings: dict[str, Recording], replays: int = REPLAYS) -> dict[str, float]:
    """In turns, so that whatever drifts on the card meets every column alike. The clock follows
    the power that was just drawn, so every other round goes backwards."""
    names = list(recordings)
    rounds = [
        {name: recordings[name].microseconds() for name in names[:: -1 if turn % 2 else 1]}
        for turn in range(WARM_UP_REPLAYS + replays)
    ]
    warm = rounds[WARM_UP_REPLAYS:]
    return {name: statistics.median(times[name] for times in warm) for name in names}


def time_beside_copy(
    recordings: dict[str, Recording], traffic: int, sets: int, replays: int = REPLAYS
) -> dict[str, float]:
    copied = min(traffic, MOST_COPIED_BYTES)
    copies = Recorder([[torch.randn(max(copied // 8, 1), device="cuda")] for _ in range(sets)])
    by_kernel = copies.record(lambda x: [x * 2])
    by_memcpy = copies.record(lambda x: [x.clone()])
    figures = time_together({**recordings, "copy_us": by_kernel, "memcpy": by_memcpy}, replays)
    figures["copy_us"] = min(figures["copy_us"], figures.pop("memcpy")) * traffic / copied
    return figures


def set_count(specs: list[Spec]) -> int:
    """Enough sets of inputs to exceed four times the L2 cache."""
    cache_bytes: int = torch.cuda.get_device_properties(0).L2_cache_size
    return min(max(-(-4 * cache_bytes // sum(spec.nbytes for spec in specs)), 2), MOST_SETS)


def validate(library: Library, row: Row, device: str) -> None:
    torch.manual_seed(0)
    inputs = make_inputs(library.inputs(row.text), device, row.kind)
    with make_sinter(library, row, library.outline(row.text).outputs) as sinter:
        checked = make_check(row.kind, inputs)
        checked(sinter(*inputs, poison=True))
    if "xla" in row.peers and has_jax():
        import xla_peer

        checked(xla_peer.outputs_of(row.kind, inputs))


def start_up() -> None:
    """Loads what PyTorch would load during the first row."""
    for dtype in (torch.bfloat16, torch.float64):
        x = torch.randn(256, 256, dtype=dtype, device="cuda")
        check([x @ x], [x.double() @ x.double()], "", x)


def start_row(kind: str, specs: list[Spec], peers: list[str]) -> Recorder:
    torch.manual_seed(0)
    if any(peer in INDUCTOR_MODES for peer in peers):
        torch.compiler.reset()  # Its imports alone take seconds.
    torch.cuda.empty_cache()
    return Recorder([make_inputs(specs, "cuda", kind) for _ in range(set_count(specs))])


@contextmanager
def failure_noted(peer: str, row: Row) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        print(f"# {peer} failed on {row.name}: {error!r:.500}", file=sys.stderr, flush=True)


def record_peers(recorder: Recorder, row: Row, peers: list[str]) -> dict[str, Recording]:
    """Those that the row has. One that fails is left out."""
    recordings = {}
    for peer in (peer for peer in peers if peer in row.peers and peer != "xla"):
        with failure_noted(peer, row):
            recordings[f"{peer}_us"] = recorder.record(make_peer(peer, row.kind))
    return recordings


def measure(
    library: Library, row: Row, peers: list[str], errors: bool, replays: int
) -> dict[str, float]:
    specs = library.inputs(row.text)
    outline = library.outline(row.text)
    recorder = start_row(row.kind, specs, peers)
    first = recorder.calls[0]
    figures = {}
    with make_sinter(library, row, outline.outputs) as sinter:
        outputs = sinter(*first, poison=True)
        make_check(row.kind, first)(outputs)
        if errors:
            draws = error_draws(row.kind, specs, outputs)
            figures["sinter_error"] = largest_error(sinter, row.kind, draws)
            figures["eager_error"] = largest_error(DEFINITIONS[row.kind], row.kind, draws)
            del draws
        if "xla" in peers and "xla" in row.peers:
            import xla_peer

            with failure_noted("xla", row):
                figures["xla_us"] = xla_peer.microseconds(row.kind, recorder.calls, replays)
        recordings = {"sinter_us": recorder.record(sinter), **record_peers(recorder, row, peers)}
        if outline.flops > MEMORY_BOUND_FLOPS * outline.traffic:
            return figures | time_together(recordings, replays)
        return figures | time_beside_copy(recordings, outline.traffic, set_count(specs), replays)


def measure_candidates(
    library: Library, row: Row, candidates: list[str], peers: list[str], replays: int
) -> list[tuple[float, str, str]]:
    """The microseconds, the parameters and a note, for each candidate and each peer."""
    recorder = start_row(row.kind, library.inputs(row.text), peers)
    first = recorder.calls[0]
    checked = make_check(row.kind, first)
    outputs = library.outline(row.text).outputs
    notes = ["chosen", *[""] * (len(candidates) - 1)]
    with ExitStack() as sessions:
        by_peers = record_peers(recorder, row, peers)
        recordings = dict(by_peers)
        once: dict[str, float] = {}
        for place in range(len(candidates)):
            try:
                sinter = sessions.enter_context(make_sinter(library, row, outputs, place))
                sinter(*first)  # PyTorch then has memory for the outputs at hand.
                once[str(place)] = microseconds_of(functools.partial(sinter, *first))
                hopeless = max(HOPELESS_RATIO * once.get("0", math.inf), HOPELESS_MICROSECONDS)
                if once[str(place)] > hopeless:
                    notes[place] = "one call"
                else:
                    recordings[str(place)] = recorder.record(sinter)
                checked(sinter(*first, poison=True))
            except MismatchError as error:
                notes[place] = f"WRONG: {error}"
            except SinterError as error:
                notes[place] = " ".join(str(error).split())[:500]
        times = once | time_together(recordings, replays)
    return [(times[name], name.removesuffix("_us"), "peer") for name in by_peers] + [
        (times.get(str(place), math.nan), parameters, notes[place])
        for place, parameters in enumerate(candidates)
    ]
