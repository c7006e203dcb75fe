"""What every format is asked for, and what it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .grid import Grid
from .names import listing


@dataclass
class Request:
    """The caller's options, and what is known of the file before it is opened."""

    orientation: str
    known_genes: set[str]
    annotations: list[str]
    worksheet: str | None
    decimal: str | None
    encoding: str
    label: str | None = None
    listed_samples: set[str] = field(default_factory=set)
    n_labels: int | None = None


@dataclass
class Table:
    """Values, samples x genes, with annotations that are indexed by name."""

    values: Any
    samples: pd.DataFrame
    genes: pd.DataFrame
    notes: list[str] = field(default_factory=list)


def annotate(grid: Grid, columns: Sequence[int]) -> pd.DataFrame:
    """Read columns as text; the first becomes the index."""
    names, *others = grid.text(columns)
    headings = [grid.header[column] or f"column {column + 1}" for column in columns]
    index = pd.Index(names, name=grid.header[columns[0]] or None)
    return pd.DataFrame(dict(zip(headings[1:], others, strict=True)), index=index)


def genes_in_rows(
    grid: Grid, about_genes: Sequence[int], sample_columns: Sequence[int]
) -> Table:
    if not sample_columns:
        raise ValueError(f"found no column of numbers among {listing(grid.header)}.")
    samples = pd.DataFrame(index=[grid.header[column] for column in sample_columns])
    table = Table(grid.numbers(sample_columns).T, samples, annotate(grid, about_genes))
    if len(table.genes.columns):
        table.notes.append(
            "Columns that describe genes, and are not samples: "
            f"{listing(table.genes.columns, 20)}."
        )
    return table


def cell_text(value: Any) -> str:
    """Write a typed cell as it is shown: a class 1.0 is "1"."""
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    return str(value).strip()
