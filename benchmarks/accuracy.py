"""Balanced accuracy and log loss on eight expression sets, against the usual tools.

    SKDEEP_DATA=... python benchmarks/accuracy.py [PART ...]

The peers' scores are kept in accuracy_peers.csv. Measuring them again, or on another
--seed, takes R with glmnet and over an hour. Choose settings with another seed, so
that the default folds stay a fair test.
"""

import argparse

import numpy as np
from accuracy_models import MODELS
from accuracy_peers import PEERS
from accuracy_scores import paired_difference, peer_scores, score
from accuracy_trials import TRIALS
from expression_sets import SETS, folds, load

FINAL_SEED = 2028
PAIRS = [
    ("make_classifier", "GeneScaler, logistic regression"),
    ("make_classifier", "GeneScaler, shrunken logistic"),
    ("make_classifier", "make_classifier, no pretraining"),
    ("z-scores, two CD layers", "z-scores, default logistic"),
    ("z-scores, two REBA layers", "z-scores, default logistic"),
    ("z-scores, two autoencoders", "z-scores, default logistic"),
    ("z-scores, two CD layers", "z-scores, no pretraining"),
]


def fold_scores(model, name, seed, n_repeats):
    """Balanced accuracy and log loss, a row for each fold."""
    if model in PEERS:
        return np.array(list(peer_scores(model, name, seed, n_repeats)))
    X, y = load(name)
    return np.array(
        [
            score(
                y[test], MODELS[model](name, X[train], y[train], X[test]), np.unique(y)
            )
            for train, test in folds(y, seed, n_repeats)
        ]
    )


def print_table(title, scores, sets, best_of, digits):
    """``scores`` maps each model to an array of sets x folds."""
    peers = [m for m in scores if m in PEERS and np.isfinite(scores[m]).all()]
    best = best_of(peers, key=lambda m: scores[m].mean(), default=None)
    heads = [f"{name[:7]:>7}" for name in [*sets, "mean"]]
    print(f"\n{title:34}", *heads, f" minus {best}" if best else "")
    for model, values in scores.items():
        cells = [f"{v:7.{digits}f}" for v in [*values.mean(axis=1), values.mean()]]
        if best and model != best:
            mean, error = paired_difference(values - scores[best])
            cells.append(f" {mean:+.{digits}f} ± {error:.{digits}f}")
        print(f"{model:34}", *cells)
    for model, other in PAIRS:
        if model in scores and other in scores:
            mean, error = paired_difference(scores[model] - scores[other])
            print(f"{model} minus {other}: {mean:+.{digits}f} ± {error:.{digits}f}")


def tables(args):
    results = {
        model: np.array(
            [fold_scores(model, name, args.seed, args.repeats) for name in args.sets]
        )
        for model in args.models
    }
    accuracy, loss = ({m: r[..., i] for m, r in results.items()} for i in range(2))
    print_table("Balanced accuracy, %", accuracy, args.sets, max, digits=1)
    print_table("Log loss", loss, args.sets, min, digits=3)


def main():
    everything, parts = [*PEERS, *MODELS], {"tables": tables, **TRIALS}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--seed", type=int, default=FINAL_SEED)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--models", nargs="+", choices=everything, default=everything)
    args = parser.parse_args()
    for part in args.parts or parts:
        parts[part](args)


if __name__ == "__main__":
    main()
