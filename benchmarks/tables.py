"""Print a table as the manual shows it."""

from collections.abc import Iterable, Sequence

from onboard_common.tables import markdown_table


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table with capitalised column titles, and a blank line after it."""
    titles = [title[:1].upper() + title[1:] for title in header]
    print(markdown_table(titles, rows), end="\n\n", flush=True)
