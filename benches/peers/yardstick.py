"""The 63 workloads behind the headline figure."""

# mypy: disable-error-code="import-not-found"

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from case import (
    C64,
    C128,
    F16,
    F32,
    F64,
    Case,
    Formula,
    integers,
    normal,
    normals,
    with_nans,
)


def on_torch(formula: Formula) -> Formula:
    return lambda *xs: formula(torch, *xs)


def complex_cases() -> Iterator[Case]:
    shape, n = (400, 32, 28, 28), 400 * 32 * 28 * 28

    def constant(dtype: Any) -> list[Any]:
        return [torch.full(shape, 1 + 2j, dtype=dtype)]

    for tag, dtype in (("c64", C64), ("c128", C128)):
        noise, flat = normals(shape, dtype=dtype), partial(constant, dtype)
        size = n * dtype.itemsize
        yield Case(
            f"complex/sum_{tag}", noise, size, lambda xp, x: x.sum(), lambda x: x.sum()
        )
        yield Case(f"complex/max_{tag}", noise, size, lambda xp, x: x.max())
        yield Case(f"complex/min_{tag}_constant", flat, size, lambda xp, x: x.min())
    noise = normals(shape, dtype=C64)
    yield Case("complex/max_c64_axis0", noise, n * 8, lambda xp, x: x.max(0))


def reduce_cases() -> Iterator[Case]:
    n, square = 1 << 28, normals((16384, 16384))
    triples, images = normals((1 << 26, 3)), normals((256, 64, 127, 127))

    def octets() -> list[Any]:
        return [integers(256, 32768, 32768, dtype=torch.uint8)]

    for name, make, size, axes in (
        ("sum_all", square, 4 * n, (0, 1)),
        ("sum_rows", square, 4 * n, (1,)),
        ("sum_columns", square, 4 * n, (0,)),
        ("sum_64Mx3_axis1", triples, 4 * n, (1,)),
        ("sum_64Mx3_axis0", triples, 3 * n, (0,)),
        ("sum_256x64x127x127_axes023", images, 4 * 256 * 64 * 127**2, (0, 2, 3)),
        ("sum_f16_rows", normals((16384, 16384), dtype=F16), 2 * n, (1,)),
        ("sum_u8_all", octets, 4 * n, (0, 1)),
    ):
        yield Case(
            f"reduce/{name}",
            make,
            size,
            lambda xp, x, a=axes: x.sum(a),
            lambda x, a=axes: x.sum(a),
        )
    yield Case(
        "reduce/var_columns",
        square,
        4 * n,
        lambda xp, x: x.var(0),
        lambda x: x.var(0, correction=0),
    )
    yield Case(
        "reduce/argmax_all",
        square,
        4 * n,
        lambda xp, x: x.argmax(),
        lambda x: x.argmax(),
    )


def nan_cases() -> Iterator[Case]:
    n, square = 1 << 28, with_nans(16384, 16384)
    huge = with_nans(80000, 80000, every=800_000)
    for tag, make, size in (("", square, n), ("_6.4e9", huge, 80000**2)):
        yield Case(
            f"nan/nansum{tag}",
            make,
            4 * size,
            lambda xp, x: xp.nansum(x),
            lambda x: x.nansum(),
        )
        yield Case(
            f"nan/nan_to_num{tag}",
            make,
            8 * size,
            lambda xp, x: xp.nan_to_num(x),
            lambda x: x.nan_to_num(),
        )
    yield Case(
        "nan/nanmean_columns",
        square,
        4 * n,
        lambda xp, x: xp.nanmean(x, 0),
        lambda x: x.nanmean(0),
    )
    yield Case(
        "nan/nanvar_rows",
        square,
        4 * n,
        lambda xp, x: xp.nanvar(x, 1),
        lambda x: (x - x.nanmean(1, keepdim=True)).square().nanmean(1),
    )
    yield Case(
        "nan/nanargmax_all",
        square,
        4 * n,
        lambda xp, x: xp.nanargmax(x),
        lambda x: torch.where(x.isnan(), -torch.inf, x).argmax(),
    )


