"""Times sinter beside a device copy and PyTorch. docs/benchmarks.md describes the method.

The table goes to standard output, separated by tabs, and all else to standard error.
"""

import argparse
import importlib.util
import math
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path

import suites
from library import Library, SinterError
from suites import Row

PEERS = ["eager", "inductor", "inductor_tuned"]
HOST_LATENCIES = ["own_share", "kernels", "chains", "planning"]
GPU_LATENCIES = ["first_result", "variants", "host_time"]


def note(text: str) -> None:
    print("# " + text.replace("\n", "\n#   "), file=sys.stderr, flush=True)


def emit(*cells: object) -> None:
    print(*cells, sep="\t", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./run benchmarks", description=__doc__, allow_abbrev=False
    )
    parser.add_argument(
        "words",
        nargs="*",
        metavar="[SUITE] NAME",
        help=f"a suite ({', '.join(suites.SUITES)}, latency; default: memory), then names, parts "
        "of names, or rows such as swiglu:4096x22016:f16",
    )
    parser.add_argument("--build", type=Path, required=True, help="the build folder")
    parser.add_argument(
        "--peers", help=f"`none`, or some of {','.join(PEERS)} (default: all, given PyTorch)"
    )
    parser.add_argument("--details", action="store_true", help="add copy speed and schedulers")
    parser.add_argument("--errors", action="store_true", help="add the errors against Float64")
    parser.add_argument("--timeout", type=float, default=240, help="seconds for each row")
    parser.add_argument("--candidates", action="store_true", help="take each listed parameter set")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--plan", action="store_true", help="print the plans; needs no GPU")
    mode.add_argument("--validate", action="store_true", help="check small rows; needs no GPU")
    # These two are for the processes that this one starts.
    parser.add_argument("--resume", type=int, default=0, help=argparse.SUPPRESS)
    parser.add_argument("--latency-group", help=argparse.SUPPRESS)
    return parser.parse_intermixed_args()


def has_torch() -> bool:
    if importlib.util.find_spec("torch") is None:
        return False
    importlib.import_module("torch")
    return True


def torch_has_gpu() -> bool:
    if not has_torch():
        return False
    import torch

    return bool(torch.cuda.is_available())


def choose_peers(text: str | None) -> list[str]:
    if text == "none":
        return []
    if text is None:
        return PEERS if torch_has_gpu() else []
    names = text.split(",")
    if not set(names) <= set(PEERS):
        raise ValueError(f"--peers takes `none`, or some of {','.join(PEERS)}")
    if not torch_has_gpu():
        raise ValueError("the peers need a PyTorch that sees the GPU")
    return [peer for peer in PEERS if peer in names]


def each_row(
    library: Library, rows: list[Row], options: argparse.Namespace, action: Callable[[Row], None]
) -> int:
    """Goes on after a row fails. After a fault or a hang on the GPU that takes a new process."""

    def restart(place: int, why: str) -> None:
        note(f"{rows[place].name}: {why}")
        if place + 1 == len(rows):
            os._exit(1)
        os.execv(sys.executable, [sys.executable, *sys.argv, f"--resume={place + 1}"])

    failed = options.resume > 0
    for place in range(options.resume, len(rows)):
        watchdog = threading.Timer(options.timeout, restart, (place, "out of time"))
        watchdog.daemon = True
        watchdog.start()
        try:
            action(rows[place])
        except Exception as error:  # noqa: BLE001 (PyTorch throws many kinds)
            failed = True
            note(f"{rows[place].name} failed: {type(error).__name__}: {error!s:.2000}")
            if not library.healthy():
                restart(place, "the device no longer works")
        watchdog.cancel()
    return int(failed)


def format_cell(column: str, value: float) -> str:
    if column.endswith("_error"):
        return f"{value:.2e}"
    return f"{value:.2f}" if value < 20 else f"{value:.1f}"


