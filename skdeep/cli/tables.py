"""The CSV files that the commands write."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.stats import rankdata

from skdeep.expression._study.evaluation import Evaluation
from skdeep.expression._study.training import Predictions

TOP = 20  # the ranks that count as a marker's, in a fold
# A signed number is no formula, and neither is a lone sign, as in "ER status: -".
_FORMULA = re.compile(r"(?![+-](\d+\.?\d*|\.\d+)?\Z)(\s*[=+\-@]|[\t\r])")


def as_text(name: Any) -> str:
    return f"'{name}" if _FORMULA.match(str(name)) else str(name)


def to_csv(columns: dict[str, np.ndarray]) -> bytes:
    stream = io.StringIO()
    writer = csv.writer(stream)
    writer.writerow(columns)
    writer.writerows(zip(*map(_cells, columns.values()), strict=True))
    return stream.getvalue().encode()


def _cells(column: np.ndarray) -> Iterable[Any]:
    values = column.tolist()
    if column.dtype.kind == "f":
        return ["" if value != value else f"{value:.6g}" for value in values]
    return map(as_text, values) if column.dtype.kind in "OU" else values


def prediction_columns(
    samples: np.ndarray, found: Predictions, is_atypical: np.ndarray | None
) -> dict[str, np.ndarray]:
    by_class = zip(found.classes, found.probabilities.T, strict=True)
    return {
        "sample": samples,
        "prediction": found.labels,
        **{f"probability_{name}": column for name, column in by_class},
        "atypical": np.full(len(samples), "") if is_atypical is None else is_atypical,
    }


def held_out_columns(evaluation: Evaluation) -> dict[str, np.ndarray]:
    cohort, predictions = evaluation.cohort, evaluation.predictions
    rows, numbers = cohort.labelled(), np.zeros(len(cohort.y), int)
    for number, fold in enumerate(evaluation.folds, 1):
        numbers[fold.test] = number
    ours, flags = predictions["network"], evaluation.is_atypical
    return {
        **prediction_columns(cohort.samples[rows], ours, flags),
        "label": cohort.y[rows],
        "fold": numbers[rows],
        "baseline_prediction": predictions["baseline"].labels,
    }


def gene_columns(evaluation: Evaluation) -> dict[str, np.ndarray]:
    """A row for each class and gene, by class and then by rank."""
    cohort, blocks = evaluation.cohort, []
    for name, scores in zip(
        cohort.classes, np.moveaxis(evaluation.attributions, 2, 0), strict=True
    ):
        scores = scores[~np.isnan(scores[:, 0])]
        order = np.argsort(-np.abs(scores.mean(axis=0)), kind="stable")
        ranks = rankdata(-np.abs(scores[:, order]), "max", axis=1).astype(int)
        symbols = {} if cohort.symbols is None else {"symbol": cohort.symbols[order]}
        blocks.append(
            {
                "gene": cohort.genes[order],
                **symbols,
                "class": np.full(len(order), name, object),
                "attribution": scores.mean(axis=0)[order],
                "rank": np.arange(1, len(order) + 1),
                "best_fold_rank": ranks.min(axis=0),
                "worst_fold_rank": ranks.max(axis=0),
                f"folds_in_top_{TOP}": (ranks <= TOP).sum(axis=0),
            }
        )
    return {key: np.concatenate([block[key] for block in blocks]) for key in blocks[0]}
