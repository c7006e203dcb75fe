import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from skdeep.expression import GeneScaler

N, P = 60, 600
Y = np.tile(["a", "b", "c"], N // 3)
GENES = [f"G{j}" for j in range(P)]
KINDS = {
    "log": "log",
    "z-scores": "log",
    "logged cells": "log",
    "intensities": "linear",
    "proportions": "linear",
    "counts": "counts",
    "cells": "counts",
}


def table(kind):
    """One experiment on several scales. Genes 0-4 mark class a, and 5-9 class b."""
    rng = np.random.default_rng(0)
    level = rng.normal(7, 2.5, P)
    level[:10] = 9
    log = level + rng.normal(0, 0.4, (N, P))
    log[Y == "a", :5] += 2.5
    log[Y == "b", 5:10] += 2.5
    linear = 2**log * rng.uniform(0.5, 2, (N, 1))
    cells = rng.poisson(linear / 600).astype(float)
    return {
        "log": log,
        "z-scores": (log - log.mean(axis=0)) / log.std(axis=0),
        "logged cells": np.log1p(1e3 * cells / cells.sum(axis=1, keepdims=True)),
        "intensities": linear - 10,
        "proportions": linear / linear.sum(axis=1, keepdims=True),
        "counts": rng.poisson(linear).astype(float),
        "cells": cells,
    }[kind]


def with_gaps(X):
    return np.where(np.random.default_rng(1).random(X.shape) < 0.05, np.nan, X)


def assert_same(actual, expected):
    assert_allclose(actual, expected, atol=1e-3, rtol=1e-3, equal_nan=False)


def get_expected_failures(estimator):
    reason = "Weights are relative, and positive ones apply only to the genes' weights."
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason
        for kind in ("dense", "sparse")
    }


@estimator_checks.parametrize_with_checks(
    [GeneScaler()], expected_failed_checks=get_expected_failures
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
    ],
)
def test_checks_of_names_and_frames(check):
    check("GeneScaler", GeneScaler())


@pytest.mark.parametrize("kind", KINDS)
class TestEveryScale:
    def test_is_detected_and_markers_weigh_most(self, kind):
        scaler = GeneScaler()
        Z = scaler.fit_transform(table(kind), Y)
        assert scaler.scale_ == KINDS[kind]
        assert Z.var(axis=0).mean() == pytest.approx(1, rel=1e-3)
        assert set(np.argsort(-scaler.weights_)[:8]) <= set(range(10))

    def test_a_sample_does_not_depend_on_its_batch(self, kind):
        X, scaler = with_gaps(table(kind)), GeneScaler()
        untouched = X.astype(np.float32)
        Z = scaler.fit_transform(untouched, Y)
        assert_same(scaler.transform(untouched), Z)
        assert_same(scaler.transform(X[3:4]), Z[3:4])
        assert_array_equal(untouched, X.astype(np.float32))

    @pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array])
    def test_sparse_gives_the_same_values(self, kind, container):
        X = with_gaps(table(kind))
        expected = GeneScaler().fit_transform(X, Y)
        scaler = GeneScaler()
        Z = scaler.fit_transform(container(X), Y)
        assert_same(Z.toarray(), expected)
        assert_same(scaler.transform(container(X)).toarray(), expected)
        assert_same(scaler.transform(X), expected)
        if "cells" in kind:
            assert Z.nnz <= container(X).nnz

    def test_missing_values_get_the_mean_and_spare_the_rest(self, kind):
        X = table(kind)
        scaler = GeneScaler().fit(X, Y)
        gaps = np.isnan(with_gaps(X))[:, scaler.support_]
        Z, filled = scaler.transform(X), scaler.transform(with_gaps(X))
        assert_same(filled[gaps], np.broadcast_to(Z.mean(axis=0), Z.shape)[gaps])
        assert np.abs(filled - Z)[~gaps].mean() < 0.03

    def test_a_nearly_constant_gene_decides_nothing(self, kind):
        X = table(kind)
        X[:, 20] = 0
        X[0, 20] = 1e-38
        scaler = GeneScaler().fit(X, Y)
        new = X.copy()
        new[:, 20] = 1e6
        assert_array_equal(scaler.transform(new), scaler.transform(X))

    def test_a_sample_without_values_is_refused(self, kind):
        X = table(kind)
        scaler = GeneScaler().fit(X)
        X[4] = np.nan
        with pytest.raises(ValueError, match=r"rows 4\) have hardly any"):
            scaler.transform(X)


