"""Excel workbooks, as the same rows that a text file gives."""

import io
import warnings
import zipfile

from .files import check_bytes, check_shape, parsing
from .names import find, listing
from .rows import Row
from .table import cell_text

MAGIC = b"PK\x03\x04"


def read_worksheets(content: bytes) -> dict[str, list[Row]]:
    """Return the rows of each visible worksheet that has any."""
    import openpyxl

    with parsing("an .xlsx"), zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
    check_bytes(size)
    worksheets: dict[str, list[Row]] = {}
    # pandas would turn a cell such as #DIV/0! into a missing value.
    with parsing("an .xlsx"), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about styles
        book = openpyxl.load_workbook(
            io.BytesIO(content), read_only=True, data_only=True
        )
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs write a wrong size
            if sheet.sheet_state == "visible":
                lines = ("\t".join(map(_one_line, cells)) for cells in sheet.values)
                rows = [Row(i, text) for i, text in enumerate(lines, 1) if text.strip()]
                worksheets[sheet.title] = rows
    return {title: _aligned(rows) for title, rows in worksheets.items() if rows}


def _one_line(value: object) -> str:
    return cell_text(value).replace("\t", " ").replace("\n", " ")


def _aligned(rows: list[Row]) -> list[Row]:
    """Restore the empty cells that a workbook omits, and drop a left margin."""
    width = max((row.text.count("\t") for row in rows), default=0)
    check_shape(len(rows), width)
    margin = min((len(t) - len(t.lstrip("\t")) for _, t in rows), default=0)
    return [Row(i, t[margin:] + "\t" * (width - t.count("\t"))) for i, t in rows]


def choose_worksheet(worksheets: dict[str, list[Row]], name: str | None) -> str:
    """Take the one named, or else the one that is by far the largest."""
    if not worksheets:
        raise ValueError("the workbook is empty.")
    if name is None:
        sizes = {
            title: len(rows) * len(rows[len(rows) // 2].cells())
            for title, rows in worksheets.items()
        }
        large = [title for title in sizes if 2 * sizes[title] > max(sizes.values())]
        if len(large) == 1:
            return large[0]
    elif title := find(name, worksheets):
        return title
    raise ValueError(f"pass worksheet= with one of {listing(worksheets, 20)}.")
