"""A header and the rows under it, with each column read as text or as numbers."""

from collections.abc import Sequence
from statistics import mode
from typing import Protocol

import numpy as np

from .files import check_shape
from .names import is_id_heading
from .numbers import (
    MISSING,
    find_decimal,
    is_number,
    is_text,
    parse_cell,
    parse_plain,
)
from .rows import Row, spread


class Grid(Protocol):
    header: list[str]

    def holds_text(self, column: int) -> bool: ...

    def text(self, columns: Sequence[int]) -> list[list[str]]: ...

    def numbers(self, columns: Sequence[int]) -> np.ndarray: ...

    def pop_text_rows(self, columns: Sequence[int]) -> dict[str, list[str]]: ...


class TextGrid:
    """The grid of a text file or a worksheet."""

    def __init__(
        self,
        header: list[str],
        rows: list[Row],
        decimal: str | None = None,
        separator: str = "\t",
    ):
        if not rows:
            raise ValueError("the table has a header but no rows.")
        check_shape(len(rows), len(header))
        self.header, self.decimal, self.separator = header, decimal, separator
        self.rows = [self._fit(row) for row in rows]
        n_probed = min(200, max(7, 15_000 // len(header)))
        probe = [row.text.split("\t") for row in spread(self.rows, n_probed)]
        self.probe = [[c.strip() for c in cells] for cells in zip(*probe, strict=True)]

    def _fit(self, row: Row) -> Row:
        width, n_cells = len(self.header), row.text.count("\t") + 1
        if n_cells == width:
            return row
        if n_cells > width >= len(row.cells()):
            return Row(row.line, "\t".join(row.text.split("\t")[:width]))
        raise ValueError(
            f"line {row.line} ({row.cells()[0][:50]!r}) has {n_cells:,} cells where "
            f"the header has {width:,}."
            + (" Is the file cut off?" if n_cells < width else "")
        )

    def holds_text(self, column: int) -> bool:
        return is_text(self.probe[column])

    def text(self, columns: Sequence[int]) -> list[list[str]]:
        found: list[list[str]] = [[] for _ in columns]
        n_needed = max(columns, default=0) + 1
        for row in self.rows:
            cells = row.text.split("\t", n_needed)
            for column, texts in zip(columns, found, strict=True):
                texts.append(cells[column].strip())
        return found

    def pop_text_rows(self, columns: Sequence[int]) -> dict[str, list[str]]:
        """Take out rows of words, such as classes, that lie right under the header."""
        found: dict[str, list[str]] = {}
        while len(self.rows) > 1 and len(columns) > 1 and len(found) < 100:
            cells = [cell.strip() for cell in self.rows[0].text.split("\t")]
            words = [cells[column] for column in columns]
            # Numbers with a unit and a spreadsheet's errors are faults, not words.
            if not is_text(words) or not all(w[:1].isalpha() for w in words if w):
                break
            found[cells[0] or f"line {self.rows[0].line}"] = words
            del self.rows[0]
        return found

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        decimal = self.decimal or find_decimal(
            (cell for column in columns for cell in self.probe[column]), self.separator
        )
        values = np.empty((len(self.rows), len(columns)))
        step = max(1, 200_000 // len(columns))
        for start in range(0, len(self.rows), step):
            rows, block = self.rows[start : start + step], values[start : start + step]
            try:
                cells = "\t".join([*(self._cut(row, columns) for row in rows), ""])
                block[:] = parse_plain(cells, decimal).reshape(block.shape)
            except ValueError:
                block[:] = [self._parse_row(row, columns, decimal) for row in rows]
        return values

    def _cut(self, row: Row, columns: Sequence[int]) -> str:
        first, last = columns[0], columns[-1]
        if last - first + 1 == len(columns):
            rest = row.text.split("\t", first)[-1]
            return rest.rsplit("\t", len(self.header) - 1 - last)[0]
        return "\t".join(map(row.text.split("\t").__getitem__, columns))

    def _parse_row(self, row: Row, columns: Sequence[int], decimal: str) -> list[float]:
        cells = row.text.split("\t")
        values = []
        for column in columns:
            try:
                values.append(parse_cell(cells[column], decimal))
            except ValueError:
                raise ValueError(
                    f"line {row.line} ({cells[0][:50]!r}), column {column + 1} "
                    f"({self.header[column]!r}) holds {cells[column][:50]!r}, which "
                    "is not a number."
                ) from None
        return values


def find_grid(rows: list[Row], decimal: str | None, separator: str) -> TextGrid:
    """Find the header, below any titles and comments."""
    body = [row for row in rows if not row.is_comment]
    width = mode([len(row.cells()) for row in spread(body, 30)[::-1]] or [0])
    if width < 2:
        raise ValueError("found no table: expected a header, then names and numbers.")
    for start, row in enumerate(body):
        header = row.cells()
        below = body[start + 1].cells() if start + 1 < len(body) else []
        if len(header) >= width:
            break
        if len(header) == width - 1 < len(below) and _has_values(below):
            # R leaves out the heading of the row names.
            if is_number(below[1]) and _heads_names(header[0]):
                raise ValueError(f"the header in line {row.line} lacks a column name.")
            header = ["", *header]
            break

    if _is_data(header, below):
        above = [r.cells() for r in rows if r.is_comment and r.line < row.line]
        if not above or len(above[-1]) != len(header):
            raise ValueError(
                f"line {row.line} holds numbers where the header should be. If they "
                "are names, call the first column 'gene' or 'sample'."
            )
        header, row = above[-1], Row(row.line - 1, "")
    # Below the header, a full row that starts with # is data.
    data = [
        r
        for r in rows
        if r.line > row.line and not (r.is_comment and len(r.cells()) < width)
    ]
    return TextGrid(header, data, decimal, separator)


def _has_values(cells: list[str]) -> bool:
    return any(is_number(cell) or cell in MISSING for cell in cells[1:])


def _heads_names(heading: str) -> bool:
    return not heading or (is_id_heading(heading) and "entrez" not in heading.lower())


def _is_data(header: list[str], below: list[str]) -> bool:
    """Tell a first row of values from a header of numbered samples."""
    if not header[0] or is_id_heading(header[0]) or is_text(header[1:]):
        return False
    numbered = all(map(str.isdigit, header[1:])) and len(set(header)) == len(header)
    return not numbered or all(map(str.isdigit, below[1:]))
