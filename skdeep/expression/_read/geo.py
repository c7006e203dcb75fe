"""GEO's series matrices and curated data sets (GDS SOFT)."""

import re
from collections import defaultdict

import pandas as pd

from .grid import TextGrid
from .names import listing
from .rows import Row, split_rows
from .table import Table, genes_in_rows


def is_series(lines: list[str]) -> bool:
    return not is_soft(lines) and any(
        re.match(r'"?!(series|sample)_', line, re.IGNORECASE) for line in lines[:10]
    )


def is_soft(lines: list[str]) -> bool:
    return any(re.match(r"\^[A-Za-z]+ *=", line) for line in lines[:10])


def _split(rows: list[Row], marker: str) -> tuple[list[Row], list[Row]]:
    """Return the rows above the table, and those in it."""
    marks = {
        row.cells()[0].lower(): i for i, row in enumerate(rows) if row.text[0] == "!"
    }
    for mark in (f"!{marker}_begin", f"!{marker}_end"):
        if mark not in marks:
            raise ValueError(
                f"it ends at line {rows[-1].line} with no {mark}. Is the file cut off?"
            )
    begin, end = marks[f"!{marker}_begin"], marks[f"!{marker}_end"]
    return rows[:begin], rows[begin + 1 : end]


def series_samples(rows: list[Row]) -> pd.DataFrame:
    """Read the ``!Sample_`` lines, with one column for each characteristic."""
    fields: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    traits: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if not row.text.lower().startswith("!sample_"):
            continue
        name, *cells = row.cells()
        name = name[len("!sample_") :].lower()
        for i, cell in enumerate(cells):
            # A line may hold a different characteristic for each sample.
            key, colon, value = map(str.strip, cell.partition(":"))
            if colon and name.startswith("characteristics"):
                channel = name.removeprefix("characteristics").removeprefix("_ch1")
                traits[key + channel][i].append(value)
            elif cell:
                fields[name][i].append(cell)
    if "geo_accession" not in fields:
        raise ValueError("it has no !Sample_geo_accession line. Is the file cut off?")
    columns = traits | {f"Sample_{k}" if k in traits else k: fields[k] for k in fields}
    accessions = {i: cells[0] for i, cells in fields["geo_accession"].items()}
    return pd.DataFrame(
        {k: ["; ".join(cells[i]) for i in accessions] for k, cells in columns.items()},
        index=list(accessions.values()),
    )


def read_series(rows: list[Row], decimal: str | None) -> Table:
    above, inside = _split(rows, "series_matrix_table")
    if len(inside) < 2:
        files = [
            row.cells()[-1].rpartition("/")[2]
            for row in above
            if row.text.lower().startswith("!series_supplementary_file")
        ]
        raise ValueError(
            "its table is empty, as is usual for an RNA-seq series. The values are "
            f"in a supplementary file ({listing(files) or 'see its page at GEO'}). "
            "Read that one, and give this one as the labels."
        )
    grid = TextGrid(inside[0].cells(), inside[1:], decimal)
    table = genes_in_rows(grid, [0], range(1, len(grid.header)))
    samples = series_samples(above)
    table.samples = samples[~samples.index.duplicated()].reindex(table.samples.index)
    return table


def read_soft(lines: list[str], decimal: str | None) -> Table:
    if not any(line.upper().startswith("^DATASET") for line in lines[:100]):
        raise ValueError(
            "of GEO's SOFT files only data sets (GDS) can be read. For a series "
            "(GSE), download its series matrix."
        )
    above, inside = _split(split_rows(lines, "\t"), "dataset_table")
    if len(inside) < 2:
        raise ValueError("its table is empty.")
    grid = TextGrid(inside[0].cells(), inside[1:], decimal)
    is_sample = [name.upper().startswith("GSM") for name in grid.header]
    table = genes_in_rows(
        grid,
        [0, *(j for j in range(1, len(is_sample)) if not is_sample[j])],
        [j for j in range(1, len(is_sample)) if is_sample[j]],
    )

    blocks: list[dict[str, str]] = [{}]
    for row in above:
        if row.text.startswith("^"):
            blocks.append({})
        key, _, value = map(str.strip, row.text.partition("="))
        blocks[-1][key.lower()] = value
    subsets: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for block in blocks:
        if kind := block.get("!subset_type"):
            for name in block.get("!subset_sample_id", "").split(","):
                subsets[kind][name.strip()].append(block.get("!subset_description", ""))
    for kind, members in subsets.items():
        table.samples[kind] = ["; ".join(members[n]) for n in table.samples.index]
    return table
