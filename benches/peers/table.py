"""Markdown tables of figures."""

from collections.abc import Iterable, Sequence


def number(value: float) -> str:
    """With three significant digits, or all that are before the point."""
    return f"{value:,.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}"


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The first column is text, and the others are figures."""
    head, *body = (f"| {' | '.join(cells)} |" for cells in (header, *rows))
    return "\n".join([head, "|---|" + "--:|" * (len(header) - 1), *body])
