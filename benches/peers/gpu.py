"""Times cuarray, CuPy, PyTorch, torch.compile and JAX on the first GPU, and reports.

It needs Linux, those packages and matplotlib. Each figure goes to FIGURES.tsv as it
arrives, and the others there stay, so a comparison can be made in stages. At the end,
FIGURES.md and FIGURES.svg are written beside it.
"""

# mypy: disable-error-code="import-not-found"

import argparse
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import report
import torch
from case import Case
from chart import draw
from figures import FAILED, LACKS, LIBRARIES, OURS, PEERS, TIMEOUT, Figures, Row
from pool import ROOT, Pool, Worker
from suites import SUITES
from warming import warm

CARGO_BENCH = ["cargo", "bench", "--quiet", "--all-features", "--bench", "speed", "--"]

# What the Rust benchmark prints.
FACTS = {
    OURS: r"cuarray: (\S+)",
    "NVRTC": r"NVRTC: (\S+)",
    "copy GB/s": r"copy: (\S+) GB/s",
}
RESULT = r"(\S+) +(?:([\d.]+) |FAILED|skipped)"


class Run:
    def __init__(self, path: Path) -> None:
        self.path, self.start = path, time.monotonic()
        self.figures = Figures.load(path) if path.exists() else Figures()
        self.note_card()

    def note_card(self) -> None:
        if not torch.cuda.is_available():
            sys.exit(
                "PyTorch finds no GPU; report.py redraws saved figures without one"
            )
        card, facts = torch.cuda.get_device_properties(0), self.figures.facts
        if facts.setdefault("card", card.name) != card.name:
            sys.exit(
                f"{self.path} is for an {facts['card']}, and this is an {card.name}"
            )
        ids = {*facts.get("card ids", "").split(), str(card.uuid)[:8]}
        facts["card ids"] = " ".join(sorted(ids))
        query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
        facts["driver"] = subprocess.check_output(query, text=True).split()[0]

    def include(self, suite: str, cases: list[Case]) -> None:
        rows = self.figures.rows
        for case in cases:
            rows.setdefault(case.name, Row(suite, case.name, case.bytes))
        order = (case.name for cases in SUITES.values() for case in cases)
        self.figures.rows = {name: rows[name] for name in order if name in rows}

    def say(self, text: str) -> None:
        print(f"[{time.monotonic() - self.start:5.1f} s] {text}", flush=True)

    def record(self, library: str, name: str, cell: str) -> None:
        self.figures.rows[name].cells[library] = cell
        self.figures.save(self.path)
        if cell != LACKS:
            self.say(f"{library} {name} {cell}")

    def time_ours(self, command: list[str], cases: list[Case]) -> bool:
        """Returns whether all went well."""
        waiting = {case.name for case in cases}
        pattern = f"^({'|'.join(map(re.escape, sorted(waiting)))})$"
        with subprocess.Popen(
            [*command, "--quick", pattern],
            stdout=subprocess.PIPE,
            text=True,
            cwd=ROOT,
            env=os.environ | {"CUARRAY_DEVICE": "cuda:0"},
        ) as process:
            for line in process.stdout or ():
                for key, fact in FACTS.items():
                    if found := re.match(fact, line):
                        self.figures.facts[key] = found[1]
                if (found := re.match(RESULT, line)) and found[1] in waiting:
                    waiting.remove(found[1])
                    self.record(OURS, found[1], found[2] or FAILED)
                    if not found[2]:
                        print(line, end="", file=sys.stderr)
        if waiting:
            print(
                f"{command[0]} did not run {', '.join(sorted(waiting))}",
                file=sys.stderr,
            )
        return not process.returncode and not waiting

    def time_peer(self, pool: Pool, worker: Worker, cases: list[Case]) -> None:
        peer = worker.peer
        self.figures.facts[peer.partition(".")[0]] = worker.version
        for case in cases:
            if worker.is_stopped:
                worker = pool.start(peer, "time")
            answer = worker.ask(case.name)
            # An earlier case may have spoilt the context, or left too little memory.
            if answer == FAILED and worker.cases > 1:
                worker.stop()
                worker = pool.start(peer, "time")
                answer = worker.ask(case.name)
            if answer == FAILED:
                worker.stop()
            self.record(peer, case.name, answer)
        worker.stop()

    def time_peers(self, work: dict[str, list[Case]]) -> None:
        with Pool() as pool:
            # They import their libraries during the warm-up.
            turns = [
                (pool.start(peer, "time"), turn)
                for peer, cases in work.items()
                for turn in turns_of(peer, cases)
            ]
            missed = warm(pool, work)
            for peer, name in sorted(missed):
                self.record(peer, name, TIMEOUT)
            for worker, _ in turns:
                worker.wait_until_ready()
            self.say("the peers' kernels are compiled")
            for worker, cases in turns:
                rest = [
                    case for case in cases if (worker.peer, case.name) not in missed
                ]
                self.time_peer(pool, worker, rest)


def turns_of(peer: str, cases: list[Case]) -> list[list[Case]]:
    """The cases of each process. JAX keeps the memory it has used, which huge ones need."""
    usual = [case for case in cases if not case.huge]
    huge = [case for case in cases if case.huge]
    return list(filter(None, [usual, huge] if peer == "jax" else [usual + huge]))


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path, metavar="FIGURES.tsv")
    parser.add_argument("--suite", choices=SUITES, default="yardstick")
    parser.add_argument(
        "--cases",
        type=re.compile,
        default="",
        metavar="REGEX",
        help="runs only the cases that it matches",
    )
    parser.add_argument("--only", nargs="+", choices=LIBRARIES, default=LIBRARIES)
    parser.add_argument(
        "--resume", action="store_true", help="runs only what the file has no entry for"
    )
    parser.add_argument(
        "--speed",
        type=Path,
        help="a built benchmark, such as dist/speed, to run in place of cargo bench",
    )
    return parser.parse_args()


def main() -> None:
    options = parse()
    cases = [case for case in SUITES[options.suite] if options.cases.search(case.name)]
    if not cases:
        sys.exit(
            f"no case of the {options.suite} suite matches {options.cases.pattern}"
        )
    run = Run(options.figures)
    run.include(options.suite, cases)

    work: dict[str, list[Case]] = {}
    for library in options.only:
        for case in cases:
            if library in PEERS and not case.formula(library):
                run.record(library, case.name, LACKS)
            elif not (
                options.resume and run.figures.rows[case.name].cells.get(library)
            ):
                work.setdefault(library, []).append(case)
    command = [str(options.speed.resolve())] if options.speed else CARGO_BENCH
    went_well = OURS not in work or run.time_ours(command, work.pop(OURS))
    if work:
        run.time_peers(work)

    options.figures.with_suffix(".md").write_text(report.whole(run.figures), "utf-8")
    draw(run.figures, options.figures.with_suffix(".svg"))
    print(report.summary(run.figures.suite("yardstick")))
    if not went_well:
        sys.exit("cuarray's benchmark failed")


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("interrupted; the figures so far are saved, and --resume goes on")