def time_rows(library: Library, rows: list[Row], options: argparse.Namespace) -> int:
    chosen = choose_peers(options.peers)
    if options.errors and not chosen:
        raise ValueError("--errors needs a peer")
    if chosen and any(row.is_program for row in rows):
        if options.errors or not all(row.is_program for row in rows):
            raise ValueError("programs have their own peer: time them apart, and without --errors")
        chosen = ["fused"]
    columns = ["copy_us", "sinter_us", *(f"{peer}_us" for peer in chosen)]
    columns += ["sinter_error", "eager_error"] if options.errors else []
    details = ["copy_speed", *(["best_peer_over_sinter"] if chosen else []), "schedulers"]
    if chosen:
        import peers
        import programs
        import torch
        import warm
    if not options.resume:
        note(f"PyTorch {torch.__version__}" if chosen else "no peers, so outputs are not checked")
        if compiled := [peer for peer in chosen if peer.startswith("inductor")]:
            warm.warm([(p, row.kind, library.inputs(row.text)) for row in rows for p in compiled])
        emit("workload", *columns, *(details if options.details else []))

    def time_row(row: Row) -> None:
        figures = dict.fromkeys(columns, math.nan)
        schedulers: list[str] = []
        try:
            schedulers = library.outline(row.text)[1]
            if chosen and row.is_program:
                programs.measure(library, row, figures)
            elif chosen:
                peers.measure(library, row, chosen, options.errors, figures)
            else:
                figures.update(library.time(row.text))
        finally:
            cells = [format_cell(column, figures[column]) for column in columns]
            if options.details:
                cells.append(f"{figures['copy_us'] / figures['sinter_us']:.1%}")
                if chosen:
                    best = min(figures[f"{peer}_us"] for peer in chosen)
                    cells.append(f"{best / figures['sinter_us']:.3f}")
                cells.append("+".join(schedulers))
            emit(row.name, *cells)

    return each_row(library, rows, options, time_row)


def time_candidates(library: Library, rows: list[Row], options: argparse.Namespace) -> int:
    if not options.resume:
        emit("workload", "sinter_us", "parameters", "note")

    def time_row(row: Row) -> None:
        candidates = library.candidates(row.text)
        candidates.sort(key=lambda found: math.inf if math.isnan(found[0]) else found[0])
        for time, parameters, remark in candidates:
            emit(row.name, format_cell("sinter_us", time), parameters, remark)

    return each_row(library, rows, options, time_row)


def print_plans(library: Library, rows: list[Row], options: argparse.Namespace) -> int:
    def print_plan(row: Row) -> None:
        emit(f"== {row.name}\n{library.plan(row.text, options.candidates)}")

    return each_row(library, rows, options, print_plan)


def validate_rows(library: Library, rows: list[Row], options: argparse.Namespace) -> int:
    on_gpu = library.device() != "emulator"
    with_torch = may_use_torch(options) and (torch_has_gpu() if on_gpu else has_torch())

    def validate_row(row: Row) -> None:
        library.validate(row.text)
        if with_torch:
            import peers
            import programs

            validate = programs.validate if row.is_program else peers.validate
            validate(library, row, "cuda" if on_gpu else "cpu")
        emit(row.name, "matches the reference" + (" and PyTorch" if with_torch else ""))

    return each_row(library, rows, options, validate_row)


def measure_latencies(library: Library, options: argparse.Namespace) -> int:
    """Each group gets a fresh process, since some measure a first use."""
    groups = HOST_LATENCIES + (GPU_LATENCIES if library.device() != "emulator" else [])
    parts = options.words[1:]
    for part in parts:
        if not any(part in group for group in groups):
            raise ValueError(f"`{part}` matches none of: {', '.join(groups)}")
    emit("measure", "value", "unit")
    failed = False
    for group in groups:
        if parts and not any(part in group for part in parts):
            continue
        command = [sys.executable, __file__, f"--build={options.build}", f"--latency-group={group}"]
        try:
            subprocess.run(command, check=True, timeout=options.timeout)
        except subprocess.SubprocessError as error:
            failed = True
            note(f"{group} failed: {error}")
    return int(failed)


def may_use_torch(options: argparse.Namespace) -> bool:
    latency = options.latency_group or options.words[:1] == ["latency"]
    return not (latency or options.plan or options.candidates or options.peers == "none")


def run(options: argparse.Namespace) -> int:
    if may_use_torch(options):
        has_torch()  # It may bring a newer libstdc++, which must be the one that gets loaded.
    library = Library(options.build)
    if options.latency_group:
        for name, value, unit in library.latency(options.latency_group):
            emit(name, f"{value:.0f}" if unit == "count" else f"{value:.2f}", unit)
        return 0
    device = library.device()
    if not options.resume:
        note(device)
    if options.words[:1] == ["latency"]:
        return measure_latencies(library, options)
    rows = suites.choose(options.words)
    if options.plan:
        return print_plans(library, rows, options)
    if options.validate:
        return validate_rows(library, rows, options)
    if not device.endswith("(cuda:0)"):
        raise ValueError("timing needs GPU 0; --plan, --validate and the latency suite do not")
    if options.candidates:
        return time_candidates(library, rows, options)
    return time_rows(library, rows, options)


if __name__ == "__main__":
    try:
        sys.exit(run(parse_arguments()))
    except (ValueError, OSError, SinterError) as failure:
        sys.exit(f"benchmarks: {failure}")
