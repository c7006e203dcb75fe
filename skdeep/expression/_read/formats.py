"""Tell formats apart by their content, since downloads are often misnamed."""

from pathlib import Path

from . import excel, gct, geo, h5ad, parquet
from .files import split_lines, unpack
from .grid import find_grid
from .layout import read_grid
from .rows import Row, find_separator, split_rows
from .table import Request, Table
from .tenx import read_10x

_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel file. Save it as .xlsx or CSV.",
    b"X\n\0\0\0": "an R object. Export the table with write.csv.",
    b"RDX": "an R workspace. Export the table with write.csv.",
    b"%%MatrixMarket": "a matrix without names. Name it matrix.mtx, as 10x does.",
}


def text_lines(content: bytes, encoding: str) -> list[str]:
    for magic, advice in _UNREADABLE.items():
        if content.startswith(magic):
            raise ValueError(f"this is {advice}")
    return split_lines(content, encoding)


def read_table(path: Path, request: Request) -> Table:
    if path.is_dir() or "matrix.mtx" in path.name:
        return read_10x(path, request.encoding)
    with path.open("rb") as file:
        if file.read(4) == h5ad.MAGIC:  # its other layers need not be loaded
            return h5ad.read_h5ad(path)

    content = unpack(path)
    if content.startswith(h5ad.MAGIC):
        return h5ad.read_h5ad(content)
    if content.startswith(parquet.MAGIC):
        return read_grid(parquet.ParquetGrid(content), request)
    if content.startswith(excel.MAGIC):
        worksheets = excel.read_worksheets(content)
        title = excel.choose_worksheet(worksheets, request.worksheet)
        table = _read_rows(worksheets[title], "\t", request)
        if len(worksheets) > 1:
            table.notes.insert(0, f"Read the worksheet {title!r}.")
        return table

    lines = text_lines(content, request.encoding)
    del content  # each form of the text is as large as the file
    if geo.is_soft(lines):
        return geo.read_soft(lines, request.decimal)
    separator = "\t" if geo.is_series(lines) else find_separator(lines)
    rows, is_unfinished = split_rows(lines, separator), bool(lines[-1].strip())
    del lines
    table = _read_rows(rows, separator, request)
    if is_unfinished:
        table.notes.append("The last line has no line end, as in a cut-off file.")
    return table


def _read_rows(rows: list[Row], separator: str, request: Request) -> Table:
    if geo.is_series([row.text for row in rows[:10]]):
        return geo.read_series(rows, request.decimal)
    if gct.is_gct(rows):
        return gct.read_gct(rows, request.decimal, separator)
    return read_grid(find_grid(rows, request.decimal, separator), request)
