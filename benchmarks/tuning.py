"""The tuning suite: how long tuning takes, beside Inductor's max-autotune, and what it gains."""

import math
import os
import sys
import tempfile
import time

import suites
from library import Library, SinterError
from suites import Row

USUAL_ROWS = [
    "bias_gelu:16384x8192:bf16",
    "softmax:32768x4096:bf16",
    "layer_norm_backward:65536x1024:bf16",
    "matmul:4096x4096x4096:bf16",
    "matmul:256x256x65536:bf16",
    "cat_linear:16384x1024x512:bf16",
]
COLUMNS = ["tuning_s", "inductor_tuning_s", "measured", "measured_again", "untuned_us", "tuned_us"]


def inductor_seconds(library: Library, row: Row) -> float:
    """Until its first result, which includes no import and no start of its compilers."""
    import peers
    import torch

    if "inductor_tuned" not in row.peers:
        return math.nan
    inputs = peers.make_inputs(library.inputs(row.text), "cuda")
    torch.compiler.reset()
    torch.cuda.synchronize()
    start = time.monotonic()
    peers.make_peer("inductor_tuned", row.kind)(*inputs)
    torch.cuda.synchronize()
    seconds = time.monotonic() - start
    del inputs
    torch.cuda.empty_cache()
    return seconds


def time_row(library: Library, row: Row, with_inductor: bool, in_process: bool) -> str:
    """Prints its figures, and returns the table of its candidates."""
    figures, _, table = library.tuning(row.text, in_process).partition("\n")
    seconds, measured, untuned, tuned, again = (float(cell) for cell in figures.split("\t"))
    inductor = inductor_seconds(library, row) if with_inductor else math.nan
    cells = [f"{seconds:.2f}", f"{inductor:.2f}", f"{measured:.0f}", f"{again:.0f}"]
    cells += [f"{untuned:.2f}", f"{tuned:.2f}", f"{untuned / tuned:.3f}"]
    print(row.name, *cells, sep="\t", flush=True)
    return table


def run(
    library: Library, words: list[str], with_inductor: bool, in_process: bool, tables: bool
) -> int:
    """`words` choose rows as for any suite. With none, it also times compiling."""
    if not words or words == ["compiling"]:
        one, eight = (float(cell) for cell in library.compiling().split("\t"))
        print("candidates", "one_thread_s", "eight_threads_s", "ratio", sep="\t")
        print(32, f"{one:.2f}", f"{eight:.2f}", f"{one / eight:.2f}", sep="\t", flush=True)
        if words or library.device() == "emulator":
            return 0
    rows = suites.choose(words or USUAL_ROWS)
    print("workload", *COLUMNS, "gain", sep="\t", flush=True)
    failed = False
    with tempfile.TemporaryDirectory() as empty:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.environ["TRITON_CACHE_DIR"] = empty
        if with_inductor:
            inductor_seconds(library, Row("add", "1024", "f32"))
        for row in rows:
            try:
                table = time_row(library, row, with_inductor, in_process)
            except (SinterError, RuntimeError) as error:
                failed = True
                print(f"# {row.name} failed: {error!s:.2000}", file=sys.stderr, flush=True)
                continue
            if tables or "DIFFERS" in table or "note: " in table:
                print(table, file=sys.stderr, flush=True)
            failed = failed or "DIFFERS" in table
    return int(failed)
