"""Format tables that read well both in a terminal and as Markdown."""

import re
from collections.abc import Iterable, Sequence

from onboard_common.progress import printable


def _escape(cell: object) -> str:
    """Return a cell as one line with no Markdown in it. Cells may hold the user's class names."""
    one_line = " ".join(str(cell).split())
    return re.sub(r"([\\|<\[*`])", r"\\\1", printable(one_line))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a Markdown table whose columns are padded to line up."""
    cells = [[_escape(cell) for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |"
        for row in cells
    )
