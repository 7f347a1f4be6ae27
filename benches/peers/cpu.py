"""Times cuarray's CPU device beside NumPy with SciPy, Numba and PyTorch, and prints a Markdown table.

Each library gets a process of its own, pinned to the same cores. A time is in microseconds for one call, which
allocates its result: the median of five batches after a warm-up.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from cpu_cases import cases
from cpu_loops import Loop, numba
from table import markdown, number
from timing import microseconds

PEERS = {"numpy": "NumPy", "numba": "Numba", "torch": "PyTorch", "dpnp": "dpnp"}
THREAD_LIMITS = (
    "RAYON_NUM_THREADS",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "DPCPP_CPU_NUM_CUS",
)

Times = dict[str, float]


def prepare(
    peer: str, threads: int, formula: Loop, inputs: list[Any]
) -> Callable[[], Any]:
    if peer == "numba":
        return partial(numba.njit(formula, parallel=threads > 1), *inputs)
    module = import_module(peer)
    call = partial(formula, module, *map(module.asarray, inputs))
    return (lambda: call().sycl_queue.wait()) if peer == "dpnp" else call


def work(peer: str, threads: int, names: list[str]) -> None:
    """Prints a peer's times as the Rust benchmark prints cuarray's."""
    # Numba has no parallel form of a sort or a scan, and says so at length.
    warnings.simplefilter("ignore", numba.NumbaPerformanceWarning)
    for case in cases():
        if case.name in names and (formula := case.formulas[peer]):
            time = microseconds(prepare(peer, threads, formula, case.inputs()))
            print(f"cpu/{case.name} {time:.3f}", flush=True)


def measure(command: list[str]) -> Times:
    root = Path(__file__).parents[2]
    output = subprocess.run(
        command, cwd=root, stdout=subprocess.PIPE, text=True, check=False
    )
    if output.returncode:
        sys.exit(
            f"{output.stdout}\n{command[0]} failed with status {output.returncode}"
        )
    return {
        name: float(time)
        for name, time in re.findall(r"^cpu/(\S+) +(\S+)$", output.stdout, re.MULTILINE)
    }


def report(names: list[str], ours: Times, peers: dict[str, Times]) -> None:
    speedups, rows = [], []
    for name in names:
        theirs = [times.get(name) for times in peers.values()]
        if fastest := min(filter(None, theirs), default=None):
            speedups.append(fastest / ours[name])
            cells = (number(time) if time else "" for time in [ours[name], *theirs])
            rows.append([f"`{name}`", *cells, f"{speedups[-1]:.2f}"])
    print(
        markdown(["Case", "cuarray", *map(PEERS.__getitem__, peers), "Speedup"], rows)
    )
    if speedups:
        mean = statistics.geometric_mean(speedups)
        print(
            f"\nSpeedup over each case's fastest peer: geometric mean {mean:.2f}, least {min(speedups):.2f}."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("threads", type=int)
    parser.add_argument(
        "--cases",
        default="",
        metavar="REGEX",
        help="runs only the cases that it matches",
    )
    parser.add_argument(
        "--peers", nargs="+", choices=PEERS, default=["numpy", "numba", "torch"]
    )
    parser.add_argument("--worker", choices=PEERS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    names = [case.name for case in cases() if re.search(options.cases, case.name)]
    cores = sorted(os.sched_getaffinity(0))
    if not names:
        parser.error(f"no case matches {options.cases}")
    if not 1 <= options.threads <= len(cores):
        parser.error(f"cannot run {options.threads} threads on {len(cores)} cores")
    if options.worker:
        return work(options.worker, options.threads, names)

    bench = ["cargo", "bench", "--quiet", "--bench", "speed"]
    measure([*bench, "--no-run"])
    os.sched_setaffinity(0, cores[: options.threads])
    os.environ.update(dict.fromkeys(THREAD_LIMITS, str(options.threads)))
    os.environ.update(CUARRAY_DEVICE="cpu", ONEAPI_DEVICE_SELECTOR="*:cpu")
    ours = measure([*bench, "--", f"^cpu/({'|'.join(names)})$"])
    worker = [
        sys.executable,
        __file__,
        str(options.threads),
        "--cases",
        options.cases,
        "--worker",
    ]
    report(names, ours, {peer: measure([*worker, peer]) for peer in options.peers})


if __name__ == "__main__":
    main()