def haversine(xp: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    h = xp.sin((c - a) / 2) ** 2 + xp.cos(a) * xp.cos(c) * xp.sin((d - b) / 2) ** 2
    return 12742.0 * xp.arcsin(xp.sqrt(h))


def map_cases() -> Iterator[Case]:
    n = 1 << 26
    lines, squares = normals((n,), (n,)), normals((8192, 8192), (8192, 8192))

    def image() -> list[Any]:
        return [integers(256, 8192, 8192, 3, dtype=torch.uint8), normal(3), normal(3)]

    def case(name: str, make: Formula, size: int, formula: Formula) -> Case:
        return Case(f"map/{name}", make, size, formula, on_torch(formula))

    yield case("add", lines, 12 * n, lambda xp, a, b: a + b)
    yield case("add_transposed", squares, 12 * n, lambda xp, a, b: a + b.T)
    yield case(
        "normalize_rgb", image, 15 * n, lambda xp, x, mean, std: (x - mean) / std
    )
    yield case(
        "haversine", lambda: [torch.rand(n) for _ in range(4)], 20 * n, haversine
    )
    yield case("rmse", lines, 8 * n, lambda xp, a, b: xp.sqrt(((a - b) ** 2).mean()))


def small_cases() -> Iterator[Case]:
    pair, line = normals((1000,), (1000,)), normals((100_000,))
    yield Case("small/add_1k", pair, 12_000, lambda xp, a, b: a + b, lambda a, b: a + b)
    yield Case(
        "small/chain_1k",
        pair,
        12_000,
        lambda xp, a, b: xp.tanh(a * b + 1) * a,
        lambda a, b: (a * b + 1).tanh() * a,
    )
    yield Case(
        "small/sum_100k", line, 400_000, lambda xp, x: x.sum(), lambda x: x.sum()
    )
    yield Case(
        "small/sum_100k_to_host",
        line,
        400_000,
        lambda xp, x: x.sum(),
        lambda x: x.sum(),
        fetch=True,
    )
    yield Case(
        "small/nanmean_256x256_axis0",
        with_nans(256, 256, every=100),
        1 << 18,
        lambda xp, x: xp.nanmean(x, 0),
        lambda x: x.nanmean(0),
    )


def gather_cases() -> Iterator[Case]:
    def norm(xp: Any, y: Any, x: Any) -> Any:
        return xp.sqrt(((y - x[:, None]) ** 2).sum(-1))

    def whole(xp: Any, x: Any, neighbours: Any) -> Any:
        return norm(xp, x[neighbours], x)

    def in_batches(xp: Any, x: Any, neighbours: Any, rows: int = 2000) -> Any:
        return xp.concatenate(
            [
                xp.sqrt(
                    ((x[neighbours[i : i + rows]] - x[i : i + rows, None]) ** 2).sum(-1)
                )
                for i in range(0, len(x), rows)
            ]
        )

    def sparse_neighbours() -> list[Any]:
        a, b = integers(2048, 70000, 10), integers(70000, 2048, 50)
        return [normal(70000, 784), b[a].reshape(70000, 500)]

    yield Case(
        "gather/norm_20x500x784",
        normals((20, 500, 784), (20, 784)),
        4 * 20 * 500 * 784,
        norm,
        on_torch(norm),
    )
    yield Case(
        "gather/distances_70000x500x784",
        sparse_neighbours,
        4 * 70000 * (784 + 1000),
        whole,
        on_torch(whole),
        in_batches,
        on_torch(in_batches),
        heavy=True,
    )


def direct(xp: Any, a: Any, b: Any) -> Any:
    return xp.sqrt(((a[:, None] - b[None]) ** 2).sum(-1))


def by_product(xp: Any, a: Any, b: Any) -> Any:
    """The usual shortcut: fast, but it loses the digits of near neighbours."""
    return xp.sqrt(
        xp.clip((a * a).sum(1)[:, None] + (b * b).sum(1)[None] - 2 * a @ b.T, 0, None)
    )


def euclidean_cases() -> Iterator[Case]:
    for m, n, d, dtype in (
        (10000, 30000, 9, F32),
        (9, 9, 10000, F32),
        (100, 200, 2, F32),
        (2, 2, 200, F32),
        (16384, 16384, 128, F32),
        (8192, 8192, 784, F32),
        (8192, 8192, 64, F64),
    ):
        formula = direct if d < 16 or m < 16 else by_product
        yield Case(
            f"cdist/euclidean_{m}x{n}x{d}" + ("_f64" if dtype == F64 else ""),
            normals((m, d), (n, d), dtype=dtype),
            dtype.itemsize * (m * n + (m + n) * d),
            formula,
            on_torch(formula),
            direct if m < 1000 else by_product,
            torch.cdist,
        )

    def clusters() -> list[Any]:
        centres = normal(16, 128)
        return [centres[integers(16, 16384)] + 0.05 * normal(16384, 128) for _ in "ab"]

    yield Case(
        "cdist/euclidean_16384x16384x128_clustered",
        clusters,
        4 * 16384 * (16384 + 256),
        by_product,
        on_torch(by_product),
        eager=torch.cdist,
    )


def metric_cases() -> Iterator[Case]:
    def unit(xp: Any, x: Any) -> Any:
        return x / xp.sqrt((x * x).sum(1))[:, None]

    def cosine(xp: Any, a: Any, b: Any) -> Any:
        return 1 - unit(xp, a) @ unit(xp, b).T

    make, size = normals((4096, 128), (4096, 128)), 4 * 4096 * (4096 + 256)
    yield Case(
        "cdist/cityblock_4096x4096x128",
        make,
        size,
        lambda xp, a, b: abs(a[:, None] - b[None]).sum(-1),
        lambda a, b: (a[:, None] - b[None]).abs().sum(-1),
        eager=lambda a, b: torch.cdist(a, b, 1),
    )
    yield Case(
        "cdist/chebyshev_4096x4096x128",
        make,
        size,
        lambda xp, a, b: abs(a[:, None] - b[None]).max(-1),
        lambda a, b: (a[:, None] - b[None]).abs().amax(-1),
        eager=lambda a, b: torch.cdist(a, b, torch.inf),
    )
    yield Case(
        "cdist/cosine_8192x8192x384",
        normals((8192, 384), (8192, 384)),
        4 * 8192 * (8192 + 768),
        cosine,
        on_torch(cosine),
    )


def neighbour_cases() -> Iterator[Case]:
    def nearest(xp: Any, a: Any, b: Any) -> Any:
        return ((a[:, None] - b[None]) ** 2).sum(-1).argmin(1)

    def knn_with_jax(xp: Any, a: Any, b: Any) -> Any:
        import jax

        return jax.lax.top_k(-by_product(xp, a, b), 10)

    def knn_with_cupy(xp: Any, a: Any, b: Any) -> Any:
        return [
            by_product(xp, part, b).argpartition(10, 1)[:, :10]
            for part in xp.split(a, 8)
        ]

    yield Case(
        "cdist/nearest_1Mx1024x16",
        normals((1 << 20, 16), (1024, 16)),
        72 << 20,
        nearest,
        on_torch(nearest),
        lambda xp, a, b: by_product(xp, a, b).argmin(1),
        lambda a, b: torch.cdist(a, b).argmin(1),
        heavy=True,
    )
    for m, n, d in ((8192, 262144, 3), (8192, 262144, 128)):
        yield Case(
            f"cdist/knn10_{m}x{n}x{d}",
            normals((m, d), (n, d)),
            4 * (m + n) * d,
            knn_with_jax,
            lambda a, b: by_product(torch, a, b).topk(10, largest=False),
            knn_with_cupy,
            lambda a, b: torch.cdist(a, b).topk(10, largest=False),
            heavy=True,
        )


def centres(name: str, make: Formula, size: int, count: int) -> Case:
    """The centres of mass of labels 1 to `count`. For one, a masked sum avoids contended atomics."""

    def with_cupy(xp: Any, x: Any, labels: Any) -> Any:
        from cupyx.scipy import ndimage

        return ndimage.center_of_mass(x, labels, xp.arange(1, count + 1))

    def with_jax(xp: Any, x: Any, labels: Any) -> Any:
        def total(w: Any) -> Any:
            if count == 1:
                return xp.where(labels == 1, w, 0).sum()[None]
            return xp.zeros(count + 1, "float64").at[labels.ravel()].add(w.ravel())[1:]

        grids = xp.indices(x.shape, "float64", sparse=True)
        return (
            xp.stack([total(x * g) for g in grids], 1)
            / total(x.astype("float64"))[:, None]
        )

    def with_torch(x: Any, labels: Any) -> Any:
        def total(w: Any) -> Any:
            if count == 1:
                return torch.where(labels == 1, w, 0).sum()[None]
            return w.new_zeros(count + 1).index_add(0, labels.ravel(), w.ravel())[1:]

        grids = torch.meshgrid(
            *(torch.arange(n, dtype=F64, device="cuda") for n in x.shape), indexing="ij"
        )
        return (
            torch.stack([total(x * g) for g in grids], 1) / total(x.double())[:, None]
        )

    return Case(f"label/center_{name}", make, size, with_jax, with_torch, with_cupy)


def label_cases() -> Iterator[Case]:
    def tiles(side: int, tile: int) -> Any:
        """Labels from 1 up, in square patches."""
        line = torch.arange(side, dtype=torch.int32) // tile
        return line[:, None] * (side // tile) + line[None, :] + 1

    def ones(side: int) -> list[Any]:
        return [torch.ones(side, side, dtype=F64), tiles(side, side)]

    for side in (1000, 4000):
        yield centres(f"{side}x{side}_f64_one", partial(ones, side), 12 * side**2, 1)
    image = partial(torch.rand, 4096, 4096)
    yield centres(
        "4096x4096_16k_patches", lambda: [image(), tiles(4096, 32)], 8 << 24, 16384
    )
    yield centres(
        "4096x4096_1k_scattered",
        lambda: [image(), integers(1001, 4096, 4096)],
        8 << 24,
        1000,
    )


def order_cases() -> Iterator[Case]:
    n = 1 << 26
    line, square, rows = normals((n,)), normals((8192, 8192)), normals((65536, 1024))
    yield Case(
        "order/cumsum", line, 8 * n, lambda xp, x: x.cumsum(), lambda x: x.cumsum(0)
    )
    yield Case(
        "order/cumsum_columns",
        square,
        8 * n,
        lambda xp, x: x.cumsum(0),
        lambda x: x.cumsum(0),
    )
    yield Case(
        "order/sort", line, 8 * n, lambda xp, x: xp.sort(x), lambda x: x.sort().values
    )
    yield Case(
        "order/sort_rows",
        rows,
        8 * n,
        lambda xp, x: xp.sort(x),
        lambda x: x.sort().values,
    )
    yield Case(
        "order/argsort_rows",
        rows,
        12 * n,
        lambda xp, x: xp.argsort(x),
        lambda x: x.argsort(stable=True),
    )
    yield Case(
        "order/median",
        normals((n + 1,)),
        4 * n,
        lambda xp, x: xp.median(x),
        lambda x: x.median(),
    )
    yield Case(
        "order/nanmedian_31x2048x1024_axis0",
        with_nans(31, 2048, 1024, every=100),
        4 * n,
        lambda xp, x: xp.nanmedian(x, 0),
        lambda x: x.nanmedian(0).values,
    )
    yield Case(
        "order/compress_half",
        line,
        6 * n,
        cupy=lambda xp, x: x[x > 0],
        eager=lambda x: x[x > 0],
    )
    yield Case(
        "order/histogram_256",
        line,
        4 * n,
        lambda xp, x: xp.histogram(x, 256, (-4, 4))[0],
        lambda x: x.histc(256, -4, 4),
    )


CASES = [
    *complex_cases(),
    *reduce_cases(),
    *nan_cases(),
    *map_cases(),
    *small_cases(),
    *gather_cases(),
    *euclidean_cases(),
    *metric_cases(),
    *neighbour_cases(),
    *label_cases(),
    *order_cases(),
]
