"""Writes samples/ with the real libraries: pip install numpy safetensors ml_dtypes."""

from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

FOLDER = Path(__file__).parent / "samples"
TYPES = ["b1", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
NARROW = ["bfloat16", "float8_e4m3fn", "float8_e5m2"]
CUBE = np.arange(24, dtype="<f4").reshape(2, 3, 4)


def six(dtype: Any) -> Any:
    """The values that files_test.cpp expects."""
    dtype = np.dtype(dtype)
    values: list[Any] = [0, 1, -2, 0.5, -0.375, 96]
    if dtype.kind == "b":
        values = [0, 1, 1, 0, 0, 1]
    elif dtype.kind in "iu":
        values = [0, 1, 2, 100, np.iinfo(dtype).min, min(np.iinfo(dtype).max, 2**63 - 1)]
    return np.array(values, dtype).reshape(2, 3)


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    arrays = {code: six("<" + code) for code in TYPES}
    arrays |= {name: six(getattr(ml_dtypes, name)) for name in NARROW}
    arrays |= {"scalar": np.array(2.5), "empty": np.zeros((3, 0, 2), "f4"), "cube": CUBE}
    refused = {
        "complex": np.zeros(2, "c8"),
        "huge_u8": np.array([2**63], "u8"),
        "rank13": np.zeros((1,) * 13, "f4"),
    }

    metadata = {"format": "np", "note": 'a "b"\\\n\t\x01é😀'}
    save_file(arrays | {'odd "name"\n/é😀': six("f4")}, FOLDER / "all.safetensors", metadata)
    save_file(refused | {"good": six("f4")}, FOLDER / "mixed.safetensors")
    save_file({}, FOLDER / "none.safetensors")

    arrays |= refused
    arrays |= {f"big_{code}": six(">" + code) for code in ["i2", "u4", "i8", "f2", "f4", "f8"]}
    arrays |= {
        "fortran": np.asfortranarray(CUBE),
        "vector": CUBE[0, 0],
        "records": np.zeros(2, [("é☃", "f4"), ("b", "i2")]),
        "strings": np.array(["ab"]),
        "objects": np.array([None]),
    }
    for name, array in arrays.items():
        np.save(FOLDER / f"{name}.npy", array)
    for major in (2, 3):
        with open(FOLDER / f"version{major}.npy", "wb") as file:
            np.lib.format.write_array(file, CUBE, (major, 0))
    with open(FOLDER / "two_arrays.npy", "wb") as file:
        np.save(file, CUBE)
        np.save(file, six("i4"))
    np.savez(FOLDER / "archive.npz", CUBE)


if __name__ == "__main__":
    main()
