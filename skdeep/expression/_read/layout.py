"""Plain tables: which way they lie, and which columns hold values."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from . import names
from .grid import Grid
from .names import fold, listing
from .table import Request, Table, annotate, genes_in_rows

_UNHEADED = ("", "X", "Unnamed: 0")  # how R and pandas head their row names


def read_grid(grid: Grid, request: Request) -> Table:
    worded = [j for j in range(len(grid.header)) if grid.holds_text(j)]
    key = _find_names(grid, worded, request)
    texts = grid.text([key, *(j for j in worded if j < 10 and j != key)])
    if request.orientation == "auto":
        by_gene, reason = _orient(grid.header, key, texts, request)
    else:
        by_gene, reason = request.orientation == "genes_in_rows", "as asked"

    described = {key, *worded, *_annotations(grid.header, worded, by_gene, request)}
    about = [key, *sorted(described - {key})]
    # A first column without a heading, unless it holds the names, numbers the rows.
    start = int(grid.header[0] in _UNHEADED)
    columns = [j for j in range(start, len(grid.header)) if j not in described]
    columns = _without_empty(grid, columns)

    if by_gene:
        text_rows = grid.pop_text_rows(columns)
        table = genes_in_rows(grid, about, columns)
        table.samples = pd.DataFrame(text_rows, index=table.samples.index)
        if text_rows:
            table.notes.append(f"Rows that describe samples: {listing(text_rows)}.")
        _move_annotation_rows(table, request)
    else:
        if not columns:
            raise ValueError(f"found no column of numbers in {listing(grid.header)}.")
        genes = pd.DataFrame(index=[grid.header[j] for j in columns])
        table = Table(grid.numbers(columns), annotate(grid, about), genes)
        if len(about) > 1:
            table.notes.append(
                "Columns that describe samples, and are not genes: "
                f"{listing(table.samples.columns, 20)}."
            )
    table.notes.insert(0, f"Each row is a {'gene' if by_gene else 'sample'}, {reason}.")
    return table


def _find_names(grid: Grid, worded: list[int], request: Request) -> int:
    """Find the column that names the rows: the first, unless it plainly does not."""
    heading, (cells,) = grid.header[0], grid.text([0])
    if names.is_id_heading(heading):
        return 0
    last = len(grid.header) - 1
    places = sorted({*worded, 1, last} - {0}) if last else []
    headed = [j for j in places if names.is_id_heading(grid.header[j])]
    is_unique = len(set(cells)) == len(cells)
    if 0 in worded:
        is_other = names.describes_genes(heading) or names.describes_samples(heading)
        return headed[0] if headed and (is_other or (heading and not is_unique)) else 0
    if heading in _UNHEADED:
        counter = [str(i) for i in range(len(cells) + 1)]
        if cells in (counter[1:], counter[:-1]) and 1 in worded:
            return int(1 in headed or 2 * len(set(*grid.text([1]))) > len(cells))
        return int(bool(last) and (1 in headed or not any(cells)))
    if headed:
        return headed[0]
    expected = request.listed_samples | request.known_genes
    if is_unique and 2 * len(expected.intersection(cells)) > len(cells):
        return 0
    raise ValueError(
        f"the first column, {heading!r}, holds no names of genes or samples. If its "
        "numbers are names, call it 'gene' or 'sample'."
    )


def _clues(
    header: list[str], key: int, texts: list[list[str]], request: Request
) -> Iterator[tuple[float, float, str]]:
    """Yield support for genes in rows and for samples in rows, best clue first."""
    corner, across, down = header[key], header[:key] + header[key + 1 :], texts[0]

    def known(cells: list[str]) -> int:
        return len(request.known_genes.intersection(map(fold, cells)))

    def listed(cells: list[str]) -> float:
        # A share, since a sheet's ages and counts match many Entrez numbers.
        return len(names.match(list(set(cells)), request.listed_samples)) / len(cells)

    def gene_like(cells: list[str]) -> int:
        genes = sum(bool(names.GENE_NAME.match(cell)) for cell in cells)
        samples = sum(bool(names.SAMPLE_NAME.match(cell)) for cell in cells)
        return genes - samples

    if request.known_genes:
        yield max(map(known, texts)), known(across), "going by the known genes"
    if request.listed_samples:
        yield listed(across), max(map(listed, texts)), "going by the sample sheet"
    if request.label:
        in_row, in_column = (names.find(request.label, c) for c in (down, across))
        yield bool(in_row), bool(in_column), "going by where the labels are"
    lead = gene_like(down) - gene_like(across)
    yield lead > 0, lead < 0, "going by the form of the names"
    if request.n_labels:
        n_across = sum(not names.describes_genes(name) for name in across)
        n = request.n_labels
        yield n == n_across, n == len(down), "going by the number of labels"
    # A heading may name either axis, so it does not outweigh an unlikely shape.
    yield (
        names.is_gene_heading(corner) and len(across) <= max(1000, len(down)),
        names.is_sample_heading(corner) and len(down) <= max(1000, len(across)),
        "" if names.is_plain_id_heading(corner) else f"going by the heading {corner!r}",
    )


def _orient(
    header: list[str], key: int, texts: list[list[str]], request: Request
) -> tuple[bool, str]:
    for by_gene, by_sample, reason in _clues(header, key, texts, request):
        if reason and max(by_gene, by_sample) > 2 * min(by_gene, by_sample):
            return by_gene > by_sample, reason
    raise ValueError(
        f"cannot tell whether the rows ({listing(texts[0], 3)}) or the columns "
        f"({listing(header[1:], 3)}) are the genes"
        + (", as the sample sheet does not settle it" if request.listed_samples else "")
        + (f", and {request.label!r} is no file or annotation" if request.label else "")
        + ". Pass orientation='genes_in_rows' or orientation='samples_in_rows'."
    )


def _asked_for(request: Request) -> set[str]:
    return {fold(name) for name in [*request.annotations, request.label] if name}


def _annotations(
    header: list[str], worded: list[int], by_gene: bool, request: Request
) -> list[int]:
    """Find the columns whose numbers are not expression."""
    describes = names.describes_genes if by_gene else names.describes_samples
    expected = request.listed_samples if by_gene else request.known_genes
    exempt = {fold(name) for name in expected if not names.is_id_heading(name)}
    # Whatever it is called, a column among the leading annotations is one of them.
    leading = [
        j for j in worded if j < min(20, len(header) / 2) and describes(header[j])
    ]
    last, asked = max(leading, default=0), _asked_for(request)
    return [
        j
        for j, name in enumerate(map(fold, header))
        if name in asked or (name not in exempt and (0 < j < last or describes(name)))
    ]


def _without_empty(grid: Grid, columns: list[int]) -> list[int]:
    unnamed = [j for j in columns if not grid.header[j]]
    if unnamed:
        for j, cells in zip(unnamed, grid.text(unnamed), strict=True):
            if any(cells):
                raise ValueError(f"column {j + 1} has values but no name.")
    return [j for j in columns if grid.header[j]]


def _move_annotation_rows(table: Table, request: Request) -> None:
    """Keep rows such as a class coded 0 and 1 from passing as genes."""
    asked = _asked_for(request)
    moved = [
        i
        for i, name in enumerate(table.genes.index)
        if name.casefold() in asked
        or (i < 20 and names.describes_samples(name) and not names.is_id_heading(name))
    ]
    if not moved:
        return
    for i in moved:
        table.samples[table.genes.index[i]] = [f"{v:.15g}" for v in table.values[:, i]]
    table.notes.append(
        f"Rows that describe samples: {listing(table.genes.index[moved])}."
    )
    kept = np.delete(np.arange(len(table.genes)), moved)
    table.values, table.genes = table.values[:, kept], table.genes.iloc[kept]