@pytest.mark.parametrize("kind", ["log", "z-scores"])
def test_a_stray_value_is_limited(kind):
    X = table(kind)
    scaler = GeneScaler().fit(X, Y)
    largest = np.abs(scaler.transform(X)).max()
    X[0, 30] = 1e9
    assert np.abs(scaler.transform(X)).max() <= largest


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("log", lambda X: X * np.log(2) - 3),
        ("logged cells", lambda X: X / np.log(2)),
        ("intensities", lambda X: X * 50),
        ("counts", lambda X: 1e6 * X / X.sum(axis=1, keepdims=True)),
        ("cells", lambda X: X * 3),
    ],
)
def test_another_unit_is_undone(kind, change):
    X = table(kind)
    scaler = GeneScaler().fit(X, Y)
    assert_same(scaler.transform(change(X)), scaler.transform(X))


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        ("log", "counts"),
        ("log", "intensities"),
        ("log", "z-scores"),
        ("log", "proportions"),
        ("z-scores", "log"),
        ("logged cells", "cells"),
        ("cells", "logged cells"),
        ("counts", "log"),
        ("intensities", "log"),
        ("intensities", "z-scores"),
        ("proportions", "log"),
    ],
)
def test_another_scale_is_refused(trained, given):
    scaler = GeneScaler().fit(table(trained), Y)
    with pytest.raises(ValueError, match="scale"):
        scaler.transform(table(given)[:1])


def test_constant_and_empty_genes_are_dropped():
    frame = pd.DataFrame(table("log"), columns=GENES).assign(G1=5.0, G2=np.nan)
    Z = GeneScaler().set_output(transform="pandas").fit_transform(frame, Y)
    assert list(Z.columns) == [GENES[0], *GENES[3:]]


def test_no_labels_no_weights():
    X = table("log")
    assert_array_equal(GeneScaler().fit(X).weights_, 1)
    assert_array_equal(GeneScaler().fit(X, np.zeros(N)).weights_, 1)
    assert_array_equal(GeneScaler(weight_genes=False).fit(X, Y).weights_, 1)


@pytest.mark.parametrize("dtype", [float, int, object])
def test_a_quantity_weights_genes_too(dtype):
    X = table("log")
    assert GeneScaler().fit(X, (100 * X[:, 42]).astype(dtype)).weights_.argmax() == 42


@pytest.mark.parametrize("dtype", [object, float, "str", "string", "category"])
def test_samples_without_a_label_are_no_class(dtype):
    X, y = np.random.default_rng(0).normal(size=(60, 30)), np.arange(60) % 2
    X[:, 3] += 2 * y
    X[40:, 7] += 10
    labels = pd.Series(y[:40]).astype(dtype).reindex(range(60))
    weights = GeneScaler().fit(X, labels).weights_
    assert weights.argmax() == 3
    assert weights[7] < 0.7 * weights[3]
    assert_array_equal(GeneScaler().fit(X[40:], labels[40:]).weights_, 1)


@pytest.mark.parametrize("shape", [(30, 3000), (80, 10)])
def test_weights_match_plain_iterated_ridge(shape):
    X = np.random.default_rng(0).normal(size=shape)
    y = np.arange(len(X)) % 4 == 0
    Z = (X - X.mean(axis=0)) / (X.std(axis=0) + 1.5 * np.median(X.std(axis=0)))
    balance = np.where(y, 1 / y.mean(), 1 / (1 - y.mean())) / 2
    Z = np.sqrt(balance)[:, None] * (Z - np.average(Z, axis=0, weights=balance))
    weights = np.ones(shape[1])
    for _ in range(4):
        A = Z * weights
        gram = A @ A.T + 0.3 * (A**2).sum() / len(A) * np.eye(len(A))
        coef = weights * (A.T @ np.linalg.solve(gram, np.sqrt(balance) * (y - 0.5)))
        weights = np.sqrt(np.abs(coef) / np.abs(coef).mean() + 0.1)
    assert_same(GeneScaler().fit(X, y).weights_, weights)


def test_a_rare_class_counts_among_many_samples():
    X = np.random.default_rng(0).normal(size=(5000, 30))
    y = np.isin(np.arange(5000), [1, 3, 6, 8])
    X[y, 11] += 6
    assert GeneScaler().fit(X, y).weights_.argmax() == 11


