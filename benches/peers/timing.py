"""How every peer is timed. benches/speed/timing.rs does the same for cuarray."""

import statistics
import time
from collections.abc import Callable
from typing import Any

BATCH_SECONDS = 0.02


def microseconds(
    call: Callable[[], Any], wait: Callable[[Any], object] = lambda _: None
) -> float:
    """The median of five batches after a warm-up. `wait` gets a batch's last result."""

    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            result = None  # frees the last output before the next is allocated
            result = call()
        wait(result)
        return (time.perf_counter() - start) / calls

    batch(1)
    once = batch(1)
    if once > 0.5:
        return 1e6 * once
    calls = max(1, min(1000, int(BATCH_SECONDS / once)))
    return 1e6 * statistics.median(batch(calls) for _ in range(5))
