"""Read and write CSV files in the forms in which people type them and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from onboard_common.errors import InputError

MAX_BYTES = 100 * 2**20
MAX_TITLE_ROWS = 20  # that are searched for the header
# The start of a cell that a spreadsheet would run, also after apostrophes that were added before.
_FORMULA = r"'*\s*[=+\-@]"


def as_text_cell(text: str) -> str:
    """Return the text, with an apostrophe in front if a spreadsheet would run it as a formula."""
    return f"'{text}" if re.match(_FORMULA, text) else text


def from_text_cell(cell: str) -> str:
    """Undo `as_text_cell`. Raises ValueError for a spreadsheet's error value, such as `#NAME?`."""
    if re.fullmatch(r"#[A-Z/0]+[!?]|#N/A|Err:\d+", cell):
        raise ValueError(f"{cell} is a spreadsheet's error, not a name")
    return cell[1:] if re.match(f"'{_FORMULA}", cell) else cell


def read_rows(
    data: bytes, source: str, columns: Sequence[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the line number and the cells, by heading, of each row below a table's header.

    The header is the first row that has all the `columns`. Commas, semicolons or tabs may separate
    the cells. Empty rows and comments are skipped. Cells beyond the header's last column are joined
    under the heading "". `source` names the file in errors.
    """
    if len(data) > MAX_BYTES:
        raise InputError(f"{source}: larger than {MAX_BYTES >> 20} MB")
    try:
        header, reader = _find_header(data.decode("utf-8-sig"), source, columns)
        for row in reader:
            cells = [cell.strip() for cell in row] + [""] * (len(header) - len(row))
            # The space tells a comment from a spreadsheet's #REF!, which must not be skipped.
            if any(cells) and not cells[0].startswith("# "):
                extra = "".join(cells[len(header) :])
                yield reader.line_num, dict(zip(header, cells, strict=False)) | {"": extra}
    except UnicodeDecodeError:
        raise InputError(f"{source}: not UTF-8 text; save it as CSV UTF-8") from None
    except csv.Error as error:
        raise InputError(f"{source}: not CSV: {error}") from None


def _find_header(text: str, source: str, columns: Sequence[str]) -> tuple[list[str], Any]:
    """Try each delimiter. Return the header, and a CSV reader that stands just below it."""
    for delimiter in ",;\t":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        for row in islice(reader, MAX_TITLE_ROWS):
            header = [_plain_heading(cell) for cell in row]
            if set(columns) <= set(header):
                if twice := [name for name in columns if header.count(name) > 1]:
                    raise InputError(f"{source}: two columns are headed {twice[0]}")
                return header, reader
    raise InputError(f"{source}: no header row with the columns {', '.join(columns)}")


def _plain_heading(cell: str) -> str:
    """Return a heading without decoration, so that `Start (s)` and `start_time` give `start`."""
    words = " ".join(re.sub(r"\(.*\)|_", " ", cell).lower().split())
    return words.removesuffix(" time")
