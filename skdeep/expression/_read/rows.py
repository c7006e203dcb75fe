"""Delimited text as rows of cells, whatever its separator and quoting."""

import csv
from collections.abc import Sequence
from statistics import mode
from typing import NamedTuple

from .files import check_shape


class Row(NamedTuple):
    """A line with its cells unquoted and joined by tabs: cheaper than a list."""

    line: int
    text: str

    def cells(self) -> list[str]:
        """Return the cells, without stray spaces or empty cells at the end."""
        return [cell.strip() for cell in self.text.rstrip().split("\t")]

    @property
    def is_comment(self) -> bool:
        return self.text.startswith("#")


def spread[T](items: Sequence[T], n: int) -> Sequence[T]:
    """Take about ``n`` items, evenly."""
    return items[:: max(1, len(items) // n)]


def _unquote(text: str, separator: str) -> str:
    """Join the cells by tabs; raise ``csv.Error`` if the quotes are not in pairs."""
    if separator == " ":
        text = " ".join(text.split())
    elif separator != "\t":
        text = text.replace("\t", " ")
    if '"' not in text:
        return text.replace(separator, "\t")
    # Numbers are seldom quoted, so most of the line needs no parser.
    end = text.find(separator, text.rindex('"'))
    quoted, rest = (text, "") if end < 0 else (text[:end], text[end:])
    (cells,) = csv.reader(
        [quoted.rstrip()], delimiter=separator, skipinitialspace=True, strict=True
    )
    unquoted = "\t".join(cell.replace("\t", " ") for cell in cells)
    return unquoted + rest.replace(separator, "\t")


def _join_cells(
    lines: list[str], start: int, separator: str, n_separators: int
) -> tuple[str, int]:
    """Return the text of the row at ``start``, and where the next one starts."""
    # A quoted cell may go on over a few lines, but never joins two full rows.
    for stop in range(start + 1, min(start + 20, len(lines)) + 1):
        ends = lines[start], lines[stop - 1]
        if stop > start + 1 and all(e.count(separator) >= n_separators for e in ends):
            break
        try:
            return _unquote(" ".join(lines[start:stop]), separator), stop
        except csv.Error:
            continue
    return lines[start].replace(separator, "\t"), start + 1


def split_rows(lines: list[str], separator: str) -> list[Row]:
    """Return the rows that are not empty."""
    usual = mode([line.count(separator) for line in spread(lines, 20) if line] or [0])
    rows = []
    start = 0
    while start < len(lines):
        text, stop = _join_cells(lines, start, separator, usual)
        if text and not text.isspace():
            rows.append(Row(start + 1, text))
        start = stop
    check_shape(len(rows), usual)
    return rows


def find_separator(lines: list[str]) -> str:
    """Choose the separator that gives most lines the same number of cells."""
    probe = spread([line for line in lines if line and line[0] != "#"], 30)

    def agreement(separator: str) -> int:
        counts = [
            row.text.count("\t") if separator in line else 0
            for line in probe
            for row in split_rows([line], separator)
        ]
        usual = mode([count for count in counts if count] or [-1])
        return counts.count(usual) if 3 * counts.count(0) <= 2 * len(counts) else 0

    best = max("\t;,|", key=agreement)
    return best if agreement(best) else " "
