"""Feed damaged files to read_expression: python benchmarks/fuzz_readers.py

Each must give a consistent table or a ValueError. Other cases are printed and kept.
"""

import argparse
import gzip
import multiprocessing
import os
import random
import re
import resource
import shutil
import signal
import tempfile
import traceback
import warnings
from contextlib import chdir
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import io, sparse

from skdeep.expression import read_expression

TOKENS = [
    *b'"|,|;|\t|\n|\r|#|!|^|=| ||NA|-1|0|1e999|99999999999|1,5|gene|sample'.split(b"|"),
    *(text.encode() for text in ("type", "name", "S1", "TP53", "Total", "²", "\x85")),
]
SECONDS, MEMORY = 30, 4 * 2**30


def write_seeds():
    """Return the file to damage, the matrix and the labels of each valid case."""
    genes = pd.Index(["TP53", "ACTB", "NA", "INS", "SST"], name="gene")
    samples, types = ["GSM1", "GSM2", "GSM3", "GSM4"], list("abab")
    table = pd.DataFrame(np.arange(20).reshape(5, 4) / 4, genes, samples)
    sheet = pd.DataFrame({"sample": samples, "type": types})
    body = table.to_csv(sep="\t")
    described = (
        table.reset_index().assign(symbol=list("ABCDE")).iloc[:, [0, 5, 1, 2, 3, 4]]
    )
    header, *rows = described.to_csv(sep="\t", index=False).splitlines(keepends=True)
    texts = {
        "plain.csv": described.to_csv(index=False),
        "commas.csv": table.to_csv(sep=";", decimal=","),
        "r.txt": table.to_csv(sep=" ", index_label=False, quoting=2),
        "wide.csv": table.T.assign(type=types).to_csv(),
        "sheet.csv": sheet.to_csv(index=False),
        "a.cls": "4 2 1\n# a b\n0 1 0 1\n",
        "a.gct": f"#1.3\n5\t4\t1\t1\n{header}type\tna\ta\tb\ta\tb\n{''.join(rows)}",
        "series.txt": "!Sample_geo_accession\tGSM1\tGSM2\tGSM3\tGSM4\n"
        "!Sample_characteristics_ch1\ttype: a\ttype: b\ttype: a\ttype: b\n"
        f"!series_matrix_table_begin\n{body}!series_matrix_table_end\n",
        "a.soft": "^DATASET = GDS1\n^SUBSET = 1\n!subset_description = a\n"
        "!subset_sample_id = GSM1,GSM3\n!subset_type = type\n"
        f"!dataset_table_begin\n{body}!dataset_table_end\n",
        "features.tsv": "".join(f"{g}\t{g}\tGene Expression\n" for g in genes),
        "barcodes.tsv": "\n".join(samples) + "\n",
    }
    for name, text in texts.items():
        Path(name).write_text(text)
    Path("a.gz").write_bytes(gzip.compress(body.encode()))
    io.mmwrite("matrix.mtx", sparse.coo_array(table))
    table.to_excel("a.xlsx")
    table.to_parquet("a.parquet")
    cells = anndata.AnnData(table.T)
    cells.X = sparse.csr_array(cells.X)
    cells.write_h5ad("a.h5ad")
    plain = (
        "plain.csv",
        "commas.csv",
        "r.txt",
        "a.gz",
        "a.xlsx",
        "a.parquet",
        "a.h5ad",
    )
    return [
        *((name, name, "sheet.csv") for name in plain),
        *(
            (name, name, "type")
            for name in ("wide.csv", "a.gct", "series.txt", "a.soft")
        ),
        *((name, "plain.csv", name) for name in ("sheet.csv", "a.cls")),
        *((name, ".", None) for name in ("matrix.mtx", "features.tsv", "barcodes.tsv")),
    ]


def damage(content, rng):
    for _ in range(rng.randint(1, 4)):
        if b"\0" in content:
            at = rng.randrange(len(content))
            content = content[:at] + rng.randbytes(1) + content[at + 1 :]
            continue
        parts = re.split(rng.choice([rb"([\t,; \n])", rb"(?<=\n)"]), content)
        at = rng.randrange(len(parts))
        changes = [b"", rng.choice(TOKENS), rng.choice(parts), parts[at] * 2]
        parts[at] = rng.choice([*changes, parts[at] + rng.choice(TOKENS)])
        content = b"".join(parts)
    return content[: rng.randrange(len(content) + 1)] if rng.random() < 0.1 else content


def check(matrix, labels):
    study = read_expression(matrix, labels)
    assert study.data.shape == (len(study.target), len(study.genes))
    for names in (study.data.index, study.data.columns):
        assert names.is_unique and all(isinstance(n, str) and n for n in names)


def is_refusal(error):
    """Whether skdeep raised it on purpose: `blame` passes on stray ValueErrors too."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    if last.name == "blame":
        return is_refusal(error.__context__)
    is_ours = "_read/" in last.filename and last.line.startswith("raise")
    return is_ours and type(error) is ValueError


def try_seeds(case, content, seeds, current):
    """Run in a child process, which may crash. `current` tells on which seed."""
    name, matrix, labels = case
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    warnings.simplefilter("ignore")
    for current.value in seeds:
        Path(name).write_bytes(damage(content, random.Random(current.value)))
        signal.alarm(SECONDS)
        try:
            check(matrix, labels)
        except Exception as error:
            if is_refusal(error):
                continue
            traceback.print_exception(error.__context__ or error, limit=-2)
            os._exit(1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=300, help="for each kind of file")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    kept, context = Path(tempfile.mkdtemp()), multiprocessing.get_context("fork")
    current, end = context.Value("q", lock=False), args.seed + args.cases
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for case in write_seeds():
            name, start = case[0], args.seed
            content = Path(name).read_bytes()
            check(*case[1:])
            while start < end:
                job = case, content, range(start, end), current
                child = context.Process(target=try_seeds, args=job)
                child.start()
                child.join()
                if child.exitcode:
                    copy = shutil.copy(name, kept / f"{current.value}-{name}")
                    print(f"{copy}: exit status {child.exitcode}", flush=True)
                start = current.value + 1
            Path(name).write_bytes(content)


if __name__ == "__main__":
    main()