@pytest.mark.parametrize(
    ("parameters", "X", "message"),
    [
        ({"scale": "tpm"}, np.eye(3), "scale must be"),
        ({"max_missing": 20}, np.eye(3), "max_missing must be"),
        ({"weight_genes": "no"}, np.eye(3), "weight_genes must be"),
        ({"scale": "counts"}, -np.eye(3), "negative"),
        ({}, np.ones((3, 3)), "constant"),
    ],
)
def test_bad_input_is_named(parameters, X, message):
    with pytest.raises(ValueError, match=message):
        GeneScaler(**parameters).fit(X)


def test_scale_overrides_detection():
    assert GeneScaler("log").fit(table("counts")).scale_ == "log"


class TestAlignment:
    @pytest.fixture
    def frame(self):
        return pd.DataFrame(table("counts"), columns=GENES)

    @pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
    def test_order_and_extra_columns_do_not_matter(self, frame, library):
        scaler = GeneScaler().fit(library(frame), Y)
        other = frame[GENES[::-1]].assign(extra=1e9, note="text")
        assert_array_equal(scaler.transform(library(other)), scaler.transform(frame))

    def test_numeric_ids_are_names(self, frame):
        frame.columns = range(1000, 1000 + P)
        scaler = GeneScaler().fit(frame, Y)
        assert_array_equal(
            scaler.transform(frame.iloc[:, ::-1]), scaler.transform(frame)
        )

    @pytest.mark.parametrize("dtype", [float, pd.SparseDtype(float, 0)])
    def test_a_few_absent_genes_are_filled_and_named(self, frame, dtype):
        scaler = GeneScaler().fit(frame, Y)
        with pytest.warns(UserWarning, match="2 of the .*: G3, G50"):
            Z = scaler.transform(frame.drop(columns=["G50", "G3"]).astype(dtype))
        expected = scaler.transform(frame.assign(G3=np.nan, G50=np.nan))
        assert_array_equal(Z.toarray() if sparse.issparse(Z) else Z, expected)

    def test_too_many_absent_genes_are_refused(self, frame):
        scaler = GeneScaler().fit(frame, Y)
        with pytest.raises(ValueError, match="too much to fill in"):
            scaler.transform(frame[GENES[:300]])
        with pytest.raises(ValueError, match="X has the columns g0, g1"):
            scaler.transform(frame.rename(columns=str.lower))

    def test_repeated_names_are_never_guessed(self, frame):
        repeated = frame.rename(columns={"G51": "G50"})
        scaler = GeneScaler().fit(repeated, Y)
        assert_same(scaler.transform(repeated), GeneScaler().fit_transform(frame, Y))
        with pytest.warns(UserWarning, match="repeated names: G50"):
            scaler.transform(repeated.iloc[:, ::-1])


def classifier():
    return make_pipeline(GeneScaler(), LogisticRegression(class_weight="balanced"))


def test_shuffled_labels_score_chance():
    shuffled = np.random.default_rng(0).permutation(Y)
    assert cross_val_score(classifier(), table("log"), Y).mean() == 1
    assert cross_val_score(classifier(), table("log"), shuffled).mean() < 0.5


@pytest.mark.parametrize(
    ("name", "scale"),
    [
        ("baron_mouse1", "counts"),
        ("fshd_gse140261", "counts"),
        ("golub_leukemia", "linear"),
        ("singh_prostate", "linear"),
        ("nakayama_sarcoma", "linear"),
        ("khan_srbct", "log"),
        ("metabric_pam50", "log"),
    ],
)
def test_scales_of_real_data(shared, name, scale):
    X = np.load(shared / "data" / f"{name}.npz")["X"]
    scaler = GeneScaler().fit(X[::4])
    assert scaler.scale_ == scale
    assert np.isfinite(scaler.transform(X)).all()


@pytest.mark.parametrize("study", ["GSE6011", "GSE38417"])
def test_crossing_duchenne_studies(shared, study):
    data = np.load(shared / "data" / "dmd_two_studies.npz")
    X, y, train = data["X"], data["y"], data["batch"] == study
    predicted = classifier().fit(X[train], y[train]).predict(X[~train])
    assert balanced_accuracy_score(y[~train], predicted) >= 0.85
