"""Time read_expression beside pandas.read_csv: python benchmarks/reading.py"""

import argparse
import gzip
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from skdeep.expression import read_expression

# The file's name, the format of its numbers, and whether its rows are genes.
CASES = [
    ("log2.csv", "%.4f", True),
    ("counts.tsv", "%d", True),
    ("full_precision.csv", "%.15g", True),
    ("counts.tsv.gz", "%d", True),
    ("samples_in_rows.csv", "%.4f", False),
]


def write(path, separator, number, by_gene, n_genes, n_samples):
    values = np.random.default_rng(0).normal(7, 2, (n_genes, n_samples))
    if number == "%d":
        values = (2**values).astype(int)
    rows = [f"ENSG{i:011}" for i in range(n_genes)]
    columns = [f"S{i}" for i in range(n_samples)]
    if not by_gene:
        values, rows, columns = values.T, columns, rows
    line = separator.join(["%s", *[number] * len(columns)]) + "\n"
    opener = partial(gzip.open, compresslevel=1) if path.suffix == ".gz" else open
    with opener(path, "wt") as file:
        file.write(separator.join(["id", *columns]) + "\n")
        for name, row in zip(rows, values, strict=True):
            file.write(line % (name, *row.tolist()))


def seconds(read):
    """Return the CPU time, which other work disturbs less, and the wall time."""
    cpu, wall = time.process_time(), time.perf_counter()
    read()
    return time.process_time() - cpu, time.perf_counter() - wall


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--genes", type=int, default=20_000)
    parser.add_argument("--samples", type=int, default=1_000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    print(f"{'best of each, CPU (wall)':24}{'read_csv':>16}{'skdeep':>16}{'ratio':>16}")
    for name, number, by_gene in CASES:
        separator = "\t" if ".tsv" in name else ","
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            write(path, separator, number, by_gene, args.genes, args.samples)
            readers = (
                partial(pd.read_csv, path, sep=separator, index_col=0),
                partial(read_expression, path),
            )
            runs = [[seconds(read) for read in readers] for _ in range(args.repeats)]
        peer, ours = np.min(runs, axis=0)
        cells = (f"{cpu:.2f} ({wall:.2f})" for cpu, wall in (peer, ours, ours / peer))
        print(f"{name:24}" + "".join(f"{cell:>16}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
