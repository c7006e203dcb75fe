"""skdeep's rows of the accuracy benchmark, and what each part of it gives.

Each model takes a set's name, training rows as published, their labels and test rows,
and returns the probabilities of the sorted classes. Only z-scoring uses the name.
"""

from functools import partial

from accuracy_peers import in_row_space, logistic_regression
from expression_sets import logged_z_scores
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from skdeep import AutoencoderTransformer, DeepMLPClassifier, RBMTransformer
from skdeep.expression import GeneScaler, make_classifier


def probabilities(model, X, y, X_test):
    return model.fit(X, y).predict_proba(X_test)


def without_pretraining():
    """The same layer, left at its random start."""
    return make_classifier(0).set_params(rbm__max_iter=0)


def as_published(make):
    return lambda name, *fold: probabilities(make(), *fold)


def behind_gene_scaler(classify):
    def model(name, X, y, X_test):
        scaler = GeneScaler()
        return classify(scaler.fit_transform(X, y), y, scaler.transform(X_test))

    return model


def on_z_scores(classify):
    def model(name, X, y, X_test):
        X, X_test = logged_z_scores(name, X, X_test)
        return classify(X.astype("f"), y, X_test.astype("f"))

    return model


def in_span(model, X, y, X_test):
    X, X_test = in_row_space(X, X_test)
    return probabilities(model, X, y, X_test)


def shrunken_logistic_regression(X, y, X_test):
    """A penalty that suits GeneScaler's output, and grows as the table gets taller."""
    penalty = max(0.015 * X.shape[1], 0.1 * len(X))
    model = LogisticRegression(alpha=penalty, class_weight="balanced", max_iter=2000)
    return in_span(model, X, y, X_test)


def default_stack(layer, depth=2, **settings):
    layers = [layer(random_state=i, **settings) for i in range(depth)]
    model = make_pipeline(*layers, DeepMLPClassifier(random_state=0))
    return on_z_scores(partial(probabilities, model))


MODELS = {
    "make_classifier": as_published(partial(make_classifier, 0)),
    "make_classifier, no pretraining": as_published(without_pretraining),
    "GeneScaler, logistic regression": behind_gene_scaler(logistic_regression),
    "GeneScaler, shrunken logistic": behind_gene_scaler(shrunken_logistic_regression),
    "z-scores, two CD layers": default_stack(RBMTransformer),
    "z-scores, two REBA layers": default_stack(RBMTransformer, rule="reba"),
    "z-scores, two autoencoders": default_stack(AutoencoderTransformer),
    "z-scores, no pretraining": default_stack(RBMTransformer, depth=0),
    "z-scores, default logistic": on_z_scores(
        partial(in_span, LogisticRegression(max_iter=2000))
    ),
}
