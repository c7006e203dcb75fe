"""Parquet files, whose columns have types."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from .files import check_bytes, check_shape, parsing
from .grid import TextGrid
from .numbers import is_text
from .rows import Row, spread
from .table import cell_text

MAGIC = b"PAR1"


class ParquetGrid:
    def __init__(self, content: bytes):
        import pyarrow.parquet as pq

        with parsing("a Parquet"):
            file = pq.ParquetFile(pa.BufferReader(content))
            info = file.metadata
            groups = map(info.row_group, range(info.num_row_groups))
            size = sum(group.total_byte_size for group in groups)
        check_shape(info.num_rows, info.num_columns)
        check_bytes(size)
        with parsing("a Parquet"):
            frame = file.read().to_pandas()
        if frame.empty:
            raise ValueError("the table is empty.")
        if frame.index.name is not None or not isinstance(frame.index, pd.RangeIndex):
            headings = [name or "" for name in frame.index.names]
            index = frame.index.to_frame().set_axis(headings, axis=1)
            frame = pd.concat([index, frame], axis=1)
        self.frame = frame
        self.header = [cell_text(name) for name in frame.columns]
        self.is_numeric = [dtype.kind in "iuf" for dtype in frame.dtypes]

    def holds_text(self, column: int) -> bool:
        return not self.is_numeric[column] and is_text(
            spread(self.text([column])[0], 200)
        )

    def text(self, columns: Sequence[int]) -> list[list[str]]:
        return [list(map(cell_text, self.frame.iloc[:, j])) for j in columns]

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        if all(self.is_numeric[j] for j in columns):
            return self.frame.iloc[:, list(columns)].to_numpy(float, na_value=np.nan)
        cells = zip(*self.text(range(len(self.header))), strict=True)
        rows = [Row(i, "\t".join(row)) for i, row in enumerate(cells, 1)]
        return TextGrid(self.header, rows).numbers(columns)

    def pop_text_rows(self, columns: Sequence[int]) -> dict[str, list[str]]:
        return {}
