"""CSV files as people type them and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from onboard_common.errors import InputError

MAX_BYTES = 100 * 2**20
MAX_TITLE_ROWS = 20
_FORMULA = r"'*\s*[=+\-@]"


def as_text_cell(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{text}" if re.match(_FORMULA, text) else text


def from_text_cell(cell: str) -> str:
    """The text that `as_text_cell` was given. Raises ValueError for a formula's error."""
    if re.fullmatch(r"#[A-Z/0]+[!?]|#N/A|Err:\d+", cell):
        raise ValueError(f"{cell} is a spreadsheet's error, not a name")
    return cell[1:] if re.match(f"'{_FORMULA}", cell) else cell


def _heading(cell: str) -> str:
    """`Start (s)` and `start_time` both head the `start` column."""
    words = " ".join(re.sub(r"\(.*\)|_", " ", cell).lower().split())
    return words.removesuffix(" time")


def read_rows(
    data: bytes, source: str, columns: Sequence[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each filled row below the header that has `columns`, with its line number.

    Cells past the header's end are joined under the empty heading.
    """
    if len(data) > MAX_BYTES:
        raise InputError(f"{source}: larger than {MAX_BYTES >> 20} MB")
    try:
        text = data.decode("utf-8-sig")
        for delimiter in ",;\t":
            reader = csv.reader(
                io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
            )
            headers = ([_heading(cell) for cell in row] for row in islice(reader, MAX_TITLE_ROWS))
            if header := next((row for row in headers if set(columns) <= set(row)), None):
                break
        else:
            raise InputError(f"{source}: no header row with the columns {', '.join(columns)}")
        if twice := [name for name in columns if header.count(name) > 1]:
            raise InputError(f"{source}: two columns are headed {twice[0]}")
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
