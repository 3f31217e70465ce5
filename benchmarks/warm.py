"""Fills Inductor's disk cache from many processes, so that timing need not wait for compiling."""

import fcntl
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from typing import Any

from library import Spec

MOST_WORKERS = 14

Job = tuple[str, str, list[Spec]]  # a peer, a kind and its inputs

lock_file = -1  # a worker's descriptor of the file that stands for the GPU


@contextmanager
def own_gpu() -> Iterator[None]:
    """An autotuner that shares the GPU while it measures would choose badly, and slow its peer."""
    import torch

    fcntl.flock(lock_file, fcntl.LOCK_EX)
    try:
        yield
        torch.cuda.synchronize()
    finally:
        fcntl.flock(lock_file, fcntl.LOCK_UN)


def start_worker(lock_path: str) -> None:
    global lock_file
    lock_file = os.open(lock_path, os.O_RDWR)
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"

    # Every measurement of Inductor's goes through this method. If a release has moved it, the
    # worker fails here, and the rows are compiled and tuned one by one as they are timed.
    from torch._inductor.runtime.benchmarking import benchmarker

    measure = benchmarker.benchmark_gpu

    def measure_alone(*arguments: Any, **options: Any) -> Any:
        with own_gpu():
            return measure(*arguments, **options)

    benchmarker.benchmark_gpu = measure_alone  # type: ignore[method-assign,unused-ignore]


def compile_job(job: Job) -> None:
    import peers
    import torch

    peer, kind, specs = job
    torch.cuda.synchronize()  # makes the context, which need not hold up the others
    with own_gpu():
        inputs = peers.make_inputs(specs, "cuda", kind)
    torch.compiler.reset()
    peers.make_peer(peer, kind)(*inputs)
    torch.cuda.synchronize()
    del inputs
    torch.cuda.empty_cache()


def warm(jobs: list[Job]) -> None:
    workers = min(len(jobs), len(os.sched_getaffinity(0)) - 1, MOST_WORKERS)
    if workers < 2:
        return
    print(f"# compiling {len(jobs)} peers in {workers} processes", file=sys.stderr, flush=True)
    start = time.monotonic()
    context = multiprocessing.get_context("spawn")
    slowest_first = sorted(jobs, key=lambda job: job[0] != "inductor_tuned")
    with (
        tempfile.NamedTemporaryFile() as lock,
        ProcessPoolExecutor(workers, context, start_worker, (lock.name,)) as pool,
    ):
        pending = {pool.submit(compile_job, job): job for job in slowest_first}
        for done in as_completed(pending):
            if error := done.exception():
                peer, kind, _ = pending[done]
                print(f"# {peer} was not prepared for {kind}: {error!r:.300}", file=sys.stderr)
    print(f"# compiled in {time.monotonic() - start:.0f} s", file=sys.stderr, flush=True)
