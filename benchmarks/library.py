"""The C++ side of the benchmarks, through the functions of interface.cpp."""

import ctypes
import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ELEMENT_BYTES = {"BFloat16": 2, "Float16": 2, "Float32": 4, "Float64": 8, "Int64": 8}


class SinterError(Exception):
    """What the C++ side threw."""


@dataclass(frozen=True)
class Spec:
    dtype: str
    sizes: list[int]
    strides: list[int]  # of an output; inputs are row-major

    @property
    def nbytes(self) -> int:
        return math.prod(self.sizes) * ELEMENT_BYTES[self.dtype]


class Library:
    """A `row` is text such as "swiglu:4096x22016:f16"."""

    def __init__(self, build: Path) -> None:
        self._c = ctypes.CDLL(str(build.resolve() / "benchmarks" / "libsinter_benchmarks.so"))
        self._c.sinterText.restype = ctypes.c_char_p
        self._c.sinterClose.restype = None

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

    def outline(self, row: str) -> tuple[list[Spec], list[str]]:
        """The outputs, and the scheduler of each kernel."""
        outputs, schedulers = json.loads(self._call("sinterOutline", row))
        return [Spec(*fields) for fields in outputs], schedulers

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

    @contextmanager
    def compiled(self, row: str) -> Iterator[Callable[[list[int], int], None]]:
        """Yields a function of the inputs' and outputs' addresses, and a stream."""
        session = ctypes.c_void_p()
        self._call("sinterOpen", row, ctypes.byref(session))

        def run(addresses: list[int], stream: int) -> None:
            pointers = (ctypes.c_void_p * len(addresses))(*addresses)
            self._call("sinterRun", session, pointers, ctypes.c_void_p(stream))

        try:
            yield run
        finally:
            self._c.sinterClose(session)
