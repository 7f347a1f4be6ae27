"""The raw figures of a comparison, and the file that holds them.

Lines that start with `#` are facts about the run. The rest is a table of microseconds a
call, in which `-` is a job that the library lacks, and an empty cell has not been run.
"""

from dataclasses import dataclass, field
from pathlib import Path

OURS = "cuarray"
PEERS = {
    "cupy": "CuPy",
    "torch": "PyTorch",
    "torch.compile": "torch.compile",
    "jax": "JAX",
}
LIBRARIES = (OURS, *PEERS)
LACKS, FAILED, TIMEOUT = "-", "failed", "timeout"
COLUMNS = ("suite", "case", "bytes", *LIBRARIES)


@dataclass
class Row:
    suite: str
    name: str
    bytes: int
    cells: dict[str, str] = field(default_factory=dict)

    def time(self, library: str) -> float | None:
        cell = self.cells.get(library, "")
        return None if cell in ("", LACKS, FAILED, TIMEOUT) else float(cell)

    def speedup(self, *peers: str) -> float | None:
        """Over the fastest of these peers, or of all."""
        ours = self.time(OURS)
        theirs = min(filter(None, map(self.time, peers or PEERS)), default=None)
        return theirs / ours if ours and theirs else None


@dataclass
class Figures:
    facts: dict[str, str] = field(default_factory=dict)
    rows: dict[str, Row] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "Figures":
        figures = cls()
        for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
            cells = line.split("\t")
            if line.startswith("# ") and len(cells) == 2:
                figures.facts[cells[0].removeprefix("# ")] = cells[1]
            elif not 3 <= len(cells) <= len(COLUMNS):
                raise ValueError(f"{path}:{number}: expected the columns {COLUMNS}")
            elif tuple(cells) != COLUMNS:
                suite, name, size, *times = cells
                figures.rows[name] = Row(
                    suite, name, int(size), dict(zip(LIBRARIES, times))
                )
        return figures

    def save(self, path: Path) -> None:
        """A run that is cut off leaves either the old file or the new."""
        lines = [f"# {key}\t{value}" for key, value in self.facts.items()]
        lines.append("\t".join(COLUMNS))
        for row in self.rows.values():
            times = (row.cells.get(library, "") for library in LIBRARIES)
            lines.append("\t".join([row.suite, row.name, str(row.bytes), *times]))
        draft = path.with_name(f"{path.name}.new")
        draft.write_text("".join(f"{line}\n" for line in lines), "utf-8")
        draft.replace(path)

    def suite(self, name: str) -> list[Row]:
        return [row for row in self.rows.values() if row.suite == name]

    def share(self, row: Row) -> float | None:
        """cuarray's bytes a second, as a fraction of those of the driver's own copy."""
        time, copy = row.time(OURS), self.facts.get("copy GB/s")
        return row.bytes / time / 1e3 / float(copy) if time and copy else None
