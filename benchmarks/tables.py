"""Print a table as the manual shows it."""

from collections.abc import Iterable, Sequence

from onboard_common.tables import markdown_table


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    titles = [each[:1].upper() + each[1:] for each in header]
    print(markdown_table(titles, rows), end="\n\n", flush=True)
