"""10x Genomics folders: a Matrix Market file, its features and its barcodes."""

import io
import os
from pathlib import Path

import pandas as pd
from scipy.io import mminfo, mmread

from .files import blame, check_shape, parsing, split_lines, unpack
from .names import listing
from .rows import split_rows
from .table import Table


def read_10x(path: Path, encoding: str) -> Table:
    """Read a folder, or the matrix file of one data set among several."""
    found = sorted(path.glob("*matrix.mtx*")) if path.is_dir() else [path]
    prefixes = {file.name.rpartition("matrix.mtx")[0] for file in found}
    if len(prefixes) != 1:
        raise ValueError(
            "a 10x folder holds one matrix.mtx, and this one has "
            f"{listing(file.name for file in found) or 'none'}. Name the file to read."
        )
    stem = os.path.join(found[0].parent, prefixes.pop())
    features = _read_list(stem, ["features", "genes"], encoding)
    barcodes = _read_list(stem, ["barcodes"], encoding)

    content = unpack(found[0])
    with parsing("a Matrix Market"):
        n_genes, n_cells, n_stored, *_ = mminfo(io.BytesIO(content))
    check_shape(n_genes, n_cells, n_stored)
    if (n_genes, n_cells) != (len(features), len(barcodes)):
        raise ValueError(
            f"the matrix is {n_genes:,} x {n_cells:,}, but there are "
            f"{len(features):,} features and {len(barcodes):,} barcodes."
        )
    with parsing("a Matrix Market"):
        if b"\0" in content or 2 * n_stored > len(content):
            raise ValueError("entries are missing")
        values = mmread(io.BytesIO(content + b"\n"), spmatrix=True).T.tocsr()

    headings = ["symbol", "feature_type"][: features.shape[1]]
    genes = features.set_axis(headings, axis=1)
    table = Table(values, barcodes[[]], genes)
    if "feature_type" in genes:
        is_gene = (genes["feature_type"] == "Gene Expression").to_numpy()
        if is_gene.any() and not is_gene.all():
            table.values, table.genes = values[:, is_gene], genes[is_gene]
            kinds = listing(genes["feature_type"][~is_gene].unique())
            table.notes.append(f"Left out {sum(~is_gene):,} features of type {kinds}.")
    return table


def _read_list(stem: str, kinds: list[str], encoding: str) -> pd.DataFrame:
    paths = [Path(f"{stem}{kind}.tsv{end}") for kind in kinds for end in ("", ".gz")]
    path = next(filter(Path.exists, paths), None)
    if path is None:
        raise ValueError(f"found no {paths[0].name} beside the matrix.")
    with blame(path):
        rows = split_rows(split_lines(unpack(path), encoding), "\t")
    cells = pd.DataFrame([row.cells()[:3] for row in rows] or [[""]])
    return cells.set_index(0).rename_axis(None)
