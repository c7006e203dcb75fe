"""Sample sheets, matched to the samples by name."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from statistics import mode

import pandas as pd

from . import excel, gct, geo, parquet
from .files import check_shape, unpack
from .formats import text_lines
from .names import find, fold, is_id_heading, listing, match, repeated
from .rows import Row, find_separator, split_rows

type Cells = list[list[str]]


def read_labels(path: Path, encoding: str) -> tuple[list[Cells], list[str] | None]:
    """Return the tables in a sheet, or else the classes in a CLS file."""
    content = unpack(path)
    if content.startswith(excel.MAGIC):
        return [_cells(r) for r in excel.read_worksheets(content).values()], None
    if content.startswith(parquet.MAGIC):
        grid = parquet.ParquetGrid(content)
        columns = grid.text(range(len(grid.header)))
        return [[grid.header, *map(list, zip(*columns, strict=True))]], None
    lines = text_lines(content, encoding)
    if gct.is_cls(lines):
        return [], gct.read_cls(lines)
    if geo.is_series(lines):
        samples = geo.series_samples(split_rows(lines, "\t"))
        return [[list(samples.columns), *samples.to_numpy().tolist()]], None
    return [_cells(split_rows(lines, find_separator(lines)))], None


def _cells(rows: list[Row]) -> Cells:
    cells = [row.cells() for row in rows]
    check_shape(len(cells), max(map(len, cells), default=0))
    return cells


def _column(rows: Cells, j: int) -> list[str]:
    return [row[j] if j < len(row) else "" for row in rows]


def _split_header(rows: Cells, samples: Sequence[str]) -> tuple[list[str], Cells]:
    """Find the header above the first row that names a sample; there may be none."""
    named = match(samples, (cell for row in rows for cell in row))
    is_named = [any(cell in named for cell in row) for row in rows]
    # cBioPortal's comments hold a row of 1s, which is no sample.
    listed = [i for i, row in enumerate(rows) if is_named[i] and row[0][:1] != "#"]
    if not listed and True not in is_named:
        return [], []
    first = listed[0] if listed else is_named.index(True)
    width = max(2, mode(len(row) for row in rows[first:]))
    above = [i for i in range(first) if rows[i][0][:1] != "#"] or list(range(first))
    full = [i for i in above if len(rows[i]) >= width]
    headed = [i for i in full if not rows[i][0] or any(map(is_id_heading, rows[i]))]
    short = [i for i in above if len(rows[i]) == width - 1]
    if headed:
        start = max(headed, key=lambda i: len(rows[i]))
    elif short and (not full or (width > 2 and short[-1] < full[0])):
        # R leaves out the heading of the row names.
        return ["", *rows[short[-1]]], rows[short[-1] + 1 :]
    elif full:
        start = full[0]
    else:
        return [], rows[first:]
    if any(len(row) > len(rows[start]) for row in compress(rows, is_named)):
        if all(len(row) == len(rows[start]) + 1 for row in rows[start + 1 :]):
            return ["", *rows[start]], rows[start + 1 :]
        raise ValueError(f"some rows have more cells than {listing(rows[start])}.")
    return rows[start], rows[start + 1 :]


def _frame(rows: Cells, samples: Sequence[str]) -> pd.DataFrame:
    header, body = _split_header(rows, samples)
    columns = {}
    for j in range(max(map(len, [header, *body]))):
        heading, cells = _column([header], j)[0], _column(body, j)
        if heading in columns:
            raise ValueError(f"it has two columns called {heading!r}.")
        if heading or any(cells):
            columns[heading or f"column {j + 1}"] = cells
    return pd.DataFrame(columns)


def _find_key(
    sheet: pd.DataFrame, samples: Sequence[str], label: str | None
) -> tuple[str, pd.Series]:
    """Return the column of sample names, and each row's sample or -1."""
    places = {}
    for name in sheet.columns.drop([label] if label else []):
        found = match(samples, sheet[name])
        places[name] = pd.Series([found.get(cell, -1) for cell in sheet[name]])
    counts = {name: rows[rows >= 0].nunique() for name, rows in places.items()}
    if not any(counts.values()):
        raise ValueError(f"only the column {label!r} names the samples.")
    # Row numbers may match numbered samples as well as the names do.
    best = [name for name in counts if 2 * counts[name] > max(counts.values())]
    best = [name for name in best if "sample" in fold(name)] or best
    best.sort(key=counts.__getitem__, reverse=True)
    for rival in best[1:]:
        if counts[rival] == counts[best[0]] and any(places[rival] != places[best[0]]):
            raise ValueError(
                f"both {best[0]!r} and {rival!r} could name the samples, and they "
                "disagree. Remove one of them."
            )
    return best[0], places[best[0]]


def match_sheet(
    tables: list[Cells], samples: Sequence[str], label: str | None, notes: list[str]
) -> tuple[pd.DataFrame, str]:
    """Return the sheet's row for each sample, and the column of the labels."""
    frames = [frame for rows in tables if len(frame := _frame(rows, samples))]
    if not frames:
        rows = [", ".join(row[:3]) for table in tables for row in table]
        raise ValueError(
            f"it names none of the samples ({listing(samples, 3)}). "
            f"Its rows are {listing(rows, 3)}."
        )
    # A workbook may hold the matrix too.
    sheet = max(frames, key=lambda f: (bool(label and find(label, f)), len(f)))
    column = find(label, sheet.columns) if label else None
    key, places = _find_key(sheet, samples, column)
    others = sheet.columns.drop(key)
    if label is None and len(others) == 1:
        column = others[0]
    if column is None:
        raise ValueError(
            (f"it has no column {label!r}; " if label else "")
            + f"pass label_column= with one of {listing(others, 30)}."
            if len(others)
            else "it has no column of labels beside the sample names."
        )

    notes += _mismatches(sheet[key], places, samples)
    sheet = sheet.set_axis(places)[(places >= 0).to_numpy()]
    again = sheet[sheet.index.duplicated(keep=False)]
    differs = again[column].map(fold).groupby(level=0).nunique() > 1
    if differs.any():
        twice = listing(samples[i] for i in differs.index[differs])
        raise ValueError(f"it gives more than one label to {twice}.")
    sheet = sheet.loc[~sheet.index.duplicated(), others]
    return sheet.reindex(range(len(samples))).set_axis(list(samples)), column


def _mismatches(
    entries: pd.Series, places: pd.Series, samples: Sequence[str]
) -> list[str]:
    pairs = list(zip(entries, places, strict=True))
    listed = set(places)
    kinds = {
        "Rows of the sample sheet that match no sample": [
            entry for entry, i in pairs if entry and i < 0
        ],
        "Samples that the sample sheet does not list": [
            name for i, name in enumerate(samples) if i not in listed
        ],
        "Samples that the sample sheet spells differently": [
            entry for entry, i in pairs if i >= 0 and entry != samples[i]
        ],
        "Samples listed more than once, whose first row was used": repeated(
            samples[i] for i in places if i >= 0
        ),
    }
    return [
        f"{kind} ({len(names):,}): {listing(names)}."
        for kind, names in kinds.items()
        if names
    ]
