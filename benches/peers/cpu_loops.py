"""The CPU cases as loops for Numba, which also compiles array expressions and NumPy's reductions to loops."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

Loop = Callable[..., Any]

numba = import_module("numba")
prange = numba.prange
F32 = np.float32
LARGEST = np.finfo(F32).max
PARTS = 8


def nansum(x: Any) -> Any:
    flat = x.ravel()
    total: Any = 0.0
    for i in prange(x.size):
        total += F32(0) if np.isnan(flat[i]) else flat[i]
    return total


def nan_to_num(x: Any) -> Any:
    flat, out = x.ravel(), np.empty(x.size, F32)
    for i in prange(x.size):
        out[i] = F32(0) if np.isnan(flat[i]) else min(max(flat[i], -LARGEST), LARGEST)
    return out.reshape(x.shape)


def rmse(a: Any, b: Any) -> Any:
    total = 0.0
    for i in prange(len(a)):
        total += (a[i] - b[i]) ** 2
    return np.sqrt(total / len(a))


def columns(nanmean: bool) -> Loop:
    """The sum or the `nanmean` of each column."""

    def loop(x: Any) -> Any:
        total, count = np.zeros((2, PARTS, x.shape[1]), F32)
        for part in prange(PARTS):
            for i in range(part * len(x) // PARTS, (part + 1) * len(x) // PARTS):
                for j in range(x.shape[1]):
                    total[part, j] += (
                        F32(0) if nanmean and np.isnan(x[i, j]) else x[i, j]
                    )
                    if nanmean:
                        count[part, j] += F32(not np.isnan(x[i, j]))
        return total.sum(0) / count.sum(0) if nanmean else total.sum(0)

    return loop


def rows(reduce: Loop, finish: Loop = lambda out: out) -> Loop:
    """`reduce` of each row, and then `finish` of all those results."""
    reduce, finish = numba.njit(reduce), numba.njit(finish)

    def loop(x: Any) -> Any:
        lines, out = x.reshape(len(x), -1), np.empty(len(x), x.dtype)
        for i in prange(len(x)):
            out[i] = reduce(lines[i])
        return finish(out)

    return loop


def nanvar(row: Any) -> Any:
    """In one pass, which sums in `float64` can afford."""
    count = total = squares = 0.0
    for value in row:
        if not np.isnan(value):
            count, total, squares = (
                count + 1,
                total + value,
                squares + np.float64(value) ** 2,
            )
    return squares / count - (total / count) ** 2


def extreme(beats: Loop) -> Loop:
    """The complex value that `beats` all the others."""

    def loop(row: Any) -> Any:
        best = row[0]
        for value in row:
            if beats(value.real, best.real) or (
                value.real == best.real and beats(value.imag, best.imag)
            ):
                best = value
        return best

    return rows(loop, loop)


def distances(p: int, gathered: bool = False) -> Loop:
    """Minkowski distances for `p` of 1 or 2. If `gathered`, each row of `a` has its own matrix in `b`."""

    def loop(a: Any, b: Any) -> Any:
        out = np.empty((len(a), b.shape[-2]), F32)
        for i in prange(len(a)):
            others = b.reshape(-1, b.shape[-2], b.shape[-1])[i * gathered]
            for j in range(len(others)):
                total = F32(0)
                for k in range(a.shape[1]):
                    total += (
                        abs(a[i, k] - others[j, k])
                        if p == 1
                        else (a[i, k] - others[j, k]) ** 2
                    )
                out[i, j] = total if p == 1 else np.sqrt(total)
        return out

    return loop


def centres(x: Any, labels: Any, index: Any) -> Any:
    # The spare rows keep the parts off each other's cache lines.
    sums = np.zeros((PARTS, len(index) + 8, 3))
    for part in prange(PARTS):
        for i in range(part * len(x) // PARTS, (part + 1) * len(x) // PARTS):
            for j in range(x.shape[1]):
                cell, mass = sums[part, labels[i, j]], x[i, j]
                cell[0], cell[1], cell[2] = (
                    cell[0] + mass,
                    cell[1] + mass * i,
                    cell[2] + mass * j,
                )
    return [(row / mass, column / mass) for mass, row, column in sums.sum(0)[index]]
