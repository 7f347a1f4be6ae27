"""Fills the peers' disk caches side by side, so that the timed runs compile little.

No peer may keep a choice of kernel that it timed while another process used the GPU.
torch.compile chooses again in its timed run. JAX cannot, so it goes first, alone. A
case that fails here is only compiled later.
"""

import os
import queue
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Thread

from case import Case
from figures import TIMEOUT
from pool import DEADLINE_SECONDS, Pool, Worker

CORES = len(os.sched_getaffinity(0))

# With more, their inputs and CUDA contexts would crowd the card.
PROCESSES = {"torch.compile": min(11, CORES * 3 // 4), "cupy": min(4, CORES // 4)}

# They share one pool of compilers, which a single matrix product can fill.
JAX_THREADS = 3

STRAGGLER_SECONDS = 20
"""The other peers wait no longer for one of JAX's cases."""

MOST_STRAGGLERS = 4
"""With more, some may only be waiting for the others, so none is blamed."""


class JaxCompiler:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.started: dict[str, float] = {}
        self.finished: queue.SimpleQueue[str] = queue.SimpleQueue()

    def listen(self) -> None:
        while name := self.worker.read():
            self.finished.put(name)
        self.finished.put("")

    def give_up(self) -> None:
        self.started.clear()
        self.worker.stop()

    def younger_than(self, seconds: float) -> list[str]:
        """Waits a moment for news, and lists the unfinished cases of this age."""
        with suppress(queue.Empty):
            while name := self.finished.get(timeout=0.02):
                del self.started[name]
            self.give_up()  # It has crashed.
        now = time.monotonic()
        return [name for name, start in self.started.items() if now - start < seconds]

    def compile(self, cases: list[Case]) -> None:
        """Returns when only stragglers are left."""
        self.worker.wait_until_ready()
        Thread(target=self.listen, daemon=True).start()
        heavy = {case.name for case in cases if case.heavy}
        waiting = sorted(
            (case.name for case in cases), key=lambda name: name not in heavy
        )
        while not self.worker.is_stopped:
            running = self.younger_than(STRAGGLER_SECONDS)
            # One heavy case fits at a time.
            is_full = bool(heavy & self.started.keys())
            ready = [name for name in waiting if not (is_full and name in heavy)]
            if len(self.started) - len(running) > MOST_STRAGGLERS:
                self.give_up()
            elif not running and not ready:
                break
            elif ready and len(running) < JAX_THREADS:
                waiting.remove(ready[0])
                self.started[ready[0]] = time.monotonic()
                self.worker.tell(ready[0])
        self.worker.tell("")

    def missed(self) -> list[str]:
        """Gives the stragglers the rest of their time."""
        while self.younger_than(DEADLINE_SECONDS["warm"]):
            pass
        missed = list(self.started)
        self.worker.stop()
        return missed


def run_each(worker: Worker, *queues: deque[Case]) -> list[tuple[str, str]]:
    missed = []
    for cases in queues:
        with suppress(IndexError):
            while not worker.is_stopped:
                name = cases.popleft().name
                if worker.ask(name) == TIMEOUT:
                    missed.append((worker.peer, name))
    worker.stop()
    return missed


def warm(pool: Pool, work: dict[str, list[Case]]) -> set[tuple[str, str]]:
    """Returns each peer and case that missed its deadline."""
    work = {
        peer: [case for case in cases if not case.huge] for peer, cases in work.items()
    }
    jax = JaxCompiler(pool.start("jax", "warm")) if work.get("jax") else None
    lanes = []
    for peer, most in PROCESSES.items():
        cases = work.get(peer, [])
        heavy = deque(case for case in cases if case.heavy)
        light = deque(case for case in cases if not case.heavy)
        for lane in range(min(most, len(cases))):
            lanes.append(
                (pool.start(peer, "warm"), [light] if lane else [heavy, light])
            )
    if jax:
        jax.compile(work["jax"])
    threads = ThreadPoolExecutor(max(1, len(lanes)))
    runs = [threads.submit(run_each, worker, *queues) for worker, queues in lanes]
    missed = {miss for run in runs for miss in run.result()}
    return missed | {("jax", name) for name in (jax.missed() if jax else [])}
