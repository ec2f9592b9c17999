"""scikit-learn's whole `check_estimator`, on every estimator."""

import pytest
from sklearn.utils.estimator_checks import check_estimator

from ensembles.sklearn import ESTIMATORS, expected_failed_checks
from tests.estimators import small


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS.values(), ids=lambda estimator: estimator.__name__)
def test_scikit_learns_checks(estimator):
    instance = small(estimator)
    excused = expected_failed_checks(instance)
    results = check_estimator(instance, expected_failed_checks=excused, on_fail=None, on_skip=None)
    assert {one["check_name"]: one["exception"] for one in results if one["status"] == "failed"} == {}
    assert sum(one["status"] == "passed" for one in results) > 30
