"""What a layer's output remembers of how it was made."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skdeep._engine.checksums import row_checksums
from skdeep._engine.inputs import Matrix
from skdeep._engine.layer import Layer


@dataclass(frozen=True, eq=False)
class Lineage:
    """``layers`` turned ``inputs`` into the output. The checksums are by row."""

    inputs: Matrix
    layers: tuple[Layer, ...]
    input_checksums: np.ndarray
    output_checksums: np.ndarray
    is_picklable: bool = False  # only on its way to an estimator that fine-tunes

    @classmethod
    def start(cls, inputs: Matrix) -> Lineage:
        checksums = row_checksums(inputs)
        return cls(inputs, (), checksums, checksums)

    def extend(self, layer: Layer, output: np.ndarray, is_picklable: bool) -> Lineage:
        layers, checksums = (*self.layers, layer), row_checksums(output)
        return Lineage(
            self.inputs, layers, self.input_checksums, checksums, is_picklable
        )

    def select(self, key: Any) -> Lineage:
        """The lineage of some rows of the output."""
        rows = np.arange(len(self.input_checksums))[key]
        checksums = self.input_checksums[rows], self.output_checksums[rows]
        return Lineage(self.inputs[rows], self.layers, *checksums, self.is_picklable)

    def describes(self, output: np.ndarray) -> bool:
        """Whether `output` is still what the layers gave, whatever its dtype now."""
        output = output.astype(self.dtype, copy=False)
        return np.array_equal(row_checksums(output), self.output_checksums)

    def has_intact_inputs(self) -> bool:
        return np.array_equal(row_checksums(self.inputs), self.input_checksums)

    @property
    def dtype(self) -> np.dtype:
        """Of the output."""
        return self.layers[-1].components.dtype

    @property
    def digests(self) -> list[str]:
        return [layer.digest for layer in self.layers]
