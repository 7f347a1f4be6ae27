"""Starts, asks and stops the processes of worker.py."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

from figures import FAILED, TIMEOUT

ROOT = Path(__file__).resolve().parents[2]

DEADLINE_SECONDS = {"time": 30, "warm": 60}
"""For one case, compiling included. A warm-up shares the cores, so it gets longer."""

SETTINGS = {
    "JAX_ENABLE_X64": "1",
    "JAX_DEFAULT_MATMUL_PRECISION": "highest",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "JAX_COMPILATION_CACHE_DIR": str(ROOT / "target" / "jax"),
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    "JAX_PERSISTENT_CACHE_ENABLE_XLA_CACHES": "none",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
}

# JAX's usual pool never gives memory back, and the warm-ups share it.
WARM_SETTINGS = {"XLA_PYTHON_CLIENT_ALLOCATOR": "platform"}


class Worker:
    def __init__(self, peer: str, mode: str, folder: str) -> None:
        self.peer, self.mode, self.cases = peer, mode, 0
        self.process: subprocess.Popen[str] = subprocess.Popen(
            [
                sys.executable,
                Path(__file__).resolve().with_name("worker.py"),
                peer,
                mode,
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=folder,
            env={**SETTINGS, **os.environ, **(WARM_SETTINGS if mode == "warm" else {})},
            start_new_session=True,
        )

    @cached_property
    def version(self) -> str:
        """Waits until it is ready."""
        if not (version := self.read()):
            sys.exit(
                f"{self.peer} did not start; install it, or leave it out of --only"
            )
        return version

    def wait_until_ready(self) -> None:
        assert self.version

    def read(self) -> str:
        """Its next line, or nothing if it has ended."""
        assert self.process.stdout
        return self.process.stdout.readline().strip()

    def tell(self, line: str) -> None:
        assert self.process.stdin
        self.wait_until_ready()
        with suppress(BrokenPipeError):
            os.write(self.process.stdin.fileno(), f"{line}\n".encode())

    def ask(self, name: str) -> str:
        """Its answer for a case."""
        self.wait_until_ready()
        self.cases += 1
        deadline = time.monotonic() + DEADLINE_SECONDS[self.mode]
        self.tell(name)
        if answer := self.read():
            return answer
        self.stop()
        return TIMEOUT if time.monotonic() >= deadline else FAILED

    @property
    def is_stopped(self) -> bool:
        return self.process.returncode is not None

    def stop(self) -> None:
        """Ends it and any compiler that it started, and waits for its memory to be free."""
        if not self.is_stopped:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


class Pool(ExitStack):
    """Stops its workers on leaving, and removes the files that they wrote."""

    def start(self, peer: str, mode: str) -> Worker:
        worker = Worker(peer, mode, self.enter_context(tempfile.TemporaryDirectory()))
        self.callback(worker.stop)
        return worker
