"""Turns the figures that gpu.py saved into Markdown and a chart. It needs no GPU.

In a page, it replaces the text between `<!-- figures: PART -->` and `<!-- end -->`,
where PART is setup, summary, yardstick or exchange.
"""

import argparse
import re
import sys
from pathlib import Path
from statistics import geometric_mean

from figures import LACKS, LIBRARIES, OURS, PEERS, Figures, Row
from table import markdown, number


def setup(figures: Figures) -> str:
    facts = figures.facts
    cards = len(facts["card ids"].split())
    text = f"Measured on {'one' if cards == 1 else cards} {facts['card']}"
    text += f"{'' if cards == 1 else ' cards'} with driver {facts['driver']}"
    if copy := facts.get("copy GB/s"):
        text += f", whose own copy moves {number(float(copy))} GB/s"
    names = {
        OURS: OURS,
        "NVRTC": "NVRTC",
        "cupy": "CuPy",
        "torch": "PyTorch",
        "jax": "JAX",
    }
    versions = [f"{name} {facts[key]}" for key, name in names.items() if key in facts]
    return f"{text}.\nVersions: {', '.join(versions)}."


def summary(rows: list[Row]) -> str:
    rivals = {"The fastest peer of each case": list(PEERS)}
    rivals |= {name: [peer] for peer, name in PEERS.items()}
    lines = []
    for name, peers in rivals.items():
        if ratios := list(filter(None, (row.speedup(*peers) for row in rows))):
            spread = (geometric_mean(ratios), min(ratios), max(ratios))
            lines.append([name, str(len(ratios)), *(f"{number(x)}×" for x in spread)])
    header = ["Speedup over", "Cases", "Geometric mean", "Least", "Most"]
    return markdown(header, lines) if lines else ""


def cell(row: Row, library: str) -> str:
    if (time := row.time(library)) is None:
        return row.cells.get(library, "")
    speedup = None if library == OURS else row.speedup(library)
    return number(time) + (f" ({number(speedup)}×)" if speedup else "")


def times(figures: Figures, suite: str) -> str:
    """Microseconds, each peer's with cuarray's speedup over it."""
    rows = figures.suite(suite)
    ran = [
        each
        for each in LIBRARIES
        if any(row.cells.get(each, LACKS) != LACKS for row in rows)
    ]
    header = ["Case", *(f"{PEERS.get(each, each)}, µs" for each in ran), "Speedup"]
    lines = []
    for row in rows:
        speedup, share = row.speedup(), figures.share(row)
        line = [f"`{row.name}`", *(cell(row, each) for each in ran)]
        line.append(f"**{number(speedup)}×**" if speedup else "")
        # The other suite is bound by the bus, the disk or arithmetic.
        if suite == "yardstick":
            line.append("" if share is None else f"{share:.0%}")
        lines.append(line)
    header += ["Of the copy"] if suite == "yardstick" else []
    return markdown(header, lines) if rows else ""


def parts(figures: Figures) -> dict[str, str]:
    return {
        "setup": setup(figures),
        "summary": summary(figures.suite("yardstick")),
        "yardstick": times(figures, "yardstick"),
        "exchange": times(figures, "exchange"),
    }


def whole(figures: Figures) -> str:
    return "\n\n".join(filter(None, parts(figures).values())) + "\n"


def update(page: Path, figures: Figures) -> None:
    known = parts(figures)

    def fill(marked: re.Match[str]) -> str:
        if not (text := known.get(marked[1])):
            sys.exit(f"{page} asks for {marked[1]!r}, which these figures lack")
        return f"<!-- figures: {marked[1]} -->\n{text}\n<!-- end -->"

    pattern = r"(?s)<!-- figures: (\w+) -->.*?<!-- end -->"
    text, count = re.subn(pattern, fill, page.read_text("utf-8"))
    if not count:
        sys.exit(f"{page} marks no place for figures")
    page.write_text(text, "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path, metavar="FIGURES.tsv")
    parser.add_argument("--chart", type=Path, help="an SVG or PNG file to draw")
    parser.add_argument(
        "--pages",
        type=Path,
        nargs="+",
        default=[],
        help="Markdown files to update; without any, it prints the report",
    )
    options = parser.parse_args()
    try:
        figures = Figures.load(options.figures)
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    for page in options.pages:
        update(page, figures)
    if not options.pages:
        print(whole(figures), end="")
    if options.chart:
        from chart import draw

        if not draw(figures, options.chart):
            sys.exit("no case of the yardstick has times for both cuarray and a peer")


if __name__ == "__main__":
    main()
