"""The defaults learn, untouched, on the kinds of data that users bring."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, make_circles, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

from skdeep import (
    AutoencoderTransformer,
    DeepMLPClassifier,
    DeepMLPRegressor,
    RBMTransformer,
)
from skdeep._engine.starts import start_bias
from skdeep._engine.step_sizes import auto_decay, auto_dropout, boldness
from skdeep.datasets import load_srbct
from skdeep.expression import make_classifier

ACTIVATIONS = "logistic", "tanh", "relu", "leaky_relu", "identity"
LAYERS = {
    "cd": lambda **settings: RBMTransformer(random_state=0, **settings),
    "reba": lambda **settings: RBMTransformer(rule="reba", random_state=0, **settings),
    "ae": lambda **settings: AutoencoderTransformer(random_state=0, **settings),
}
REAL_SETS = [
    "baron_mouse1",
    "dmd_two_studies",
    "fshd_gse140261",
    "golub_leukemia",
    "khan_srbct",
    "metabric_pam50",
    "myopathy_gse151757",
    "nakayama_sarcoma",
    "singh_prostate",
    "tox171",
]


def held_out_score(model, X, y):
    X, X_test, y, y_test = train_test_split(
        X.astype(np.float32), y, test_size=0.3, stratify=y, random_state=0
    )
    return balanced_accuracy_score(y_test, model.fit(X, y).predict(X_test))


def classifier(**settings):
    return DeepMLPClassifier(random_state=0, **settings)


@pytest.mark.parametrize("name", REAL_SETS)
def test_two_default_layers_collapse_on_no_real_set(shared, name):
    arrays = np.load(shared / "data" / f"{name}.npz")
    X, y = arrays["X"][:400], arrays["y"][:400]
    classes, sizes = np.unique(y, return_counts=True)
    kept = np.isin(y, classes[sizes >= 6])
    X, y = StandardScaler().fit_transform(X[kept]), y[kept]
    # In float32, the reference's score depends on the CPU's rounding.
    reference = FunctionTransformer(np.float64), LogisticRegression(max_iter=300)
    linear = held_out_score(make_pipeline(*reference), X, y)
    for layer in LAYERS.values():
        model = make_pipeline(layer(), layer(), classifier())
        assert held_out_score(model, X, y) > linear - 0.15


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(
    "settings", [{}, {"centered": False}, {"k": 3}, {"rule": "reba", "k": 3}]
)
def test_the_automatic_rate_suits_every_unit(activation, settings):
    wide = StandardScaler().fit_transform(load_srbct().data)
    for X in wide, load_digits().data[:300] / 16:
        X = X.astype(np.float32)
        rbm = RBMTransformer(32, activation=activation, random_state=0, **settings)
        assert -rbm.fit(X).score(X) < 0.9 * X.var(axis=0).mean()


@pytest.mark.parametrize("layer", LAYERS.values(), ids=LAYERS)
def test_wide_data_in_the_unit_range_is_learned(layer):
    X, y = load_srbct(return_X_y=True)
    shares = np.exp(X) / np.exp(X).sum(axis=1, keepdims=True)
    for values, visible in (
        (MinMaxScaler().fit_transform(X), "bernoulli"),
        (
            shares,
            "gaussian",
        ),
    ):
        model = make_pipeline(layer(), classifier())
        assert held_out_score(model, values, y) > 0.85
        assert model[0].visible_ == visible


def test_noisy_labels_do_not_unsettle_fine_tuning():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1500, 200), np.float32)
    y = (X[:, :6] + rng.standard_normal((1500, 6))).argmax(axis=1)
    model = make_pipeline(LAYERS["ae"](), LAYERS["ae"](), classifier()).fit(X, y)
    assert max(model[-1].loss_curve_) < 1.05 * np.log(6)


def test_paired_rows_train_as_shuffled_ones_do():
    is_tumour = np.arange(800) % 2
    X = np.random.default_rng(0).normal(size=(800, 300)) + 3 * is_tumour[:, None]
    y = X[:, 0] - X[:, 1] + 4 * is_tumour
    network = DeepMLPRegressor(pretrain=RBMTransformer(32), random_state=0)
    model = make_pipeline(StandardScaler(), network).fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.85


def test_a_deep_and_narrow_network_learns():
    X, y = load_digits(return_X_y=True)
    model = DeepMLPClassifier((16,) * 4, random_state=0).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.9


def test_balanced_classes_put_the_boundary_midway():
    rng = np.random.default_rng(0)
    y = np.arange(40) < 8
    X = rng.standard_normal((40, 500)) + 2 * y[:, None]
    model = classifier(hidden_layer_sizes=(), class_weight="balanced").fit(X, y)
    midpoint = (X[y].mean(axis=0) + X[~y].mean(axis=0)) / 2
    assert model.predict_proba([midpoint])[0, 0] == pytest.approx(0.5, abs=0.1)


def test_shuffled_labels_score_chance():
    X, y = load_srbct(return_X_y=True)
    y = np.random.default_rng(0).permutation(y)
    scores = cross_val_score(make_classifier(0), X, y, scoring="balanced_accuracy")
    assert scores.mean() < 0.4


def test_a_model_crosses_studies(shared):
    arrays = np.load(shared / "data" / "dmd_two_studies.npz")
    X, y, study = arrays["X"], arrays["y"], arrays["batch"]
    for train in study == study[0], study != study[0]:
        predicted = make_classifier(0).fit(X[train], y[train]).predict(X[~train])
        assert balanced_accuracy_score(y[~train], predicted) >= 0.85


def test_unlabelled_rows_help_with_three_labels_a_class(shared):
    arrays = np.load(shared / "data" / "baron_mouse1.npz")
    X, y = arrays["X"], arrays["y"]
    X = StandardScaler().fit_transform(np.log1p(2000 * X / X.sum(axis=1)[:, None]))
    classes, sizes = np.unique(y, return_counts=True)
    classes = classes[sizes > 10]
    few = np.concatenate([np.flatnonzero(y == label)[:3] for label in classes])
    rest = np.setdiff1d(np.flatnonzero(np.isin(y, classes)), few)
    alone = classifier().fit(X[few], y[few])
    helped = classifier(pretrain=LAYERS["cd"]())
    helped.fit(X[few], y[few], X_unlabeled=X[rest[::2]])
    before, after = (
        balanced_accuracy_score(y[rest[1::2]], model.predict(X[rest[1::2]]))
        for model in (alone, helped)
    )
    assert after > before + 0.1


def test_a_class_of_one_does_not_blow_up_the_logits(shared):
    arrays = np.load(shared / "data" / "baron_mouse1.npz")
    model = make_classifier(0).fit(arrays["X"][::2], arrays["y"][::2])
    assert model[-1].loss_curve_[-1] < 0.5


def test_the_floor_under_the_decay_spares_rare_classes_and_large_tables():
    even, rare = np.full(4, 0.25), np.array([0.33, 0.33, 0.33, 0.01])

    def gain(n_samples, n_features, shares):
        return auto_decay(n_samples, n_features, shares, 1) * 8 * n_samples**0.5

    assert gain(1000, 20_000, even) > 4
    for case in (1000, 20_000, rare), (50_000, 20_000, even), (1000, 30, even):
        assert gain(*case) == pytest.approx(1)


def test_ample_rows_take_logistic_layers_past_a_linear_model():
    X, y = make_classification(
        10_000,
        30,
        n_informative=10,
        n_classes=4,
        n_clusters_per_class=3,
        random_state=0,
    )
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, random_state=0)
    layers = (RBMTransformer(width, random_state=0) for width in (128, 64))
    model = make_pipeline(*layers, DeepMLPClassifier(random_state=0)).fit(X, y)
    linear = LogisticRegression().fit(X, y)
    assert model.score(X_test, y_test) > linear.score(X_test, y_test) + 0.25


@pytest.mark.parametrize(
    ("shape", "activations"),
    [
        ((2000, 10), ["logistic", "softmax"]),
        ((20_000, 15_000), ["logistic", "softmax"]),
        ((20_000, 10), ["logistic", "relu", "softmax"]),
        ((20_000, 10), ["logistic", "identity"]),
        ((20_000, 10), ["softmax"]),
    ],
)
def test_only_logistic_classifiers_on_ample_rows_are_bolder(shape, activations):
    assert boldness(*shape, activations) == 1


def test_only_a_fresh_fit_takes_the_bolder_rate():
    X, y = make_classification(8000, 10, random_state=0)
    options = {"activation": "logistic", "max_iter": 1, "random_state": 0}
    model = DeepMLPClassifier(warm_start=True, **options)
    fresh, resumed = (model.fit(X, y).learning_rate_ for _ in range(2))
    streamed = DeepMLPClassifier(**options).partial_fit(X, y, classes=[0, 1])
    assert fresh == pytest.approx(4 * resumed)
    assert fresh == pytest.approx(4 * streamed.learning_rate_)


@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler])
@pytest.mark.parametrize("activation", ["logistic", "tanh"])
@pytest.mark.parametrize("layer", LAYERS)
def test_a_chain_on_two_features_separates_rings(layer, activation, scaler):
    X, y = make_circles(400, noise=0.08, factor=0.5, random_state=0)
    steps = LAYERS[layer](activation=activation), DeepMLPClassifier(random_state=0)
    model = make_pipeline(scaler(), *steps).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.95


@pytest.mark.parametrize(
    "settings", [{"activation": "logistic"}, {"pretrain": LAYERS["cd"]()}]
)
def test_logistic_units_learn_a_square(settings):
    x = np.random.default_rng(0).uniform(-2, 2, (400, 1))
    model = DeepMLPRegressor(random_state=0, **settings).fit(x[::2], x[::2, 0] ** 2)
    assert model.score(x[1::2], x[1::2, 0] ** 2) > 0.95


def test_the_default_regressor_learns_a_wave():
    x = np.random.default_rng(0).uniform(-1, 1, (800, 1))
    y = np.sin(6 * x[:, 0])
    model = DeepMLPRegressor(random_state=0).fit(x[::2], y[::2])
    assert model.score(x[1::2], y[1::2]) > 0.75


@pytest.mark.parametrize(
    ("n_inputs", "n_hidden", "share"),
    [(64, 512, 1), (96, 512, 0.5), (128, 512, 0), (20_000, 512, 0), (64, 64, 0.5)],
)
def test_the_spread_of_biases_fades_with_more_inputs(n_inputs, n_hidden, share):
    full = start_bias(1, n_hidden, "logistic")
    assert start_bias(n_inputs, n_hidden, "logistic") == pytest.approx(share * full)
    assert full == pytest.approx(-full[::-1])


def test_few_features_lower_the_dropout_of_logistic_layers_only():
    assert auto_dropout([16, 128], ["logistic", "softmax"], 1) == 0.125
    assert auto_dropout([16, 128], ["relu", "softmax"], 1) == 0.5
