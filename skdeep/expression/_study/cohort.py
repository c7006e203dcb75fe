"""The samples of a study, and the ways to split them."""

import re
import warnings
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from sklearn.utils import Bunch

from .._read.names import find, fold, listing

MAX_CLASSES = 200
_SYMBOL = re.compile(r"symbol|(gene|feature).?name|^identifier$|^name$", re.IGNORECASE)
_PERSON = re.compile(r"patient|subject|donor|individual|participant", re.IGNORECASE)


class Fold(NamedTuple):
    """Positions of samples. `train` includes the unlabelled ones that may be used."""

    train: np.ndarray
    test: np.ndarray


@dataclass
class Cohort:
    """Text arrays hold "" where a sample has no label, group or batch."""

    X: Any
    y: np.ndarray
    samples: np.ndarray
    genes: np.ndarray
    symbols: np.ndarray | None = None
    groups: np.ndarray | None = None
    batches: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)

    @property
    def classes(self) -> np.ndarray:
        return np.unique(self.y[self.y != ""])

    @property
    def rows(self) -> np.ndarray:
        return np.arange(len(self.y))

    def labelled(self, rows: np.ndarray | None = None) -> np.ndarray:
        rows = self.rows if rows is None else rows
        return rows[self.y[rows] != ""]

    def hold_out(self, test: np.ndarray, among: np.ndarray) -> Fold:
        """Train on the rest, without any sample that may share a group with `test`."""
        train = np.setdiff1d(among, test)
        if self.groups is not None:
            train = train[~np.isin(self.groups[train], [*self.groups[test], ""])]
        return Fold(train, self.labelled(test))

    def can_train(self, fold: Fold) -> bool:
        return len(set(self.y[fold.train]) - {""}) > 1

    def folds(self, among: np.ndarray, n_folds: int, seed: int) -> list[Fold]:
        """Stratified folds, and fewer than `n_folds` if the samples allow no more."""
        rows = self.labelled(among)
        y = self.y[rows]
        groups = None if self.groups is None else self.groups[rows]
        n_units = len(rows if groups is None else set(groups))
        n_folds = min(n_folds, n_units, max(Counter(y).values()))
        if n_folds < 2:
            return []
        kind = StratifiedKFold if groups is None else StratifiedGroupKFold
        splitter = kind(n_folds, shuffle=True, random_state=seed)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            tests = [rows[test] for _, test in splitter.split(rows, y, groups)]
        return [self.hold_out(test, among) for test in tests if len(test)]

    def outer_folds(self, n_folds: int, seed: int) -> list[Fold]:
        folds = self.folds(self.rows, n_folds, seed)
        if not folds or not all(map(self.can_train, folds)):
            raise ValueError(
                "Holding out whole groups leaves only one class to train on. Each "
                "class needs samples from several groups."
            )
        return folds


def assemble_cohort(study: Bunch, groups: str | None, batch: str | None) -> Cohort:
    """From what `read_expression` gives, and the names of two of its annotations."""
    symbols = [name for name in study.genes.columns if _SYMBOL.search(name)]
    cohort = Cohort(
        X=study.matrix,
        y=study.target.fillna("").to_numpy(object),
        samples=study.samples.index.to_numpy(object),
        genes=study.genes.index.to_numpy(object),
        symbols=study.genes[symbols[0]].fillna("").to_numpy(object)
        if symbols
        else None,
        notes=list(study.notes),
    )
    _settle_classes(cohort)
    if batch is not None:
        cohort.batches = _annotation(study, batch, cohort)
    if groups is not None:
        cohort.groups = _annotation(study, groups, cohort)
        spans = Counter(c for c, _ in set(zip(cohort.y, cohort.groups, strict=True)))
        if lone := [name for name in cohort.classes if spans[name] == 1]:
            cohort.cautions.append(
                f"All samples of {listing(lone)} are in one group, so cross-validation "
                "never trains on that class while it tests it, and scores it 0."
            )
        return cohort
    for name in filter(_PERSON.search, study.samples.columns):
        counts = study.samples[name].iloc[cohort.labelled()].value_counts()
        if name != study.target.name and len(counts) > 2 and counts.max() > 1:
            cohort.cautions.append(
                f"Several samples have the same {name!r}. If they come from one "
                f"person, the scores are too high: use --groups {name!r}."
            )
    return cohort


def _settle_classes(cohort: Cohort) -> None:
    counts = Counter(cohort.y[cohort.labelled()])
    singles = [name for name, count in counts.items() if count == 1]
    n_classes = len(counts) - len(singles)
    if not 2 <= n_classes <= MAX_CLASSES or 2 * len(singles) > counts.total():
        raise ValueError(
            f"The labels must form 2 to {MAX_CLASSES} classes of at least two samples "
            f"each, but {counts.total():,} samples have {len(counts):,} different "
            f"labels: {listing(counts)}."
        )
    if singles:
        cohort.y = np.where(np.isin(cohort.y, singles), "", cohort.y)
        cohort.cautions.append(
            "A class of one sample cannot be both learned and tested. These were "
            f"treated as unlabelled, and are never predicted: {listing(singles, 20)}."
        )


def _annotation(study: Bunch, name: str, cohort: Cohort) -> np.ndarray:
    column = find(name, study.samples.columns)
    if column is None:
        raise ValueError(
            f"The samples have no annotation {name!r}. They have "
            f"{listing(study.samples.columns, 50)}."
        )
    usual: dict[str, str] = {}
    cells = study.samples[column].fillna("")
    values = np.array([usual.setdefault(fold(cell), cell) for cell in cells], object)
    if len(blank := cohort.labelled(np.flatnonzero(values == ""))):
        raise ValueError(f"{column!r} is empty for {listing(cohort.samples[blank])}.")
    return values
