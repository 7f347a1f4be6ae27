"""A process that runs one peer for gpu.py: `worker.py PEER time|warm`.

It prints its peer's version once it is ready. Then it answers each case that it reads
with a line, and exits if one takes too long. It leaves the GPU alone until the first.
"""

# mypy: disable-error-code="import-not-found"

import faulthandler
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from typing import Any, TextIO

import torch
from case import Case
from figures import FAILED
from pool import DEADLINE_SECONDS
from suites import CASES
from timing import microseconds

Job = tuple[Callable[[], Any], Callable[[Any], object]]


def load(peer: str) -> str:
    """Imports a peer, and returns its version."""
    if peer == "torch.compile":
        # A choice of kernel that was timed on a shared card must not last.
        settings: Any = import_module("torch._inductor.config")
        settings.autotune_local_cache = False
        import_module("torch._inductor.compile_fx")
    return str(import_module(peer.partition(".")[0]).__version__)


def jitted(case: Case) -> Any:
    import jax

    assert case.xp
    return jax.jit(partial(case.xp, jax.numpy))


def prepare(peer: str, case: Case) -> Job:
    """The call, and a function that waits for its result."""
    formula, inputs = case.formula(peer), case.inputs("cuda")
    assert formula
    call: Callable[[], Any]
    if peer == "jax":
        import jax

        call = partial(jitted(case), *map(jax.numpy.from_dlpack, inputs))
        return call, jax.block_until_ready
    if peer == "cupy":
        import cupy

        inputs = [
            cupy.from_dlpack(x) if getattr(x, "is_cuda", False) else x for x in inputs
        ]
        formula = partial(formula, cupy)
    if peer == "torch.compile":
        torch.compiler.reset()
        formula = torch.compile(formula, dynamic=False)
    return partial(formula, *inputs), lambda _: torch.cuda.synchronize()


def time(peer: str, case: Case) -> str:
    call, wait = prepare(peer, case)
    torch.cuda.synchronize()
    timed = (lambda: call().item()) if case.fetch else call
    return f"{microseconds(timed, wait):.2f}"


def warm(peer: str, case: Case) -> str:
    call, wait = prepare(peer, case)
    wait(call())
    return "done"


def attempt(work: Callable[[], str], peer: str, name: str) -> str:
    try:
        return work()
    except Exception as error:  # noqa: BLE001
        cause = f"{type(error).__name__}: {str(error)[:150]}"
        print(f"{peer} {name}: {cause}", file=sys.stderr)
        return FAILED


def serve(peer: str, mode: str, answers: TextIO) -> None:
    work = {"time": time, "warm": warm}[mode]
    with open(os.devnull, "w") as nowhere:
        for name in map(str.strip, sys.stdin):
            # This ends the process even while a compiler holds the interpreter.
            faulthandler.dump_traceback_later(
                DEADLINE_SECONDS[mode], file=nowhere, exit=True
            )
            answer = attempt(partial(work, peer, CASES[name]), peer, name)
            faulthandler.cancel_dump_traceback_later()
            torch.cuda.empty_cache()
            if cupy := sys.modules.get("cupy"):
                cupy.get_default_memory_pool().free_all_blocks()
            print(answer, file=answers, flush=True)


def compile_side_by_side(answers: TextIO) -> None:
    """Fills JAX's disk cache from threads, and answers with each name as it is done.

    XLA times candidate kernels as it compiles. Its threads take turns on the GPU for
    that, as processes would not. After an empty line the card is shared, so no more is kept.
    """
    import jax

    def compile_for(case: Case, inputs: list[Any]) -> str:
        jitted(case).lower(*inputs).compile()
        return "done"

    def work(case: Case, inputs: list[Any]) -> None:
        attempt(partial(compile_for, case, inputs), "jax", case.name)
        with answering:
            print(case.name, file=answers, flush=True)

    answering, threads = threading.Lock(), ThreadPoolExecutor(len(CASES))
    for name in map(str.strip, sys.stdin):
        if not name:
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 1e9)
            continue
        where = jax.sharding.SingleDeviceSharding(jax.devices()[0])
        inputs = [
            jax.ShapeDtypeStruct(
                tuple(x.shape), str(x.dtype).removeprefix("torch."), sharding=where
            )
            for x in CASES[name].inputs("meta")
        ]
        threads.submit(work, CASES[name], inputs)
    os._exit(0)  # A thread that is stuck in the compiler would never be joined.


def main(peer: str, mode: str) -> None:
    # Whatever a library prints must not pass for an answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    print(load(peer), file=answers, flush=True)
    if (peer, mode) == ("jax", "warm"):
        compile_side_by_side(answers)
    else:
        serve(peer, mode, answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
