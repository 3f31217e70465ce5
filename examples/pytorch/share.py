"""share.py LIBRARY: PyTorch and sinter work on the same tensors, on the same stream.

Nothing is copied, and the host does not wait between the two. Without a GPU, PyTorch's host tensors
go to the emulator.
"""

import sys

from binding import Extension

try:
    import torch
except ImportError:
    print("skipped: this needs PyTorch")
    sys.exit(77)


def step(sinter: Extension, device: str, stream: int | None, rows: int, columns: int) -> None:
    # PyTorch's work comes first. On a GPU it is still running when sinter is called.
    x = (torch.randn(columns, columns, device=device) @ torch.randn(columns, rows, device=device)).T
    x /= columns**0.5
    residual = torch.randn(rows, columns + 1, device=device)[:, 1:]
    total = x + residual

    y = torch.from_dlpack(sinter.add_softmax(x, residual, stream))
    del x  # sinter holds it for as long as its kernel needs it.
    doubled = 2 * y

    torch.testing.assert_close(residual, total)  # sinter wrote PyTorch's memory.
    torch.testing.assert_close(doubled, 2 * total.softmax(-1))


def main() -> None:
    sinter = Extension(sys.argv[1])
    if not torch.cuda.is_available():
        step(sinter, "cpu", None, 8, 64)
        print("on the emulator: sinter and PyTorch agree")
        return

    for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            held = []
            for _ in range(3):
                step(sinter, "cuda", stream.cuda_stream, 2048, 4096)
                sinter.synchronize(torch.cuda.current_device())
                held.append(torch.cuda.memory_allocated())
        if len(set(held)) != 1:
            sys.exit(f"PyTorch did not get its memory back: it holds {held} bytes")
    print(f"on {torch.cuda.get_device_name()}: sinter and PyTorch agree, and no memory is lost")


if __name__ == "__main__":
    main()
