"""A GPU workload, and the ways to make its inputs."""

# mypy: disable-error-code="import-not-found"

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

F16, F32, F64 = torch.half, torch.float, torch.double
C64, C128 = torch.cfloat, torch.cdouble

Formula = Callable[..., Any]


@dataclass
class Case:
    """One job, as a user of each peer would write it. A peer with no spelling lacks it."""

    name: str
    """As in benches/speed."""
    make: Callable[[], list[Any]]
    """The inputs, as tensors on the default device."""
    bytes: int
    """The least that the job must read and write."""
    xp: Formula | None = None
    """For CuPy and JAX. Its first argument is the module."""
    th: Formula | None = None
    """For PyTorch, eager and compiled."""
    cupy: Formula | None = None
    """In place of `xp`, where CuPy has a better way."""
    eager: Formula | None = None
    """In place of `th`, where eager PyTorch has a better way."""
    fetch: bool = False
    """Whether every call brings its result to the host."""
    heavy: bool = False
    """Whether every peer's temporaries take gigabytes."""

    @property
    def huge(self) -> bool:
        """Whether it needs most of the card's memory."""
        return self.bytes > 1e10

    def formula(self, peer: str) -> Formula | None:
        return {
            "cupy": self.cupy or self.xp,
            "torch": self.eager or self.th,
            "torch.compile": self.th,
            "jax": self.xp,
        }[peer]

    def inputs(self, device: str) -> list[Any]:
        # A default device slows every call of PyTorch, so it lasts no longer than this.
        with torch.device(device):
            torch.manual_seed(0)
            return self.make()


def normal(*shape: int, dtype: Any = F32) -> Any:
    return torch.randn(*shape, dtype=dtype)


def normals(*shapes: tuple[int, ...], dtype: Any = F32) -> Callable[[], list[Any]]:
    return lambda: [normal(*shape, dtype=dtype) for shape in shapes]


def integers(high: int, *shape: int, dtype: Any = torch.int32) -> Any:
    return torch.randint(high, shape, dtype=dtype)


def with_nans(*shape: int, every: int = 10_000) -> Callable[[], list[Any]]:
    def make() -> list[Any]:
        x = torch.empty(*shape).uniform_(0, 1000)
        positions = integers(x.numel(), x.numel() // every, dtype=torch.int64)
        x.view(-1)[positions] = float("nan")
        return [x]

    return make
