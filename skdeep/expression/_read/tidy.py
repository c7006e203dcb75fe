"""One name for each gene and sample, and values that a model can use."""

import re

import numpy as np
import pandas as pd
from scipy import sparse

from . import names
from .names import fold, listing, repeated
from .numbers import MISSING
from .table import Table

_SUMMARY = re.compile(
    r"__[a-z_]+|N_(unmapped|multimapping|noFeature|ambiguous)|(?i:(grand )?totals?:?)"
    r"|Sum|SUM"
)
_DATE = re.compile(r"\d\d?-(Mar|Sep|Dec|Oct|Nov)|\d{4}-\d\d-\d\d 00:00:00")


def tidy(table: Table, known_genes: set[str]) -> None:
    if table.values.shape != (len(table.samples), len(table.genes)):
        raise ValueError("the names do not fit the shape of the values.")
    if table.values.dtype.kind not in "biuf":
        raise ValueError(f"the values are of type {table.values.dtype}.")
    dtype = np.float32 if table.values.dtype == np.float32 else np.float64
    table.values = table.values.astype(dtype, copy=False)
    if sparse.issparse(table.values):
        table.values = sparse.csr_array(table.values)
        table.values.sum_duplicates()

    _drop_summaries(table)
    _name_genes(table, known_genes)
    _name_samples(table)
    if 0 in table.values.shape:
        raise ValueError("it has no samples, or no genes with a name.")
    _check_values(table)
    _merge_genes(table)
    if dates := list(filter(_DATE.fullmatch, table.genes.index)):
        table.notes.append(f"Gene names that Excel made dates of: {listing(dates)}.")


def _leave_out(table: Table, samples: np.ndarray, genes: np.ndarray, why: str) -> None:
    dropped = [*table.samples.index[samples], *table.genes.index[genes]]
    if dropped:
        table.notes.append(f"Left out {why} ({len(dropped):,}): {listing(dropped)}.")
    if samples.any():
        table.values, table.samples = table.values[~samples], table.samples[~samples]
    if genes.any():
        table.values, table.genes = table.values[:, ~genes], table.genes[~genes]


def _drop_summaries(table: Table) -> None:
    """Leave out a spreadsheet's totals and the counters of HTSeq and STAR."""
    samples, genes = (
        np.array([bool(_SUMMARY.fullmatch(name)) for name in frame.index], bool)
        for frame in (table.samples, table.genes)
    )
    _leave_out(table, samples, genes, "as summaries")


def _is_key(cells: pd.Series | pd.Index) -> bool:
    return cells.is_unique and "" not in set(cells)


def _index_by(frame: pd.DataFrame, column: str) -> pd.DataFrame:
    former = {frame.index.name or "name": frame.index.to_numpy()}
    return frame.set_index(column).assign(**former)


def _name_genes(table: Table, known: set[str]) -> None:
    genes = table.genes.fillna("")
    hits = {}
    if known:
        columns = [(None, genes.index), *genes.items()]
        hits = {c: len(known.intersection(map(fold, cells))) for c, cells in columns}
    column = None
    if any(hits.values()):
        column, reason = max(hits, key=hits.__getitem__), "holds the known genes"
    elif not _is_key(genes.index):
        column = next((c for c in genes if _could_name(c, genes[c])), None)
        reason = "is unique where the first column is not"
    if column:
        table.genes = _index_by(genes, column)
        table.notes.append(f"Genes are named by {column!r}, which {reason}.")
    no_sample = np.zeros(len(table.samples), bool)
    _leave_out(table, no_sample, table.genes.index == "", "as genes without a name")


def _could_name(heading: str, cells: pd.Series) -> bool:
    """Tell identifiers from lengths and descriptions that happen to be unique."""
    if not _is_key(cells):
        return False
    return names.is_gene_heading(heading) or not (
        names.describes_genes(heading)
        or any(" " in cell or not re.search("[A-Za-df-z]", cell) for cell in cells)
    )


def _name_samples(table: Table) -> None:
    samples = table.samples
    if _is_key(samples.index):
        return
    for column in samples:
        if names.is_sample_heading(column) and _is_key(samples[column].fillna("")):
            table.samples = _index_by(samples, column)
            table.notes.append(f"Samples are named by {column!r}, which is unique.")
            return
    if "" in samples.index:
        raise ValueError(f"sample {list(samples.index).index('') + 1} has no name.")
    raise ValueError(f"sample names are repeated: {listing(repeated(samples.index))}.")


def _stored(table: Table) -> np.ndarray:
    return table.values.data if sparse.issparse(table.values) else table.values


def _check_values(table: Table) -> None:
    stored = _stored(table)
    if np.isfinite(stored).all():
        return
    if np.isinf(stored).any():
        i, j = (axis[0] for axis in (abs(table.values) == np.inf).nonzero())
        raise ValueError(
            f"gene {table.genes.index[j]!r} is infinite in sample "
            f"{table.samples.index[i]!r}. If that is the logarithm of 0, use the "
            "values from before the logarithm."
        )
    if not sparse.issparse(table.values):
        _drop_empty(table)
    if n_missing := np.isnan(_stored(table)).sum():
        table.notes.append(f"Missing values, which stay NaN: {n_missing:,}.")


def _drop_empty(table: Table) -> None:
    """Leave out what has a name and no value, such as a footnote."""
    missing = np.isnan(table.values)
    if missing.all():
        raise ValueError("every value is missing.")
    genes, samples = missing.all(axis=0), missing.all(axis=1)
    _leave_out(table, samples, genes, "as empty")


def _merge_genes(table: Table) -> None:
    """Add up the counts of a repeated gene, and average any other values."""
    index = table.genes.index
    if index.is_unique:
        return
    if len(index) > 100 and 20 * index.nunique() < len(index):
        raise ValueError(
            f"{len(index):,} genes share {index.nunique():,} names "
            f"({listing(index.unique())}). Put the gene names in the first column."
        )
    stored = _stored(table)
    are_counts = not ((stored < 0) | (stored % 1 > 0)).any()
    if sparse.issparse(table.values):
        codes, _ = pd.factorize(index)
        weights = np.ones(len(codes)) if are_counts else 1 / np.bincount(codes)[codes]
        places = np.arange(len(codes), dtype=np.int32), codes.astype(np.int32)
        table.values @= sparse.csr_array((weights.astype(stored.dtype), places))
    else:
        groups = pd.DataFrame(stored.T, index=index).groupby(level=0, sort=False)
        merged = groups.sum(min_count=1) if are_counts else groups.mean()
        table.values = merged.to_numpy().T
    table.genes = table.genes[~index.duplicated()]
    again = repeated(index)
    table.notes.append(
        f"Repeated genes, merged by their {'sum' if are_counts else 'mean'} "
        f"({len(again):,}): {listing(again)}."
    )


def blank_to_missing(samples: pd.DataFrame) -> pd.DataFrame:
    """Mark empty annotations as missing. "None" stays: it is a common treatment."""
    missing = samples.isna() | samples.isin([*MISSING, "[Not Available]"])
    return samples.astype(object).mask(missing)
