"""Passes DLPack capsules to and from extension.cpp. A binding generator would do the same."""

import ctypes
from typing import Any

# A capsule keeps the pointer to its name, so these must stay alive.
FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"


def _python_function(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


_pointer_of = _python_function(
    "PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p
)
_rename = _python_function("PyCapsule_SetName", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)
_new_capsule = _python_function(
    "PyCapsule_New", ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)


class Result:
    """What `from_dlpack` takes. Pass it there exactly once: nothing else frees the tensor."""

    def __init__(self, pointer: int | None, device: tuple[int, int]) -> None:
        self._pointer, self._device = pointer, device

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device

    def __dlpack__(self, **_: object) -> object:
        return _new_capsule(self._pointer, FRESH, None)


class Extension:
    def __init__(self, path: str) -> None:
        self._c = ctypes.PyDLL(path)
        self._c.addSoftmaxOn.restype = self._c.synchronizeGpu.restype = ctypes.c_char_p

    def add_softmax(self, x: Any, residual: Any, stream: int | None) -> Result:
        """`stream` is a cudaStream_t, or None on the host."""
        # DLPack calls CUDA's default stream 1. The producer orders its own work before that stream.
        named = 1 if stream == 0 else stream
        capsules = [t.__dlpack__(stream=named, max_version=(1, 1)) for t in (x, residual)]
        tensors = (ctypes.c_void_p * 3)(*(_pointer_of(c, FRESH) for c in capsules))
        error = self._c.addSoftmaxOn(tensors, ctypes.c_void_p(stream))
        for place, capsule in enumerate(capsules):
            if not tensors[place]:
                _rename(capsule, USED)  # sinter will call the deleter, so the capsule must not.
        if error:
            raise RuntimeError(error.decode())
        return Result(tensors[2], x.__dlpack_device__())

    def synchronize(self, ordinal: int) -> None:
        if error := self._c.synchronizeGpu(ordinal):
            raise RuntimeError(error.decode())
