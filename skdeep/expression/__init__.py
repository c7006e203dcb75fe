"""Gene-expression tables: reading, scaling, classifying and explaining."""

from ._classifier import make_classifier
from ._ranking import rank_genes
from ._read import read_expression
from ._scaler import GeneScaler

__all__ = ["GeneScaler", "make_classifier", "rank_genes", "read_expression"]
