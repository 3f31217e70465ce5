"""The C++ side of the benchmarks, through the functions of interface.cpp."""

import ctypes
import json
import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ELEMENT_BYTES = {
    "Int8": 1,
    "Float8E4M3": 1,
    "BFloat16": 2,
    "Float16": 2,
    "Float32": 4,
    "Float64": 8,
    "Int64": 8,
}
AUTOMATIC = -1  # in place of a candidate's number


class SinterError(Exception):
    """What the C++ side threw."""


@dataclass(frozen=True)
class Spec:
    dtype: str
    sizes: list[int]
    strides: list[int]  # none for row-major

    @property
    def nbytes(self) -> int:
        return math.prod(self.sizes) * ELEMENT_BYTES[self.dtype]


@dataclass(frozen=True)
class Outline:
    outputs: list[Spec]
    schedulers: list[str]  # of each kernel
    flops: int
    traffic: int  # in bytes


class Library:
    """A `row` is text such as "swiglu:4096x22016:f16"."""

    def __init__(self, build: Path) -> None:
        """`build` is a build folder, or any folder that holds the library itself."""
        folder = build / "benchmarks" if (build / "benchmarks").is_dir() else build
        self._c = ctypes.CDLL(str(folder.resolve() / "libsinter_benchmarks.so"))
        self._c.sinterText.restype = ctypes.c_char_p
        self._c.sinterClose.restype = None
        self._prepared: dict[tuple[str, int], Future[ctypes.c_void_p]] = {}

    def _call(self, function: str, *arguments: object) -> str:
        encoded = [a.encode() if isinstance(a, str) else a for a in arguments]
        failed = getattr(self._c, function)(*encoded)
        text: str = self._c.sinterText().decode(errors="replace")
        if failed:
            raise SinterError(text)
        return text

    def device(self) -> str:
        return self._call("sinterDevice")

    def healthy(self) -> bool:
        """Whether the device still works."""
        try:
            self.device()
        except SinterError:
            return False
        return True

    def inputs(self, row: str) -> list[Spec]:
        return [Spec(*fields) for fields in json.loads(self._call("sinterInputs", row))]

    def outline(self, row: str) -> Outline:
        outputs, *others = json.loads(self._call("sinterOutline", row))
        return Outline([Spec(*fields) for fields in outputs], *others)

    def plan(self, row: str, of_candidates: bool) -> str:
        return self._call("sinterCandidatePlans" if of_candidates else "sinterPlan", row)

    def validate(self, row: str) -> None:
        self._call("sinterValidate", row)

    def time(self, row: str) -> dict[str, float]:
        copy, sinter = self._call("sinterTime", row).split("\t")
        return {"copy_us": float(copy), "sinter_us": float(sinter)}

    def candidates(self, row: str) -> list[tuple[float, str, str]]:
        """The microseconds, the parameters and a note, for each."""
        lines = [line.split("\t", 2) for line in self._call("sinterCandidates", row).split("\n")]
        return [(float(time), parameters, note) for time, parameters, note in lines]

    def latency(self, group: str) -> list[tuple[str, float, str]]:
        lines = [line.split("\t") for line in self._call("sinterLatency", group).splitlines()]
        return [(name, float(value), unit) for name, value, unit in lines]

    def tuning(self, row: str, in_process: bool) -> str:
        return self._call("sinterTuning", row, int(in_process))

    def compiling(self) -> str:
        return self._call("sinterCompiling")

    def _open(self, row: str, candidate: int) -> ctypes.c_void_p:
        session = ctypes.c_void_p()
        self._call("sinterOpen", row, candidate, ctypes.byref(session))
        return session

    @contextmanager
    def preparing(self, jobs: list[tuple[str, int]]) -> Iterator[None]:
        """Builds rows' candidates on all cores, for `compiled`. Leaving it waits for them."""
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            for job in jobs:
                if job not in self._prepared:
                    self._prepared[job] = pool.submit(self._open, *job)
            yield

    @contextmanager
    def compiled(
        self, row: str, candidate: int = AUTOMATIC
    ) -> Iterator[Callable[[list[int], int], None]]:
        """Yields a function of the inputs' and outputs' addresses, and a stream."""
        prepared = self._prepared.pop((row, candidate), None)
        session = prepared.result() if prepared else self._open(row, candidate)

        def run(addresses: list[int], stream: int) -> None:
            pointers = (ctypes.c_void_p * len(addresses))(*addresses)
            self._call("sinterRun", session, pointers, ctypes.c_void_p(stream))

        try:
            yield run
        finally:
            self._c.sinterClose(session)
