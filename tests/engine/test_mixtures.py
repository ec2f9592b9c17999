import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp
from sklearn.mixture import GaussianMixture

from ensembles import InputError, Mixture, train
from ensembles.context import Context
from tests.engine.synthetic import MEANS, SHAPE, density, details, fit, two_groups


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])
def test_gaussians_agree_with_scikit_learn(covariance_type):
    data = density(two_groups(500) * [1, 3, 0.5])
    theirs = GaussianMixture(2, covariance_type=covariance_type, tol=1e-8, random_state=0).fit(data.matrix)
    ours = fit(Mixture(n_components=2, covariance_type=covariance_type, tol=1e-8), data)
    np.testing.assert_allclose(ours.log_density(data.matrix), theirs.score_samples(data.matrix), atol=1e-3)
    assert ours.bic == pytest.approx(theirs.bic(data.matrix))


@pytest.mark.parametrize("family", ["gaussian", "student_t", "cauchy"])
@pytest.mark.parametrize("covariance_type", ["full", "diag"])
def test_a_row_with_gaps_gets_its_marginal_density(family, covariance_type):
    data = density(two_groups(300, 4))
    model = fit(Mixture(n_components=2, family=family, covariance_type=covariance_type), data)
    found = details(model, data)
    for row in np.array([[1, 2, 3], [np.nan, 8, -7], [np.nan, 1, np.nan]]):
        seen, parts = ~np.isnan(row), []
        for part in found["components"]:
            scatter = (
                np.array(part["covariance"]) if covariance_type == "full" else np.diag(part["variances"])
            )
            mean, scatter = np.array(part["mean"])[seen], scatter[np.ix_(seen, seen)]
            marginal = stats.multivariate_t(mean, scatter, found["degrees_of_freedom"] or np.inf)
            parts.append(np.log(part["weight"]) + marginal.logpdf(row[seen]))
        assert model.log_density(row[None])[0] == pytest.approx(logsumexp(parts))
    assert model.log_density(np.full((1, 3), np.nan))[0] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(("family", "freedom"), [("gaussian", np.inf), ("student_t", 3), ("cauchy", 1)])
def test_parameters_are_recovered_through_gaps(family, freedom):
    matrix = two_groups(5000, freedom)
    matrix[np.random.default_rng(1).random(matrix.shape) < 0.25] = np.nan
    data = density(matrix)
    found = details(fit(Mixture(n_components=2, family=family, n_init=2), data), data)
    np.testing.assert_allclose([part["mean"] for part in found["components"]], MEANS, atol=0.15)
    np.testing.assert_allclose(found["components"][0]["covariance"], SHAPE, atol=0.2)
    assert (found["degrees_of_freedom"] or np.inf) == pytest.approx(freedom, rel=0.2)


def test_samples_follow_the_fit():
    matrix = two_groups(2000)
    drawn = fit(Mixture(n_components=2), density(matrix)).sample(20_000, np.random.default_rng(0))
    np.testing.assert_allclose(np.cov([drawn[j] for j in range(3)]), np.cov(matrix.T), rtol=0.03)


def test_bic_chooses_the_number_of_components():
    assert len(fit(Mixture(), density(two_groups(400))).components.weights) == 2


def test_singular_columns_still_give_two_groups():
    a = np.tile([1.0, 2, 3, 11, 12, 13], 20) * 1e8
    data = density(np.column_stack([a, 2 * a, np.full(120, 5.0)]))
    model = fit(Mixture(n_components=2), data)
    groups = model.predict(data.matrix).argmax(axis=1)
    assert abs(np.corrcoef(groups, a > 5e8)[0, 1]) == pytest.approx(1)
    assert np.isfinite(model.log_density(data.matrix)).all()


def test_more_components_than_distinct_rows_are_reported():
    data, context = density(np.tile([[0.0], [1.0]], (20, 1))), Context()
    assert np.isfinite(Mixture(n_components=4).fit(data, context).log_density(data.matrix)).all()
    assert "too few rows" in context.monitor.warnings[0]


def test_many_rows_give_the_same_bits_on_any_threads():
    data, learner = density(two_groups(100_000)), Mixture(n_components=2, n_init=1)
    first, second = (learner.fit(data, Context(threads=threads)) for threads in (1, 3))
    np.testing.assert_array_equal(first.components.whiteners, second.components.whiteners)


def test_it_says_which_columns_it_leaves_out():
    table = {"x": two_groups(40)[:, 0], "colour": ["red", "blue"] * 20}
    assert any("'colour'" in warning for warning in train(table, learner=Mixture(n_components=1)).warnings)
    with pytest.raises(InputError, match="number columns"):
        train({"colour": table["colour"]}, learner=Mixture())
