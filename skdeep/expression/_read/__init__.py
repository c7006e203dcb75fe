"""Read expression files. The modules beside this one load pandas; this one does not.

``formats`` picks a reader, each reader gives a ``Table``, ``tidy`` settles its names
and values, and ``assemble`` adds the labels.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from sklearn.utils import Bunch

from .names import fold


def read_expression(
    path: str | os.PathLike[str],
    labels: str | os.PathLike[str] | None = None,
    *,
    label_column: str | None = None,
    orientation: Literal["auto", "genes_in_rows", "samples_in_rows"] = "auto",
    known_genes: Iterable[str] | None = None,
    annotations: Iterable[str] = (),
    worksheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str = "utf-8",
) -> Bunch:
    """Read a gene-expression file, and the labels of its samples.

    Reads delimited text, GEO series matrices and GDS SOFT, GCT, Excel, Parquet,
    ``.h5ad`` and 10x folders, compressed or not. :doc:`/files` gives the rules and
    the limits.

    Parameters
    ----------
    path : str or path-like
        The file, or a 10x folder.
    labels : str or path-like, default=None
        A sample sheet, a CLS file, or the name of an annotation in the file. A sheet
        is matched by sample name, and a CLS file by position.
    label_column : str, default=None
        The sheet's column of labels. A sheet of two columns needs none.
    orientation : {"auto", "genes_in_rows", "samples_in_rows"}, default="auto"
        Which way a plain table lies. The other formats fix that themselves.
    known_genes : iterable of str, default=None
        Genes to expect, such as a model's ``feature_names_in_``. They settle the
        orientation, and which of several ID columns names the genes.
    annotations : iterable of str, default=()
        Columns or rows of a plain table whose numbers are not expression values,
        besides those with a usual heading such as ``Length`` or ``age``.
    worksheet : str, default=None
        The worksheet with the values. By default, the one that is by far the largest.
    decimal : {".", ","}, default=None
        The decimal mark. By default it follows from the numbers.
    encoding : str, default="utf-8"
        The encoding of text files.

    Returns
    -------
    Bunch
        data : DataFrame of shape (n_samples, n_genes)
            The values. It is sparse if the file is.
        target : Series of shape (n_samples,)
            The labels as text, and NaN where a sample has none.
        samples : DataFrame
            The annotations of the samples as text, from the sheet and the file.
        genes : DataFrame
            The annotations of the genes, such as symbols.
        matrix : ndarray or CSR array of shape (n_samples, n_genes)
            The values without names. Cross-validate sparse data in this form:
            pandas is slow to select the rows of a sparse frame.
        notes : list of str
            What was found and done, in sentences for a report.

    Raises
    ------
    ValueError
        If a file is damaged, ambiguous or too large. The message names the cause.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skdeep.expression import read_expression
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     counts, sheet = (pathlib.Path(folder, name) for name in ("x.csv", "y.csv"))
    ...     _ = counts.write_text("id,Length,A,B\\nINS,465,90,2\\nSST,607,1,75\\n")
    ...     _ = sheet.write_text("sample,type\\nB,delta\\nA,beta\\n")
    ...     study = read_expression(counts, labels=sheet)
    >>> study.data
        INS   SST
    A  90.0   1.0
    B   2.0  75.0
    >>> study.target.tolist()
    ['beta', 'delta']
    """
    if orientation not in ("auto", "genes_in_rows", "samples_in_rows"):
        raise ValueError(
            "orientation must be 'auto', 'genes_in_rows' or 'samples_in_rows', "
            f"not {orientation!r}."
        )
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.', ',' or None, not {decimal!r}.")
    known = set() if known_genes is None else {fold(str(g)) for g in known_genes}
    named = [annotations] if isinstance(annotations, str) else list(annotations)
    try:
        from .assemble import assemble
        from .table import Request

        request = Request(orientation, known, named, worksheet, decimal, encoding)
        return assemble(Path(path).expanduser(), labels, label_column, request)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"Reading this file needs {error.name}, which comes with skdeep's "
            "'files' extra."
        ) from error
