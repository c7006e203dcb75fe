"""Numbers from the text of cells."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from pyarrow import csv

MISSING = frozenset(
    ["", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "null", "NULL"]
)
_NUMBER = re.compile(r"[-+−]?([.,]?\d[\d.,'\s]*([eE][-+]?\d+)?|[Ii]nf)")
_FAILED = re.compile(r"#[A-Z/0]+[!?]|[<>] ?[\d.,]+")  # as #DIV/0! and <0.1
_INTEGER = re.compile(r"[1-9]\d*")
_GROUPED = {
    decimal: re.compile(rf"[-+−]?[1-9]\d?\d?([{other}'\s]\d{{3}})+([{decimal}]\d*)?")
    for decimal, other in (".,", ",.")
}


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_text(cells: Iterable[str]) -> bool:
    """Tell whether words outnumber numbers; a few words are faults to report."""
    filled = (cell for cell in cells if cell not in MISSING)
    numeric = [is_number(cell) or bool(_FAILED.fullmatch(cell)) for cell in filled]
    return 2 * sum(numeric) < len(numeric)


def find_decimal(cells: Iterable[str], separator: str) -> str:
    """Tell the decimal mark from the numbers; ``1,234`` alone does not tell."""
    numbers = [cell for cell in cells if is_number(cell)]
    votes = {".": 0, ",": 0}
    doubtful: dict[str, list[str]] = {".": [], ",": []}
    for cell in numbers:
        for mark, other in (".,", ",."):
            if mark not in cell:
                continue
            if not _GROUPED[other].fullmatch(cell):
                votes[mark] += 1
            elif cell.count(mark) > 1:
                votes[other] += 1
            else:
                doubtful[mark].append(cell)
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    usual, unusual = ",." if separator == ";" else ".,"
    # Grouped counts show as marks before three digits among small whole numbers.
    whole = [len(cell) for cell in numbers if _INTEGER.fullmatch(cell)]
    like_counts = 0 < max(whole, default=0) <= 3
    if doubtful[unusual]:
        if unusual == "." and not like_counts:
            return "."
    elif not like_counts or len(doubtful[usual]) < 3 or separator == ",":
        return usual
    raise ValueError(
        f"{(doubtful[unusual] or doubtful[usual])[0]!r} may have a decimal mark or a "
        "thousands mark. Pass decimal='.' or decimal=','."
    )


def parse_plain(cells: str, decimal: str) -> np.ndarray:
    """Parse cells that each end in a tab; raise ``ValueError`` unless all are plain."""
    # As one long column, the cost does not depend on how wide the table is.
    column = csv.read_csv(
        pa.BufferReader(cells.encode().replace(b"\t", b"\n")),
        csv.ReadOptions(column_names=["value"], use_threads=False),
        csv.ParseOptions(delimiter="\t", quote_char=False, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types={"value": pa.float64()},
            null_values=list(MISSING),
            decimal_point=decimal,
        ),
    )
    return column["value"].to_numpy()


def parse_cell(cell: str, decimal: str) -> float:
    """Parse a number as spreadsheets show it: padded, grouped, with a long minus."""
    cell = cell.strip().replace("−", "-")
    if cell in MISSING:
        return np.nan
    if _GROUPED[decimal].fullmatch(cell):
        cell = re.sub(rf"[^-\d{decimal}]", "", cell)
    if "_" in cell or (decimal == "," and "." in cell):
        raise ValueError(cell)
    return float(cell.replace(decimal, "."))
