import numpy as np
import pytest
from sklearn import metrics

from skdeep.cli.wording import verdict
from skdeep.expression._study.cohort import Cohort
from skdeep.expression._study.scores import (
    bootstrap,
    difference_p_value,
    weighted_scores,
)
from skdeep.expression._study.training import Predictions

CLASSES = np.array(["a", "b", "c"], object)


def guesses(rng, n_samples):
    found = Predictions.empty(CLASSES, n_samples)
    found.probabilities[:] = rng.multinomial(8, [1 / 3] * 3, n_samples) / 8  # with ties
    return rng.choice(CLASSES, n_samples), found


def test_weights_score_as_the_repeated_samples_do():
    rng = np.random.default_rng(0)
    y, found = guesses(rng, 50)
    weights = rng.poisson(1, 50)
    rows = np.repeat(np.arange(50), weights)
    pair = y[rows], found.labels[rows]
    expected = [
        metrics.balanced_accuracy_score(*pair),
        metrics.accuracy_score(*pair),
        metrics.f1_score(*pair, average="macro"),
        metrics.roc_auc_score(y[rows], found.probabilities[rows], multi_class="ovr"),
    ]
    assert weighted_scores(y, found, weights[None] * 1.0)[0] == pytest.approx(expected)


def test_copies_within_a_group_do_not_narrow_the_interval():
    y, found = guesses(np.random.default_rng(0), 100)
    groups = np.repeat(np.arange(100), 4)

    def width(units):
        copies = found.take(groups)
        score = bootstrap(y[groups], copies, copies, units, 0)["network"]["accuracy"]
        return score["high"] - score["low"]

    binomial = 2 * 1.96 * np.sqrt(2 / 9 / 100)
    assert width(groups) == pytest.approx(binomial, rel=0.15)
    assert width(np.arange(400)) == pytest.approx(binomial / 2, rel=0.15)


@pytest.mark.parametrize(
    ("n_errors", "group_size", "p_value", "words"),
    [
        (1, 1, 1, "no clear difference"),
        (4, 1, 2 / 2**4, "no clear difference"),
        (8, 1, 2 / 2**8, "and than logistic regression"),
        (8, 2, 2 / 2**4, "no clear difference"),
    ],
)
def test_a_lead_of_a_few_samples_is_no_win(n_errors, group_size, p_value, words):
    y, units = np.tile(CLASSES, 4), np.arange(12) // group_size
    ours, theirs = Predictions.empty(CLASSES, 12), Predictions.empty(CLASSES, 12)
    ours.probabilities[:] = theirs.probabilities[:] = y[:, None] == CLASSES
    theirs.probabilities[:n_errors] = 1 - ours.probabilities[:n_errors]
    found = {
        "classes": CLASSES,
        "n_groups": units.max() + 1,
        "scores": bootstrap(y, ours, theirs, units, 0),
        "difference_p_value": difference_p_value(y, ours, theirs, units, 0),
    }
    assert found["difference_p_value"] == pytest.approx(p_value, abs=0.02)
    assert words in verdict(found)


def test_unlabelled_samples_of_a_held_out_or_unknown_group_do_not_pretrain():
    y = np.array(["a", "", "a", "", "b", "", "b", ""], object)
    groups = np.array(["1", "1", "2", "2", "3", "3", "4", ""], object)
    cohort = Cohort(None, y, np.arange(8), np.arange(1), groups=groups)
    for train, test in cohort.outer_folds(2, seed=0):
        assert set(groups[train]) == set("1234") - set(groups[test])
        assert all(y[test])
