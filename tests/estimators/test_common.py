"""scikit-learn's own checks, on every public estimator."""

import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.utils import estimator_checks as checks

import skdeep


def public_estimators():
    """Small, so that the checks are quick; all else is at its default."""
    small = {"n_components": 8, "max_iter": 20, "random_state": 0}
    for name in skdeep.__all__:
        member = getattr(skdeep, name)
        if isinstance(member, type) and issubclass(member, BaseEstimator):
            estimator = member()
            own = small.keys() & estimator.get_params().keys()
            yield estimator.set_params(**{key: small[key] for key in own})


ESTIMATORS = list(public_estimators())
TRANSFORMERS = [each for each in ESTIMATORS if hasattr(each, "transform")]
EXPLICIT = skdeep.DeepMLPClassifier(
    pretrain=skdeep.RBMTransformer(8, max_iter=2), max_iter=20, random_state=0
)


def expected_failures(estimator):
    reason = "A repeated row falls into other mini-batches than a weighted one."
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason
        for kind in ("dense", "sparse")
    }


def name_of(value):
    return getattr(value, "__name__", type(value).__name__)


def test_the_estimators_are_found():
    assert {"RBMTransformer", "DeepMLPClassifier"} <= set(map(name_of, ESTIMATORS))


@checks.parametrize_with_checks(
    [*ESTIMATORS, EXPLICIT], expected_failed_checks=expected_failures
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [*ESTIMATORS, EXPLICIT], ids=name_of)
def test_column_names(estimator):
    checks.check_dataframe_column_names_consistency(name_of(estimator), estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=name_of)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_get_feature_names_out_error,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_set_output_transform_polars,
        checks.check_global_output_transform_pandas,
        checks.check_global_set_output_transform_polars,
    ],
    ids=name_of,
)
def test_feature_names_and_set_output(transformer, check):
    check(name_of(transformer), clone(transformer))
