"""AnnData files."""

import io
import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from . import hdf5_trial
from .files import check_bytes, check_shape, parsing
from .names import listing, repeated
from .table import Table, cell_text

MAGIC = b"\x89HDF"


def read_h5ad(source: Any) -> Table:
    import h5py
    from anndata import OldFormatWarning
    from anndata.io import read_elem

    hdf5_trial.check(source, "attributes")
    with parsing("an .h5ad"):
        file = h5py.File(io.BytesIO(source) if isinstance(source, bytes) else source)
    with file, warnings.catch_warnings():
        warnings.simplefilter("ignore", OldFormatWarning)
        with parsing("an .h5ad"):
            X = file["X"]
            is_dense = isinstance(X, h5py.Dataset)
            n_rows, n_columns = map(int, X.shape if is_dense else X.attrs["shape"])
            n_stored = None if is_dense else X["data"].size
            parts = [part for key in ("X", "obs", "var") for part in _arrays(file[key])]
            size = sum(part.nbytes for part in parts)
        check_shape(n_rows, n_columns, n_stored)
        check_bytes(size)
        hdf5_trial.check(source, "text")
        with parsing("an .h5ad"):
            values: Any = read_elem(X)
            obs, var = read_elem(file["obs"]), read_elem(file["var"])
            if sparse.issparse(values):
                values.check_format(full_check=True)
            table = Table(values, _as_text(obs), _as_text(var))
            unused = [*file.get("layers", []), *(["raw"] if "raw" in file else [])]
    if unused:
        table.notes.append(f"Read X, and not the other layers: {listing(unused)}.")
    # Barcodes recur when libraries are pooled, and yet stand for different cells.
    cells = table.samples.index
    if again := repeated(cells):
        numbered = cells + "#" + np.arange(1, len(cells) + 1).astype(str)
        table.samples.index = cells.where(~cells.duplicated(keep=False), numbered)
        table.notes.append(f"Added the row to repeated names: {listing(again)}.")
    return table


def _arrays(node: Any) -> list[Any]:
    if hasattr(node, "nbytes"):
        return [node]
    return [array for child in node.values() for array in _arrays(child)]


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    for name, column in frame.items():
        codes, distinct = pd.factorize(column)  # a missing value has the code -1
        columns[str(name)] = np.array([*map(cell_text, distinct), ""], object)[codes]
    return pd.DataFrame(columns, index=frame.index.astype(str))
