"""Whether the classes can be told from the batches, and hold across them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.stats.contingency import association

from .._read.names import listing
from .cohort import Cohort, Fold
from .scores import count_pairs, weighted_scores
from .training import Predictions, Track

MAX_BATCHES = 200
STRONG_ASSOCIATION = 0.5  # Cramér's V


def tabulate_batches(cohort: Cohort) -> dict[str, Any]:
    """The class-by-batch table. What it shows goes to the cohort's cautions."""
    assert cohort.batches is not None
    rows, classes = cohort.labelled(), cohort.classes
    names = np.unique(cohort.batches[rows])
    if not 2 <= len(names) <= MAX_BATCHES:
        raise ValueError(
            f"Leaving one batch out needs 2 to {MAX_BATCHES} batches, and the samples "
            f"have {len(names):,}: {listing(names)}."
        )
    table = count_pairs(cohort.batches[rows], names, cohort.y[rows], classes)
    # Classes can be compared only if a chain of shared batches links them.
    n_islands, islands = connected_components(table.T @ table)
    strength = association(table)
    if n_islands > 1:
        apart = classes[islands == np.bincount(islands).argmin()]
        cohort.cautions.insert(
            0,
            f"Class and batch cannot be told apart: {listing(apart)} shares no batch "
            f"with {listing(np.setdiff1d(classes, apart))}. They are confounded, so "
            "every score and marker may reflect the batches and not the biology.",
        )
    elif strength > STRONG_ASSOCIATION:
        cohort.cautions.append(
            f"Class and batch go together (Cramér's V is {strength:.2f}). Trust the "
            "leave-one-batch-out scores more than the cross-validation."
        )
    return {
        "names": names.tolist(),
        "counts": table.tolist(),
        "confounded": bool(n_islands > 1),
        "cramers_v": strength,
    }


def leave_batches_out(
    cohort: Cohort, predict: Callable[[Fold], dict[str, Predictions]], track: Track
) -> list[dict[str, Any]]:
    """Each batch's scores, on its samples of the classes that the others teach."""
    assert cohort.batches is not None
    results = []
    known = np.flatnonzero(cohort.batches != "")
    for name in track(sorted(set(cohort.batches[cohort.labelled()])), "Batches"):
        train, held = cohort.hold_out(np.flatnonzero(cohort.batches == name), known)
        fold = Fold(train, held[np.isin(cohort.y[held], cohort.y[train])])
        result = {"batch": name, "n_samples": len(held), "n_scored": 0}
        results.append(result)
        if not cohort.can_train(fold):
            result["reason"] = "The other batches hold only one class."
            continue
        if not len(fold.test):
            result["reason"] = "No other batch holds its classes."
            continue
        try:
            predictions = predict(fold)
        except ValueError as error:  # such as a batch on another scale
            result["reason"] = str(error)
            continue
        result["n_scored"] = len(fold.test)
        for model, found in predictions.items():
            scores = weighted_scores(
                cohort.y[fold.test], found, np.ones((1, len(fold.test)))
            )
            result[model] = {
                "balanced_accuracy": scores[0, 0],
                "accuracy": scores[0, 1],
            }
    return results
