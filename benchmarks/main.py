"""Times sinter beside a device copy and PyTorch. docs/benchmarks.md describes the method.

The table goes to standard output, separated by tabs, and all else to standard error.
"""

import argparse
import contextlib
import importlib.util
import math
import os
import statistics
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import suites
import tuning
from library import AUTOMATIC, Library, Outline, SinterError
from suites import Row

HOST_LATENCIES = ["own_share", "kernels", "chains", "planning"]
GPU_LATENCIES = ["first_result", "warm_cache", "variants", "host_time", "million_calls"]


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
        metavar="[SUITE...] NAME",
        help=f"suites ({', '.join(suites.SUITES)}, latency, tuning; default: memory), then names, parts "
        "of names, or rows such as swiglu:4096x22016:f16",
    )
    parser.add_argument("--build", type=Path, required=True, help="the build folder, or the library's")
    parser.add_argument(
        "--peers", help="`none`, or some of the rows' peers, as in eager,inductor (default: all)"
    )
    parser.add_argument("--replays", type=int, default=12, help="of each graph, beside peers")
    parser.add_argument("--details", action="store_true", help="add speeds and schedulers")
    parser.add_argument("--errors", action="store_true", help="add the errors against Float64")
    parser.add_argument("--timeout", type=float, default=240, help="seconds for each row")
    parser.add_argument("--candidates", action="store_true", help="take each listed parameter set")
    parser.add_argument("--in-process", action="store_true", help="tune without a worker")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--plan", action="store_true", help="print the plans; needs no GPU")
    mode.add_argument("--validate", action="store_true", help="check small rows; needs no GPU")
    # These are for the processes that this one starts.
    parser.add_argument("--resume", type=int, default=0, help=argparse.SUPPRESS)
    parser.add_argument("--one-by-one", action="store_true", help=argparse.SUPPRESS)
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


def choose_peers(text: str | None, rows: list[Row]) -> list[str]:
    offered = list(dict.fromkeys(peer for row in rows for peer in row.peers))
    if text == "none":
        return []
    if text is None:
        installed = [peer for peer in offered if peer != "xla" or suites.has_jax()]
        return installed if torch_has_gpu() else []
    names = text.split(",")
    if not set(names) <= set(offered):
        raise ValueError(f"for these rows --peers takes `none`, or some of {','.join(offered)}")
    if not torch_has_gpu():
        raise ValueError("the peers need a PyTorch that sees the GPU")
    if "xla" in names and not suites.has_jax():
        raise ValueError("the peer xla needs JAX")
    return [peer for peer in offered if peer in names]


