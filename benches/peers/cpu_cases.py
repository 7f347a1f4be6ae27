"""The peers' side of the cases in `benches/speed/cases/cpu.rs`."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import cpu_loops as loops
import numpy as np
from cpu_loops import F32, Loop

cdist = import_module("scipy.spatial.distance").cdist
center_of_mass = import_module("scipy.ndimage").center_of_mass

LENGTH = 1 << 24
SQUARE = (8192, 8192)
BATCH = (400, 32, 28, 28)

Inputs = Callable[[], list[Any]]
rng = np.random.default_rng(0)


@dataclass
class Case:
    name: str
    inputs: Inputs
    formulas: dict[str, Loop | None]
    """By peer, `None` where it lacks the job. All but Numba's take the peer's module and then the inputs."""


def case(
    name: str, inputs: Inputs, usual: Loop | None, numba: Loop, **own: Loop | None
) -> Case:
    """`usual` is the spelling for NumPy and PyTorch, unless they have their `own`. dpnp runs only its own."""
    return Case(
        name,
        inputs,
        {"numpy": usual, "torch": usual, "numba": numba, "dpnp": None} | own,
    )


def normal(*shapes: int | tuple[int, ...]) -> Inputs:
    return lambda: [rng.standard_normal(shape, F32) for shape in shapes]


def with_nans() -> list[Any]:
    return [
        np.where(rng.random(SQUARE, F32) < 1e-4, np.nan, 1000 * rng.random(SQUARE, F32))
    ]


def noise(dtype: type) -> Inputs:
    return lambda: [
        (rng.standard_normal(BATCH) + 1j * rng.standard_normal(BATCH)).astype(dtype)
    ]


def reductions() -> Iterator[Case]:
    def nansum(xp: Any, x: Any) -> Any:
        return xp.nansum(x)

    def nan_to_num(xp: Any, x: Any) -> Any:
        return xp.nan_to_num(x)

    yield case("nan/nansum", with_nans, nansum, loops.nansum, dpnp=nansum)
    yield case(
        "nan/nan_to_num", with_nans, nan_to_num, loops.nan_to_num, dpnp=nan_to_num
    )
    yield case(
        "nan/nanmean_columns",
        with_nans,
        lambda xp, x: xp.nanmean(x, 0),
        loops.columns(nanmean=True),
    )
    yield case(
        "nan/nanvar_rows",
        with_nans,
        lambda xp, x: xp.nanvar(x, 1),
        loops.rows(loops.nanvar),
        torch=lambda _, x: (x - x.nanmean(1, keepdim=True)).square().nanmean(1),
    )
    yield case(
        "complex/sum_c64", noise(np.complex64), lambda _, x: x.sum(), lambda x: x.sum()
    )
    for tag, dtype in (("c64", np.complex64), ("c128", np.complex128)):
        yield case(
            f"complex/max_{tag}",
            noise(dtype),
            lambda _, x: x.max(),
            loops.extreme(operator.gt),
            torch=None,
        )
    yield case(
        "complex/min_c64_constant",
        lambda: [np.full(BATCH, 1 + 2j, np.complex64)],
        lambda _, x: x.min(),
        loops.extreme(operator.lt),
        torch=None,
    )
    yield case(
        "reduce/sum_columns",
        normal(SQUARE),
        lambda _, x: x.sum(0),
        loops.columns(nanmean=False),
    )
    yield case(
        "reduce/sum_16Mx3_axis1",
        normal((LENGTH, 3)),
        lambda _, x: x.sum(1),
        loops.rows(lambda v: v[0] + v[1] + v[2]),
    )
    yield case(
        "reduce/argmax_all",
        normal(SQUARE),
        lambda _, x: x.argmax(),
        lambda x: x.argmax(),
    )


def haversine(xp: Any) -> Loop:
    def distance(a: Any, b: Any, c: Any, d: Any) -> Any:
        return xp.arcsin(
            xp.sqrt(
                xp.sin((c - a) / F32(2)) ** 2
                + xp.cos(a) * xp.cos(c) * xp.sin((d - b) / F32(2)) ** 2
            )
        ) * F32(12742)

    return distance


def maps() -> Iterator[Case]:
    yield case(
        "map/add", normal(LENGTH, LENGTH), lambda _, a, b: a + b, lambda a, b: a + b
    )
    yield case(
        "map/haversine",
        lambda: list(rng.random((4, 1 << 22), F32)),
        lambda xp, *xs: haversine(xp)(*xs),
        haversine(np),
    )
    yield case(
        "map/rmse",
        normal(LENGTH, LENGTH),
        lambda xp, a, b: xp.sqrt(((a - b) ** 2).mean()),
        loops.rmse,
    )
    yield case(
        "small/add_1k", normal(1000, 1000), lambda _, a, b: a + b, lambda a, b: a + b
    )


def distances() -> Iterator[Case]:
    yield case(
        "gather/norm_20x500x784",
        normal((20, 784), (20, 500, 784)),
        lambda xp, x, y: xp.sqrt(((y - x[:, None]) ** 2).sum(-1)),
        loops.distances(2, gathered=True),
    )
    for p, m, n, d in (
        (2, 100, 200, 2),
        (2, 2, 2, 200),
        (2, 2000, 6000, 9),
        (2, 2048, 2048, 128),
        (1, 1024, 1024, 128),
    ):
        metric = "cityblock" if p == 1 else "euclidean"
        yield case(
            f"cdist/{metric}_{m}x{n}x{d}",
            normal((m, d), (n, d)),
            lambda _, a, b, metric=metric: cdist(a, b, metric),
            loops.distances(p),
            torch=lambda xp, a, b, p=p: xp.cdist(a, b, p),
        )


def labels() -> Iterator[Case]:
    def one() -> list[Any]:
        return [np.ones((4000, 4000)), np.ones((4000, 4000), np.int32), np.array([1])]

    def patches() -> list[Any]:
        line = np.arange(4096, dtype=np.int32) // 32
        return [
            rng.random((4096, 4096), F32),
            line[:, None] * 128 + line + 1,
            np.arange(1, 16385),
        ]

    centres = partial(
        case, usual=lambda _, *xs: center_of_mass(*xs), numba=loops.centres, torch=None
    )
    yield centres("label/center_4000x4000_f64_one", one)
    yield centres("label/center_4096x4096_16k_patches", patches)


def order() -> Iterator[Case]:
    yield case(
        "order/median",
        normal(LENGTH + 1),
        lambda xp, x: xp.median(x),
        lambda x: np.median(x),
    )
    yield case(
        "order/sort",
        normal(LENGTH),
        lambda xp, x: xp.sort(x),
        lambda x: np.sort(x),
        torch=lambda _, x: x.sort()[0],
    )
    yield case(
        "order/cumsum", normal(LENGTH), lambda _, x: x.cumsum(0), lambda x: x.cumsum()
    )


def cases() -> list[Case]:
    return [*reductions(), *maps(), *distances(), *labels(), *order()]
