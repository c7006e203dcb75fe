"""The Broad Institute's GCT tables (1.2 and 1.3) and CLS labels."""

import re

import pandas as pd

from .grid import TextGrid
from .names import fold, listing
from .rows import Row
from .table import Table, genes_in_rows


def is_gct(rows: list[Row]) -> bool:
    return any(row.cells() in (["#1.2"], ["#1.3"]) for row in rows[:1])


def read_gct(rows: list[Row], decimal: str | None, separator: str) -> Table:
    sizes = rows[1].text.split() if len(rows) > 2 else []
    if len(sizes) not in (2, 4) or not all(map(str.isdecimal, sizes)):
        raise ValueError("a GCT file needs its sizes in line 2, and then a header.")
    n_genes, n_samples, n_gene_fields, n_sample_fields = [*map(int, sizes), 1, 0][:4]
    header, first = rows[2].cells(), 1 + n_gene_fields
    fields, body = rows[3 : 3 + n_sample_fields], rows[3 + n_sample_fields :]
    if (len(body), len(header) - first) != (n_genes, n_samples):
        raise ValueError(
            f"line {rows[1].line} promises {n_genes:,} genes and {n_samples:,} "
            f"samples, but there are {len(body):,} and {len(header) - first:,}."
            + (" Is the file cut off?" if len(body) < n_genes else "")
        )
    grid = TextGrid(header, body, decimal, separator)
    table = genes_in_rows(grid, range(first), range(first, len(header)))
    if fields:
        names, *cells = TextGrid(header, fields).text([0, *range(first, len(header))])
        samples = pd.DataFrame(cells, index=table.samples.index, columns=names)
        samples = samples.loc[:, ~samples.columns.duplicated()]
        table.samples = samples.mask(samples == "-666")  # the format's missing value
    return table


def is_cls(lines: list[str]) -> bool:
    top = "\n".join([line[:100] for line in lines[:20] if line.strip()][:2])
    return bool(re.match(r"\s*(\d+\s+\d+\s+1\s+#|#numeric)", top))


def read_cls(lines: list[str]) -> list[str]:
    """Return the class of each sample, in order."""
    sizes, heading, *rest = [*(line for line in lines if line.strip()), ""]
    if "#" in sizes:
        raise ValueError("this CLS file holds a continuous profile, not classes.")
    n_samples, n_classes = map(int, sizes.split()[:2])
    classes, codes = heading.strip().removeprefix("#").split(), " ".join(rest).split()
    if (len(codes), len(classes)) != (n_samples, n_classes):
        raise ValueError(
            f"line 1 promises {n_samples} samples in {n_classes} classes, but there "
            f"are {len(codes)} labels and {len(classes)} class names."
        )
    used = list(dict.fromkeys(codes))
    by_name = {fold(name): name for name in classes} | {name: name for name in classes}
    if all(fold(code) in by_name for code in used):
        return [by_name.get(code) or by_name[fold(code)] for code in codes]
    # GenePattern reads a number as a place in line 2, and GSEA goes by the order of
    # first use. Accept only what both read alike.
    numbered = all(map(str.isdecimal, used))
    misplaced = any(
        by_name.get(fold(code), name) != name
        for code, name in zip(used, classes, strict=False)
    )
    if (
        len(used) != n_classes
        or misplaced
        or (numbered and used != sorted(used, key=int))
    ):
        raise ValueError(
            f"cannot tell which of the labels {listing(used)} stands for which of the "
            f"classes {listing(classes)}. Write the class names in line 3."
        )
    return [classes[used.index(code)] for code in codes]
