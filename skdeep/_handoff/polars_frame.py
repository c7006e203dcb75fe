"""The carrier under ``set_output(transform="polars")``."""

from typing import Any

import polars as pl

from skdeep._handoff.carrier import Carrier


class DataFrame(Carrier, pl.DataFrame):
    """A frame that keeps its lineage when rows are selected by position."""

    def __getitem__(self, key: Any) -> Any:
        selected = super().__getitem__(key)
        has_whole_rows = (
            isinstance(selected, pl.DataFrame) and selected.columns == self.columns
        )
        if has_whole_rows:
            positions = pl.DataFrame(
                dict.fromkeys(self.columns, pl.Series(range(len(self))))
            )
            rows = positions[key].to_series().to_numpy()
            return self._attach_rows(pl.DataFrame(selected), rows)
        return selected

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduce_with(pl.DataFrame(self))
