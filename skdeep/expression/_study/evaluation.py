"""Cross-validate the network beside a baseline, or fit it for later use."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .._ranking import rank_genes
from .._read.names import listing
from . import atypical, training
from .batches import leave_batches_out, tabulate_batches
from .cohort import Cohort, Fold
from .scores import bootstrap, count_pairs, difference_p_value
from .training import Candidate, Predictions, Track, Trained


@dataclass(frozen=True)
class Protocol:
    n_folds: int
    tune: bool
    seed: int
    track: Track

    def choose(
        self, candidate: Candidate, cohort: Cohort, rows: np.ndarray
    ) -> tuple[Pipeline, dict[str, Any]]:
        """The model to train on `rows`, and the settings that tuning on them chose."""
        settings = {}
        if self.tune:
            settings = training.tune(candidate, cohort, rows, self.seed, self.track)
        return clone(candidate.model).set_params(**settings), settings


@dataclass
class Evaluation:
    cohort: Cohort
    folds: list[Fold]
    predictions: dict[str, Predictions]  # of each model, for the labelled samples
    is_atypical: np.ndarray
    attributions: np.ndarray  # folds x genes x classes; NaN if a fold lacks the class
    first_model: Pipeline
    metrics: dict[str, Any]


def evaluate(cohort: Cohort, protocol: Protocol) -> Evaluation:
    classes, rows = cohort.classes, cohort.labelled()
    folds = cohort.outer_folds(protocol.n_folds, protocol.seed)
    batches = None if cohort.batches is None else tabulate_batches(cohort)
    candidates = {
        "network": training.network(protocol.seed),
        "baseline": training.baseline(),
    }

    def run(name: str, fold: Fold) -> tuple[Trained, Predictions, dict[str, Any]]:
        model, settings = protocol.choose(candidates[name], cohort, fold.train)
        trained = training.train(model, cohort, fold.train)
        found = trained.predict(cohort.X[fold.test], cohort.samples[fold.test])
        return trained, found, settings

    held_out = {name: Predictions.empty(classes, len(cohort.y)) for name in candidates}
    chosen, attributions, first_model = defaultdict(list), [], None
    for fold in protocol.track(folds, "Cross-validating"):
        for name in candidates:
            (model, _), found, settings = run(name, fold)
            held_out[name].put(fold.test, found)
            chosen[name].append(settings)
            if name == "network":
                first_model = first_model or model
                scores = rank_genes(model, cohort.X[cohort.labelled(fold.train)])
                attributions.append(scores.sort_index().reindex(columns=classes))
    if batches:
        batches["leave_one_out"] = leave_batches_out(
            cohort, lambda f: {n: run(n, f)[1] for n in candidates}, protocol.track
        )

    predictions = {name: found.take(rows) for name, found in held_out.items()}
    ours, y = predictions["network"], cohort.y[rows]
    units = rows if cohort.groups is None else cohort.groups[rows]
    comparison = y, ours, predictions["baseline"], units, protocol.seed
    flags = atypical.is_atypical(ours.distances, atypical.find_limits(ours.distances))
    cohort.cautions += describe_refusals(ours, "They count as errors.")
    metrics = {
        "n_samples": len(rows),
        "n_unlabelled": len(cohort.y) - len(rows),
        "n_genes": len(cohort.genes),
        "n_groups": None if cohort.groups is None else len(set(units)),
        "n_folds": len(folds),
        "classes": classes.tolist(),
        "class_sizes": (y[:, None] == classes).sum(axis=0).tolist(),
        "scores": bootstrap(*comparison),
        "difference_p_value": difference_p_value(*comparison),
        "confusion_matrix": count_pairs(y, classes, ours.labels, classes).tolist(),
        "batches": batches,
        "tuned_settings": dict(chosen) if protocol.tune else None,
        "seed": protocol.seed,
    }
    return Evaluation(
        cohort, folds, predictions, flags, np.array(attributions), first_model, metrics
    )


def fit(cohort: Cohort, protocol: Protocol) -> dict[str, Any]:
    """The parts of a model file: the model, and what tells atypical samples."""
    folds = cohort.outer_folds(protocol.n_folds, protocol.seed)
    model, _ = protocol.choose(training.network(protocol.seed), cohort, cohort.rows)
    held_out = [
        training.train(model, cohort, train).predict(
            cohort.X[test], cohort.samples[test]
        )
        for train, test in protocol.track(folds, "Measuring held-out samples")
    ]
    limits = atypical.find_limits(np.vstack([found.distances for found in held_out]))
    for found in held_out:
        cohort.cautions += describe_refusals(found, "Consider leaving them out.")
    model, landmarks = training.train(model, cohort, cohort.rows)
    assert landmarks is not None
    # Fitting on the bare matrix spares sparse data a slow frame.
    model["scale"].feature_names_in_ = cohort.genes
    return {"model": model, "landmarks": tuple(landmarks), "limits": limits}


def predict(
    parts: dict[str, Any], X: Any, samples: np.ndarray
) -> tuple[Predictions, np.ndarray | None]:
    """Apply the parts of a model file. Only those from `fit` can flag samples."""
    model = parts["model"]
    if "limits" not in parts:
        found = Predictions.empty(model.classes_, len(samples))
        found.probabilities[:] = model.predict_proba(X)
        return found, None
    found = Trained(model, atypical.Landmarks(*parts["landmarks"])).predict(X, samples)
    return found, atypical.is_atypical(found.distances, parts["limits"])


def describe_refusals(found: Predictions, consequence: str) -> list[str]:
    by_reason = defaultdict(list)
    for sample, reason in found.refusals.items():
        by_reason[reason].append(sample)
    return [
        f"These samples could not be classified, because they {reason}: "
        f"{listing(sorted(samples), 20)}. {consequence}"
        for reason, samples in by_reason.items()
    ]
