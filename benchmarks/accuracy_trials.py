"""Other studies, few labels, shuffled labels, a published protocol, and fit time."""

import time
from collections import defaultdict
from statistics import median

import numpy as np
from accuracy_models import MODELS, probabilities, without_pretraining
from accuracy_peers import timed_glmnet
from accuracy_scores import paired_difference, score
from expression_sets import arrays, folds, load, logged_z_scores
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from workloads import expression

from skdeep import DeepMLPClassifier, RBMTransformer
from skdeep.expression import make_classifier

LABELS_A_CLASS = 3


def studies(args):
    name = "dmd_two_studies"
    (X, y), study = load(name), arrays(name)["batch"]
    print("\nBalanced accuracy on the other Duchenne study")
    for model in "make_classifier", "z-scores, default logistic":
        for source in np.unique(study):
            train = study == source
            proba = MODELS[model](name, X[train], y[train], X[~train])
            accuracy, _ = score(y[~train], proba, np.unique(y))
            print(f"{model:34} trained on {source:9} {accuracy:5.1f}")


def _with_few_labels(name, X, y, is_labelled, X_test):
    """Each model's name and probabilities. Only pretraining sees unlabelled rows."""
    few, y = X[is_labelled], y[is_labelled]
    recipe = make_classifier(0)
    model = recipe["clf"].set_params(pretrain=recipe[:-1])
    model.fit(few, y, X_unlabeled=X[~is_labelled])
    yield "GeneScaler, pretraining", model.predict_proba(X_test)
    yield "GeneScaler, none", probabilities(without_pretraining(), few, y, X_test)
    yield (
        "GeneScaler, logistic",
        MODELS["GeneScaler, logistic regression"](name, few, y, X_test),
    )

    Z, Z_test = (part.astype("f") for part in logged_z_scores(name, X, X_test))
    few = Z[is_labelled]
    for title, epochs in ("pretraining", "auto"), ("centring alone", 0):
        layer = RBMTransformer(max_iter=epochs)
        model = DeepMLPClassifier(pretrain=layer, random_state=0)
        model.fit(few, y, X_unlabeled=Z[~is_labelled])
        yield f"z-scores, {title}", model.predict_proba(Z_test)
    fresh = DeepMLPClassifier(random_state=0)
    yield "z-scores, none", probabilities(fresh, few, y, Z_test)
    yield "z-scores, logistic", probabilities(LogisticRegression(), few, y, Z_test)


def few_labels(args):
    rng = np.random.default_rng(args.seed)
    for name in "baron_mouse1", "metabric_pam50":
        (X, y), scores = load(name), defaultdict(list)
        for train, test in folds(y, args.seed, args.repeats):
            is_labelled = np.zeros(len(train), bool)
            for label in np.unique(y):
                members = np.flatnonzero(y[train] == label)
                is_labelled[rng.choice(members, LABELS_A_CLASS, replace=False)] = True
            fold = X[train], y[train], is_labelled, X[test]
            for model, proba in _with_few_labels(name, *fold):
                scores[model].append(score(y[test], proba, np.unique(y))[0])
        print(f"\n{name} with {LABELS_A_CLASS} labels a class; minus no pretraining")
        for model, values in scores.items():
            none = scores[model.split(",")[0] + ", none"]
            gain, error = paired_difference([np.subtract(values, none)])
            print(f"{model:34} {np.mean(values):5.1f}  {gain:+.1f} ± {error:.1f}")


def shuffled(args):
    """The defaults hold out no rows, so the outer folds are the only split."""
    print("\nBalanced accuracy with shuffled labels, and chance")
    rng = np.random.default_rng(args.seed)
    for name in args.sets:
        (X, y), scores = load(name), []
        for fold in range(5):
            y = rng.permutation(y)
            train, test = folds(y, args.seed, 1)[fold]
            proba = probabilities(make_classifier(0), X[train], y[train], X[test])
            scores.append(score(y[test], proba, np.unique(y))[0])
        mean, error = np.mean(scores), np.std(scores, ddof=1) / len(scores) ** 0.5
        print(f"{name:34} {mean:5.1f} ± {error:.1f}  {100 / len(set(y)):5.1f}")


def tox171(args):
    (X, y), scores = load("tox171"), []
    for train, test in folds(y, args.seed, n_repeats=10, n_folds=3):
        proba = probabilities(make_classifier(0), X[train], y[train], X[test])
        area = roc_auc_score(y[test], proba, multi_class="ovr")
        scores.append([area, score(y[test], proba, np.unique(y))[0]])
    area, accuracy = np.mean(scores, axis=0)
    print(f"\nTOX-171, 10 x 3 folds: AUROC {area:.3f}, balanced {accuracy:.1f}%")


def fit_time(args):
    X, y = (part[:200] for part in expression(200))
    make_classifier().fit(X[:50], y[:50])
    for n_classes in 2, 4:
        ours, theirs = [], []
        for _ in range(3):
            start = time.perf_counter()
            make_classifier().fit(X, y % n_classes)
            ours.append(time.perf_counter() - start)
            theirs.append(timed_glmnet(X, y % n_classes, X[:2], 1, defaults=True)[1])
        ours, theirs = median(ours), median(theirs)
        print(
            f"200 x 20,000, {n_classes} classes: {ours:.2f} s, cv.glmnet "
            f"{theirs:.1f} s, {theirs / ours:.0f} times as fast"
        )


TRIALS = {
    trial.__name__: trial for trial in (studies, few_labels, shuffled, tox171, fit_time)
}
