"""Fit, tune and apply a Pipeline whose first step is a GeneScaler."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from skdeep._estimators.validation import stack_rows

from .. import make_classifier
from . import atypical
from .cohort import Cohort

INNER_FOLDS = 3
MAX_REFUSED = 20
# Passes items through, and may show progress under a title.
type Track = Callable[[Sequence[Any], str], Iterable[Any]]


class Candidate(NamedTuple):
    model: Pipeline
    grid: dict[str, list[Any]]


def network(seed: int) -> Candidate:
    model = make_classifier(random_state=seed)
    grid = {"rbm__rule": ["reba", "cd"], "clf__alpha": [model["clf"].alpha, 0.03]}
    return Candidate(model, {"scale__weight_genes": [True, False], **grid})


def baseline() -> Candidate:
    """Logistic regression at its strongest: on the network's own input."""
    regression = LogisticRegression(class_weight="balanced", max_iter=1000)
    model = Pipeline([("scale", make_classifier()["scale"]), ("clf", regression)])
    grid: dict[str, list[Any]] = {"clf__alpha": [1.0, 100.0, 1e4]}
    if not hasattr(regression, "alpha"):  # scikit-learn 1.9
        grid = {"clf__C": [1 / alpha for alpha in grid["clf__alpha"]]}
    return Candidate(model, {"scale__weight_genes": [True, False], **grid})


@dataclass
class Predictions:
    """Samples that the scaler refused have NaN, and the reason in `refusals`."""

    classes: np.ndarray
    probabilities: np.ndarray
    distances: np.ndarray
    refusals: dict[str, str]

    @classmethod
    def empty(cls, classes: np.ndarray, n_samples: int) -> Predictions:
        blanks = (np.full((n_samples, width), np.nan) for width in (len(classes), 2))
        return cls(classes, next(blanks), next(blanks), {})

    @property
    def labels(self) -> np.ndarray:
        best = self.classes[self.probabilities.argmax(axis=1)]
        return np.where(np.isnan(self.probabilities[:, 0]), "", best).astype(object)

    def put(self, rows: np.ndarray, part: Predictions) -> None:
        """Take over the predictions of a model that may know fewer classes."""
        spread = part.classes[:, None] == self.classes
        self.probabilities[rows] = part.probabilities @ spread
        self.distances[rows] = part.distances
        self.refusals |= part.refusals

    def take(self, rows: np.ndarray) -> Predictions:
        parts = self.probabilities[rows], self.distances[rows]
        return Predictions(self.classes, *parts, self.refusals)


class Trained(NamedTuple):
    model: Pipeline
    landmarks: atypical.Landmarks | None

    def predict(self, X: Any, samples: np.ndarray) -> Predictions:
        result = Predictions.empty(self.model.classes_, len(samples))
        Z, result.refusals = _scale(self.model[0], X, samples)
        rows = np.array([name not in result.refusals for name in samples])
        result.probabilities[rows] = self.model[1:].predict_proba(Z)
        if self.landmarks:
            layer = self.model["rbm"]
            result.distances[rows] = atypical.distances(Z, self.landmarks, layer)
        return result


def train(model: Pipeline, cohort: Cohort, rows: np.ndarray) -> Trained:
    """Fit a clone. The unlabelled samples among `rows` join the pretraining."""
    model, labelled = clone(model), cohort.labelled(rows)
    y = cohort.y[labelled]
    Z = model["scale"].fit_transform(cohort.X[labelled], y)
    if "rbm" not in model.named_steps:
        model["clf"].fit(Z, y)
        return Trained(model, None)
    seen = Z
    if len(others := np.setdiff1d(rows, labelled)):
        more, _ = _scale(model["scale"], cohort.X[others], cohort.samples[others])
        seen = stack_rows(Z, more)
    layers = model[1:-1].fit(seen)
    model["clf"].fit(layers.transform(Z), y)
    return Trained(model, atypical.find_landmarks(Z, y))


def tune(
    candidate: Candidate, cohort: Cohort, rows: np.ndarray, seed: int, track: Track
) -> dict[str, Any]:
    """The settings with the best balanced accuracy; log loss decides between equals."""
    folds = list(filter(cohort.can_train, cohort.folds(rows, INNER_FOLDS, seed)))
    if not folds:
        raise ValueError("There are too few samples or groups to tune on.")
    tested = np.concatenate([fold.test for fold in folds])
    truth = cohort.y[tested, None] == cohort.classes
    weights = truth @ (1 / np.maximum(truth.sum(axis=0), 1))

    def merit(settings: dict[str, Any]) -> tuple[float, float]:
        model = clone(candidate.model).set_params(**settings)
        held_out = Predictions.empty(cohort.classes, len(cohort.y))
        for inside, test in folds:
            trained = train(model, cohort, inside)
            held_out.put(test, trained.predict(cohort.X[test], cohort.samples[test]))
        is_right = (held_out.labels == cohort.y)[tested]
        likelihood = np.fmax(held_out.probabilities[tested][truth], 1e-6)
        return round(weights @ is_right, 9), weights @ np.log(likelihood)

    return max(track(list(ParameterGrid(candidate.grid)), "Tuning"), key=merit)


def _scale(scaler: Any, X: Any, samples: np.ndarray) -> tuple[Any, dict[str, str]]:
    """Scale the samples but for a few that the scaler refuses, found by bisection."""
    try:
        return scaler.transform(X), {}
    except ValueError as error:
        if "(rows " not in str(error):
            raise
        message = re.sub(
            r"(?<=\()rows ([\d, ]*\d)",
            lambda rows: ", ".join(repr(samples[int(i)]) for i in rows[1].split(",")),
            str(error),
        )
    refusals: dict[str, str] = {}
    waiting = np.array_split(np.arange(len(samples)), min(2, len(samples)))
    while waiting:
        rows = waiting.pop()
        try:
            scaler.transform(_safe_indexing(X, rows))
        except ValueError as error:
            if len(rows) > 1:
                waiting += np.array_split(rows, 2)
            else:
                refusals[samples[rows[0]]] = str(error).split(") ")[1].split(". ")[0]
        if len(refusals) > min(MAX_REFUSED, len(samples) / 2):
            raise ValueError(message)
    accepted = np.flatnonzero([name not in refusals for name in samples])
    return scaler.transform(_safe_indexing(X, accepted)), refusals
