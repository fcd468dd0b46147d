"""Cases in a CSV file, as spreadsheets save it."""

import csv
import io
import re
from itertools import islice

from sai.errors import SaiError
from sai.feedback.imports.found import Found

MAX_TITLE_ROWS = 20
MAX_CELL_CHARS = 1_000_000

_COLUMNS = {
    "case_id": ("case_id", "id"),
    "text": ("input", "text", "body", "message", "snippet"),
    "expected": ("expected", "expected_outcome", "label", "bucket", "category", "intent"),
    "from": ("from", "sender", "from_email"),
    "to": ("to", "recipient"),
    "subject": ("subject",),
    "list_id": ("list_id",),
    "notes": ("notes", "note"),
}
_MEANINGS = {spelling: column for column, names in _COLUMNS.items() for spelling in names}


def read_table(name: str, text: str) -> Found:
    csv.field_size_limit(MAX_CELL_CHARS)
    delimiter, header_line, header = _find_header(name, text)
    columns = [_meaning(cell) for cell in header]
    found = Found()
    for cell, column in zip(header, columns, strict=True):
        if column and columns.count(column) > 1:
            twins = " and ".join(c for c in header if _meaning(c) == column)
            raise SaiError(f"{name}:{header_line}: the columns {twins} mean the same. Keep one.")
        if cell.strip() and not column:
            found.leave_out(f"{name}:{header_line}", f"the column '{cell}' is not read.")
    lines = islice(io.StringIO(text), header_line, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    where = f"{name}:{header_line + 1}"
    try:
        for row in reader:
            if any(cell.strip() for cell in row[len(header) :]):
                raise csv.Error("more cells than the header has")
            cells = {k: v.strip() for k, v in zip(columns, row, strict=False) if k and v.strip()}
            if cells and list(map(_meaning, row)) != columns:
                _read_row(found, where, cells)
            where = f"{name}:{header_line + reader.line_num + 1}"
    except csv.Error as error:
        raise SaiError(
            f"{where}: this row cannot be read ({error}). Put double quotes around a cell that "
            f"holds {delimiter!r} or a quote, and double the quotes inside it."
        ) from None
    return found


def _find_header(name: str, text: str) -> tuple[str, int, list[str]]:
    """The delimiter, and the first line that names a label column and an input column."""
    for number, line in enumerate(islice(io.StringIO(text), MAX_TITLE_ROWS), 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            columns = set(map(_meaning, cells))
            if "expected" in columns and columns & {"text", "subject", "from"}:
                return delimiter, number, cells
    raise SaiError(
        f"{name} is none of the formats that SAI imports: Gmail's mailFilters.xml, "
        "keyword-classify.md, cases in JSON Lines, or a CSV file whose header row names the "
        "columns `text` (or `subject`, or `from`) and `expected`."
    )


def _meaning(cell: str) -> str | None:
    return _MEANINGS.get(re.sub(r"[\s_-]+", "_", cell.strip().lower()))


def _read_row(found: Found, where: str, cells: dict[str, str]) -> None:
    fields = {key: cells.pop(key) for key in ("case_id", "expected", "notes") if key in cells}
    if cells:
        found.add_case(where, input=cells["text"] if list(cells) == ["text"] else cells, **fields)
    else:
        found.leave_out(where, "the row has no input.")
