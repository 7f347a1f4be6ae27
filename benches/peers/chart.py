"""Draws each case's speedup over its fastest peer."""

# mypy: disable-error-code="import-not-found"

from itertools import accumulate
from math import log
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import matplotlib
from figures import PEERS, Figures
from matplotlib.figure import Figure

FAMILIES = {
    "complex": "Complex reductions",
    "reduce": "Reductions",
    "nan": "NaN-aware",
    "map": "Elementwise",
    "small": "Small arrays",
    "gather": "Gathered distances",
    "cdist": "Pairwise distances",
    "label": "Labelled centres of mass",
    "order": "Scans, sorts and medians",
}

# The background is the page's, so each of these has a contrast over 3.5 on white and on black.
INK, BAR, BOUND_BAR = "#747d88", "#2f81f7", "#bf7a14"

AT_THE_LIMIT = 0.9
"""The share of the copy's bandwidth from which a case counts as bound by memory."""

# In inches.
WIDTH, NAMES_WIDTHS = 9.0, (2.2, 2.55)
HEAD, LINE, FOOT = 1.05, 0.175, 0.3

STYLE: Any = {
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 8.5,
    "text.color": INK,
    "svg.fonttype": "none",
    "svg.hashsalt": "cuarray",
}

Bar = tuple[str, float, str]
Group = tuple[str, list[Bar]]


def groups(figures: Figures) -> list[Group]:
    families: dict[str, list[Bar]] = {}
    for row in figures.suite("yardstick"):
        if speedup := row.speedup():
            family, _, name = row.name.partition("/")
            colour = BOUND_BAR if (figures.share(row) or 0) >= AT_THE_LIMIT else BAR
            families.setdefault(FAMILIES.get(family, family), []).append(
                (name, speedup, colour)
            )
    return list(families.items())


def lines(group: Group) -> float:
    """Its title, its bars and the gap after them."""
    return len(group[1]) + 1.5


def limits(part: list[Group]) -> tuple[float, float]:
    """Of a column's axis, with room for the labels at the bars' ends."""
    speedups = [speedup for _, bars in part for _, speedup, _ in bars]
    return min(*speedups, 1) / 1.1, max(*speedups, 1.3) * 1.8


def column(axes: Any, part: list[Group], height: float) -> None:
    def name(text: str, y: float, **style: str) -> None:
        axes.annotate(
            text,
            (0, y),
            (-4, 0),
            ("axes fraction", "data"),
            "offset points",
            ha="right",
            va="center",
            **style,
        )

    top = 0.0
    for title, bars in part:
        name(title, top, weight="bold")
        for line, (case, speedup, colour) in enumerate(bars, 1):
            y = top + line
            name(case, y)
            axes.plot(
                [1, speedup], [y, y], color=colour, linewidth=8, solid_capstyle="butt"
            )
            axes.text(
                max(speedup, 1) * 1.07,
                y,
                f"{speedup:#.3g}" if speedup >= 1 else f"{speedup:.2f}",
                color=colour,
                va="center",
            )
        top += lines((title, bars))
    low, high = limits(part)
    ticks = [
        x for x in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100) if low <= x <= high / 1.2
    ]
    axes.set(xscale="log", xlim=(low, high), ylim=(height - 1, -0.7))
    axes.set(yticks=[], frame_on=False)
    axes.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    axes.minorticks_off()
    axes.tick_params(length=0, labelcolor=INK, labeltop=True)
    axes.grid(color=INK, alpha=0.2, linewidth=0.6)
    axes.axvline(1, color=INK, linewidth=0.8, zorder=1.5)


def heading(figure: Figure, figures: Figures) -> None:
    rows = figures.suite("yardstick")
    speedups = list(filter(None, (row.speedup() for row in rows)))
    rivals = [
        name for peer, name in PEERS.items() if any(row.time(peer) for row in rows)
    ]
    mean, card = geometric_mean(speedups), figures.facts["card"]

    def line(inches: float, text: str, **style: Any) -> None:
        figure.text(0.01, 1 - inches / figure.get_figheight(), text, **style)

    line(
        0.27,
        f"Speedup over each case's fastest peer: geometric mean {mean:.2f}×",
        size=13,
        weight="bold",
    )
    line(
        0.5,
        f"{len(speedups)} cases on an {card}, against {', '.join(rivals)}. Log scale.",
        size=9.5,
    )
    line(
        0.69,
        f"Amber: bound by memory, at {AT_THE_LIMIT:.0%} or more of the bandwidth of a plain copy.",
        size=9.5,
        color=BOUND_BAR,
    )


def draw(figures: Figures, path: Path) -> bool:
    """Returns whether there was anything to draw."""
    if not (found := groups(figures)):
        return False
    # Two columns of about one height, and of one scale.
    ends = list(accumulate(map(lines, found)))
    height, cut = min(
        (max(end, ends[-1] - end), count) for count, end in enumerate(ends, 1)
    )
    parts = list(filter(None, (found[:cut], found[cut:])))
    spans = [log(high / low) for low, high in map(limits, parts)]
    scale = (WIDTH - sum(NAMES_WIDTHS)) / sum(spans)

    plot = LINE * height
    tall, left = HEAD + plot + FOOT, 0.0
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(WIDTH, tall))
        heading(figure, figures)
        for part, span, names in zip(parts, spans, NAMES_WIDTHS):
            left += names
            place = (left / WIDTH, FOOT / tall, span * scale / WIDTH, plot / tall)
            column(figure.add_axes(place), part, height)
            left += span * scale
        figure.savefig(path, transparent=True, dpi=130, metadata={"Date": None})
    return True
