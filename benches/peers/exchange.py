"""Transfers, files, sharing, random numbers, products and own kernels, for CuPy and PyTorch."""

# mypy: disable-error-code="import-not-found"

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from case import F16, F32, F64, Case, Formula, normals

SCALE = """
extern "C" __global__ void scale(float a, const float* x, float* y, unsigned n) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i];
}"""


def case(
    name: str,
    make: Formula,
    size: int,
    cupy: Formula | None,
    eager: Formula | None = None,
) -> Case:
    return Case(name, make, size, cupy=cupy, eager=eager)


def pattern(n: int) -> Any:
    return np.resize(np.arange(1021, dtype=np.float32), n)


def transfers(size: str, n: int, rows: int) -> Iterator[Case]:
    def there() -> list[Any]:
        return [torch.as_tensor(pattern(n))]

    def both() -> list[Any]:
        host = pattern(n)
        return [*there(), host, torch.from_numpy(host)]

    def transposed() -> list[Any]:
        host = pattern(n).reshape(rows, -1).T
        return [host, torch.from_numpy(host)]

    yield case(
        f"exchange/upload_{size}",
        both,
        4 * n,
        lambda xp, x, array, tensor: xp.asarray(array),
        lambda x, array, tensor: tensor.cuda(),
    )
    yield case(
        f"exchange/to_vec_{size}",
        there,
        4 * n,
        lambda xp, x: x.get(),
        lambda x: x.cpu(),
    )
    yield case(
        f"exchange/copy_to_slice_{size}",
        both,
        4 * n,
        lambda xp, x, array, tensor: x.get(out=array),
        lambda x, array, tensor: tensor.copy_(x),
    )
    yield case(
        f"exchange/from_ndarray_transposed_{size}",
        transposed,
        4 * n,
        lambda xp, array, tensor: xp.asarray(array),
        lambda array, tensor: tensor.cuda(),
    )


def files(kind: str, saver: str, size: str, n: int) -> Iterator[Case]:
    def make() -> list[Any]:
        path = Path(f"x.{kind[:3]}")  # A worker runs in a temporary folder.
        getattr(np, saver)(path, pattern(n))
        return [torch.as_tensor(pattern(n)), path]

    def load(xp: Any, x: Any, path: Path) -> Any:
        return xp.load(path) if kind == "npy" else xp.load(path)["arr_0"]

    def save(xp: Any, x: Any, path: Path) -> None:
        path.unlink()
        getattr(xp, saver)(path, x)

    yield case(f"file/save_{kind}_{size}", make, 4 * n, save)
    yield case(f"file/load_{kind}_{size}", make, 4 * n, load)


@cache
def kernels(cupy: Any) -> tuple[Any, Any]:
    elementwise = cupy.ElementwiseKernel("T x", "T y", "y = x * x + 1")
    return elementwise, cupy.RawKernel(SCALE, "scale")


def made_on_device(size: str, n: int) -> Iterator[Case]:
    """What starts from a length alone."""
    on_gpu = torch.device("cuda")
    yield case(
        f"sharing/dlpack_{size}",
        list,
        4 * n,
        lambda xp: xp.from_dlpack(xp.ones(n, "f4")),
        lambda: torch.from_dlpack(torch.ones(n, device=on_gpu)),
    )
    yield case(f"sharing/cuda_slice_{size}", list, 4 * n, None)
    yield case(
        f"random/fill_f32_{size}",
        list,
        4 * n,
        lambda xp: xp.ones(n, "f4"),
        lambda: torch.ones(n, device=on_gpu),
    )
    yield case(
        f"random/uniform_f32_{size}",
        list,
        4 * n,
        lambda xp: xp.random.random(n, xp.float32),
        lambda: torch.rand(n, device=on_gpu),
    )
    yield case(
        f"random/normal_f32_{size}",
        list,
        4 * n,
        lambda xp: xp.random.standard_normal(n, xp.float32),
        lambda: torch.randn(n, device=on_gpu),
    )
    yield case(
        f"random/integers_i64_{size}",
        list,
        8 * n,
        lambda xp: xp.random.randint(0, 10, n),
        lambda: torch.randint(10, (n,), device=on_gpu),
    )


def permutation(size: str, n: int) -> Case:
    return case(
        f"random/permutation_{size}",
        list,
        8 * n,
        lambda xp: xp.random.permutation(n),
        partial(torch.randperm, n, device=torch.device("cuda")),
    )


def custom(size: str, n: int) -> Iterator[Case]:
    factor, count, grid = np.float32(2), np.uint32(n), (-(-n // 256),)

    def pair() -> list[Any]:
        return [torch.full((n,), 3.0), torch.zeros(n)]

    yield case(
        f"custom/elementwise_{size}", pair, 8 * n, lambda xp, x, y: kernels(xp)[0](x)
    )
    yield case(
        f"custom/kernel_{size}",
        pair,
        8 * n,
        lambda xp, x, y: kernels(xp)[1](grid, (256,), (factor, x, y, count)),
    )


def product(name: str, dtype: Any, side: int, batch: int = 1) -> Case:
    """The second factor is a transposed view."""
    shape = (batch, side, side) if batch > 1 else (side, side)
    return case(
        f"matmul/{name}",
        normals(shape, shape, dtype=dtype),
        3 * batch * side**2 * dtype.itemsize,
        lambda xp, a, b: a @ b.swapaxes(-1, -2),
        lambda a, b: a @ b.mT,
    )


def cases() -> Iterator[Case]:
    yield from transfers("4KB", 1000, 10)
    yield from transfers("256MB", 1 << 26, 8192)
    for kind, saver in (("npy", "save"), ("npz", "savez")):
        yield from files(kind, saver, "1KB", 250)
        yield from files(kind, saver, "64MB", 1 << 24)
    yield from files("npz_compressed", "savez_compressed", "1KB", 250)
    yield from files("npz_compressed", "savez_compressed", "16MB", 1 << 22)
    for size, n in (("1000", 1000), ("256M", 1 << 28)):
        yield from made_on_device(size, n)
        yield from custom(size, n)
    yield permutation("1000", 1000)
    yield permutation("16M", 1 << 24)
    for tag, dtype in (("f16", F16), ("f32", F32), ("f64", F64)):
        yield product(f"{tag}_64", dtype, 64)
        yield product(f"{tag}_4096", dtype, 4096)
    yield product("f32_256x256_batch_512", F32, 256, 512)


# The sizes of one job go together.
CASES = list(cases())
JOBS = [each.name.rpartition("_")[0] for each in CASES]
CASES.sort(key=lambda each: JOBS.index(each.name.rpartition("_")[0]))