def prepare(library: Library, builds: list[tuple[str, int]], options: argparse.Namespace) -> None:
    """Builds the kernels of all rows before any is timed. If one of them ruins the device, a new
    process builds each in its turn, so that the fault stays with its row."""
    import peers

    if options.one_by_one:
        return
    with library.preparing(builds), contextlib.suppress(RuntimeError):
        peers.start_up()
    if not library.healthy():
        note("a kernel ruined the device; starting again")
        os.execv(sys.executable, [sys.executable, *sys.argv, "--one-by-one"])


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
    chosen = choose_peers(options.peers, rows)
    if options.errors and (not chosen or any(row.is_program or row.is_job for row in rows)):
        raise ValueError("--errors needs a peer, and rows that are not programs or jobs")
    columns = ["copy_us", "sinter_us", *(f"{peer}_us" for peer in chosen)]
    columns += ["sinter_error", "eager_error"] if options.errors else []
    details = ["copy_speed", "tflops", *(["best_peer_over_sinter"] if chosen else []), "schedulers"]
    if chosen:
        import jobs
        import peers
        import programs
        import torch
        import warm

        # A job may tune as it is built, which needs the GPU to itself.
        plain = [row for row in rows[options.resume :] if not row.is_job]
        prepare(library, [(row.text, AUTOMATIC) for row in plain], options)
    if not options.resume:
        note(f"PyTorch {torch.__version__}" if chosen else "no peers, so outputs are not checked")
        if compiled := [peer for peer in chosen if peer.startswith(("inductor", "flex"))]:
            pairs = [(peer, row) for row in plain for peer in compiled if peer in row.peers]
            warm.warm([(peer, row.kind, library.inputs(row.text)) for peer, row in pairs])
        emit("workload", *columns, *(details if options.details else []))
    ratios = []

    def time_row(row: Row) -> None:
        figures = dict.fromkeys(columns, math.nan)
        outlines: list[Outline] = []
        try:
            outlines = [library.outline(part.text) for part in row.parts]
            if chosen and row.is_job:
                figures |= jobs.measure(library, row, chosen, options.replays)
            elif chosen and row.is_program:
                figures |= programs.measure(library, row, options.replays)
            elif chosen:
                figures |= peers.measure(library, row, chosen, options.errors, options.replays)
            else:
                times = [library.time(part.text) for part in row.parts]
                figures |= {column: sum(time[column] for time in times) for column in columns}
        finally:
            time = figures["sinter_us"]
            others = [figures[f"{peer}_us"] for peer in chosen]
            ratios.append(min((t for t in others if not math.isnan(t)), default=math.nan) / time)
            cells = [format_cell(column, figures[column]) for column in columns]
            if options.details:
                speed = f"{figures['copy_us'] / time:.1%}".replace("nan%", "nan")
                cells += [speed, f"{sum(one.flops for one in outlines) / time / 1e6:.0f}"]
                cells += [f"{ratios[-1]:.3f}"] if chosen else []
                counts = Counter(name for one in outlines for name in one.schedulers)
                cells.append("+".join(f"{n}*{s}" if n > 1 else s for s, n in counts.items()))
            emit(row.name, *cells)

    failed = each_row(library, rows, options, time_row)
    if len(timed := [ratio for ratio in ratios if not math.isnan(ratio)]) > 1:
        note(
            f"the best peer's time over sinter's, on {len(timed)} of {len(rows)} rows: geometric "
            f"mean {statistics.geometric_mean(timed):.3f}, least {min(timed):.3f}"
        )
    return failed


def time_candidates(library: Library, rows: list[Row], options: argparse.Namespace) -> int:
    chosen = choose_peers(options.peers or "none", rows)
    if chosen and any(row.is_program or row.is_job for row in rows):
        raise ValueError("the candidates of a program or a job are timed without peers")
    if chosen:
        import peers

        with ThreadPoolExecutor() as pool:
            lists = pool.map(lambda row: library.plan(row.text, True).splitlines(), rows)
            listed = dict(zip(rows, lists, strict=True))
        left = rows[options.resume :]
        prepare(library, [(r.text, k) for r in left for k in range(len(listed[r]))], options)
    if not options.resume:
        emit("workload", "sinter_us", "parameters", "note")

    def time_row(row: Row) -> None:
        if chosen:
            found = peers.measure_candidates(library, row, listed[row], chosen, options.replays)
        else:
            found = library.candidates(row.text)
        found.sort(key=lambda one: math.inf if math.isnan(one[0]) else one[0])
        for time, parameters, remark in found:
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
        for part in row.parts:
            library.validate(part.text)
        if with_torch:
            import jobs
            import peers
            import programs

            module = jobs if row.is_job else programs if row.is_program else peers
            module.validate(library, row, "cuda" if on_gpu else "cpu")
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
    alone = options.peers == "none" or (options.candidates and options.peers is None)
    return not (latency or options.plan or alone)


def run(options: argparse.Namespace) -> int:
    if options.replays < 1:
        raise ValueError("--replays takes 1 or more")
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
    if options.words[:1] == ["tuning"]:
        inductor = options.peers != "none" and torch_has_gpu()
        return tuning.run(library, options.words[1:], inductor, options.in_process, options.details)
    rows = suites.choose(options.words)
    parts = [part for row in rows for part in row.parts]
    if options.plan:
        return print_plans(library, parts, options)
    if options.validate:
        return validate_rows(library, rows, options)
    if not device.endswith("(cuda:0)"):
        raise ValueError("timing needs GPU 0; --plan, --validate and the latency suite do not")
    if options.candidates:
        return time_candidates(library, parts, options)
    return time_rows(library, rows, options)


if __name__ == "__main__":
    try:
        sys.exit(run(parse_arguments()))
    except (ValueError, OSError, SinterError) as failure:
        sys.exit(f"benchmarks: {failure}")
