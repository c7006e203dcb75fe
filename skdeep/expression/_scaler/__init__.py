"""From expression values as published to the input of a network."""

from ._gene_scaler import GeneScaler

__all__ = ["GeneScaler"]
