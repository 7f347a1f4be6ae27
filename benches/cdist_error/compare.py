"""Prints the worst relative error of cuarray's and PyTorch's float32 cdist.

Needs NumPy, PyTorch and a GPU. The arguments are the command that starts main.rs:
python benches/cdist_error/compare.py cargo bench -q --bench cdist_error
"""

# mypy: disable-error-code="import-not-found"

import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

ROWS = 1024
FEATURES = (9, 128, 784)


def kinds(features: int) -> Iterator[tuple[str, NDArray[Any]]]:
    """Both sets of points, as [2, ROWS, features]."""
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(2, ROWS, features))
    centres = rng.normal(size=(16, features))[rng.integers(16, size=(2, ROWS))]
    outlier = noise.copy()
    outlier[:, 0, 0] = 1e12
    yield "normal", noise
    yield "in [100, 101)", 100 + rng.random(noise.shape)
    yield "tight clusters", centres + 1e-3 * noise
    yield "loose clusters", centres + 0.2 * noise
    yield "duplicates", centres
    yield "correlation 0.99", 0.99**0.5 * centres[0, 0] + 0.1 * noise
    yield "one outlier", outlier
    yield "scales 1e-6 to 1e6", noise * np.logspace(-6, 6, features)
    yield "times 1e20", noise * 1e20
    yield "times 1e-20", noise * 1e-20


def worst(found: Any, exact: Any) -> str:
    """It is infinite for a wrong zero, infinity or NaN."""
    errors = ((found.double() - exact).abs() / exact).nan_to_num(np.inf, np.inf)
    return f"{errors.masked_fill(found == exact, 0).max().item():9.1e}"


def main() -> None:
    pipe = subprocess.PIPE
    with subprocess.Popen(sys.argv[1:], stdin=pipe, stdout=pipe) as ours:
        assert ours.stdin and ours.stdout
        print(f"{'data':<20}{'features':>9}{'cuarray':>9}{'PyTorch':>9}")
        for features in FEATURES:
            for name, wide in kinds(features):
                points = wide.astype(np.float32)
                ours.stdin.write(np.array([ROWS, ROWS, features], np.uint32).tobytes())
                ours.stdin.write(points.tobytes())
                ours.stdin.flush()
                reply = np.frombuffer(ours.stdout.read(4 * ROWS * ROWS), np.float32)
                found = torch.tensor(reply.reshape(ROWS, ROWS), device="cuda")
                a, b = torch.tensor(points, device="cuda")
                exact = (a.double()[:, None] - b.double()).square().sum(-1).sqrt()
                errors = worst(found, exact) + worst(torch.cdist(a, b), exact)
                print(f"{name:<20}{features:>9}{errors}", flush=True)


if __name__ == "__main__":
    main()
