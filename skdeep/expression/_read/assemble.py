"""Put a table and its labels together."""

import os
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import sparse
from sklearn.utils import Bunch

from .files import blame
from .formats import read_table
from .names import find, fold, listing
from .sheet import match_sheet, read_labels
from .table import Request, Table
from .tidy import blank_to_missing, tidy


def assemble(
    path: Path,
    labels: str | os.PathLike[str] | None,
    label_column: str | None,
    request: Request,
) -> Bunch:
    sheet = None
    if isinstance(labels, os.PathLike) or (
        labels and os.path.isfile(os.path.expanduser(labels))
    ):
        sheet = Path(labels).expanduser()
        with blame(sheet):
            tables, classes = read_labels(sheet, request.encoding)
        below_headers = (row for rows in tables for row in rows[1:] or rows)
        request.listed_samples = {cell for row in below_headers for cell in row}
        request.n_labels = len(classes) if classes else None
    elif labels and label_column:
        raise FileNotFoundError(f"There is no sample sheet at {labels!r}.")
    else:
        request.label = labels or label_column

    with blame(path):
        table = read_table(path, request)
        in_file = table.samples.index
        tidy(table, request.known_genes)
        column = _find_annotation(table, request.label) if request.label else None

    if sheet:
        with blame(sheet):
            if classes is None:
                names = list(table.samples.index)
                rows, column = match_sheet(tables, names, label_column, table.notes)
            else:
                rows, column = _by_position(classes, in_file), "class"
        # Where both have a column, the sheet's keeps its name.
        own = table.samples.rename(columns={c: f"{c} (matrix)" for c in rows})
        table.samples = rows.reindex(own.index).join(own)

    samples = blank_to_missing(table.samples).rename_axis(None)
    genes = table.genes.rename_axis(None)
    with blame(sheet or path):
        target = _target(samples, column, table.notes)
    return Bunch(
        data=_frame(table.values, samples.index, genes.index),
        target=target,
        samples=samples,
        genes=genes,
        matrix=table.values,
        notes=table.notes,
    )


def _find_annotation(table: Table, label: str) -> str:
    column = find(label, table.samples.columns)
    if column is None:
        offered = listing(table.samples.columns, 50)
        raise ValueError(
            f"{label!r} is neither a file nor an annotation of the samples. "
            + (f"The annotations are {offered}." if offered else "There are none.")
        )
    return column


def _by_position(classes: list[str], samples: pd.Index) -> pd.DataFrame:
    if len(classes) != len(samples):
        raise ValueError(f"it has {len(classes)} labels for {len(samples)} samples.")
    return pd.DataFrame({"class": classes}, index=samples)


def _target(samples: pd.DataFrame, column: str | None, notes: list[str]) -> pd.Series:
    if column is None:
        return pd.Series(index=samples.index, dtype=object)
    target = samples[column]
    if target.isna().all():
        raise ValueError(f"no sample has a label in {column!r}.")
    # "Tumour" and "tumour" are one class; the genotypes "Aa" and "aa" are two.
    usual: dict[str, str] = {}
    spellings = {}
    for name in target.value_counts().sort_values(ascending=False, kind="stable").index:
        spellings[name] = usual.setdefault(fold(name) if len(name) > 2 else name, name)
        if spellings[name] != name:
            notes.append(f"Read the class {name!r} as {spellings[name]!r}.")
    if unlabelled := list(target.index[target.isna()]):
        notes.append(
            f"Samples without a label ({len(unlabelled):,}): {listing(unlabelled)}."
        )
    return target.map(spellings).astype(object)


def _frame(values: Any, samples: pd.Index, genes: pd.Index) -> pd.DataFrame:
    if not sparse.issparse(values):
        return pd.DataFrame(values, index=samples, columns=genes, copy=False)
    frame = pd.DataFrame.sparse.from_spmatrix(values, index=samples, columns=genes)
    if frame.dtypes.iloc[0].fill_value != 0:  # pandas 3 takes the zeros for NaN
        for _, column in frame.items():
            column.array.fill_value = 0
    return frame
