"""Passes tensors to lib.rs and back through DLPack, and checks the results.

cargo build --features dlpack --example python
python examples/python/check.py target/debug/examples/libpython.so torch

The last argument is torch or cupy on a GPU, or numpy on the CPU.
"""

import contextlib
import ctypes
import importlib
import sys
from ctypes import c_char_p, c_uint32, c_void_p, py_object
from typing import Any

FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"

python = ctypes.pythonapi
python.PyCapsule_GetPointer.argtypes = [py_object, c_char_p]
python.PyCapsule_GetPointer.restype = c_void_p
python.PyCapsule_SetName.argtypes = [py_object, c_char_p]
python.PyCapsule_New.argtypes = [c_void_p, c_char_p, c_void_p]
python.PyCapsule_New.restype = py_object

rust = ctypes.CDLL(sys.argv[1])
rust.stream.restype = c_void_p
rust.increment.argtypes = [c_void_p, c_uint32, c_void_p]
rust.increment.restype = c_void_p


class Incremented:
    """A DLPack producer whose elements cuarray computes."""

    def __init__(self, source: Any, times: int) -> None:
        self.source, self.times = source, times

    def __dlpack_device__(self) -> Any:
        return self.source.__dlpack_device__()

    def __dlpack__(self, stream: int | None = None, **_: Any) -> Any:
        capsule = self.source.__dlpack__(stream=rust.stream(), max_version=(1, 0))
        tensor = python.PyCapsule_GetPointer(capsule, FRESH)
        python.PyCapsule_SetName(capsule, USED)
        result = rust.increment(tensor, self.times, stream or 1)
        if not result:
            raise BufferError("cuarray refused the tensor")
        return python.PyCapsule_New(result, FRESH, None)


def main(name: str) -> None:
    xp = importlib.import_module(name)
    where = {"device": "cuda"} if name == "torch" else {}
    on_gpu = name != "numpy"
    side = 4096 if on_gpu else 64
    x = xp.arange(side * side, dtype=xp.float32, **where).reshape(side, side) % 1000
    for view in (x, x.T, x[1:, 3:], x[::2, 1::3], x[5, 7, ...], x[:0]):
        before = view + 0
        result = xp.from_dlpack(Incremented(view, 2))
        assert result.shape == view.shape
        assert (result == before + 2).all()
        assert (view == before).all(), "cuarray wrote to its input"

    if name == "cupy":
        with xp.cuda.using_allocator(xp.cuda.malloc_managed):
            managed = x + 0
        assert (xp.from_dlpack(Incremented(managed, 2)) == x + 2).all()

    # Each side has work pending when the other starts, on a stream of its own.
    stream: Any = contextlib.nullcontext()
    if name == "torch":
        stream = xp.cuda.stream(xp.cuda.Stream())
    elif name == "cupy":
        stream = xp.cuda.Stream(non_blocking=True)
    with stream:
        y = x + 0
        for _ in range(5):
            for _ in range(100):
                y += 1
            y = xp.from_dlpack(Incremented(y, 100))
        assert (y == x + 1000).all()

    with contextlib.suppress(BufferError):
        xp.from_dlpack(Incremented(xp.zeros(3, dtype=xp.int32, **where), 1))
        raise AssertionError("cuarray took integers for floats")
    print(f"{name} {xp.__version__}: all checks passed")


if __name__ == "__main__":
    main(sys.argv[2])
