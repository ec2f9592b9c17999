from itertools import product

import numpy as np
import pytest
from scipy.special import softmax

from ensembles import InputError, Linear, Mixture, ModelAveraging, RandomForest
from ensembles.dataset import Feature
from tests.engine.synthetic import classification, density, details, fit, regression, two_groups


def test_all_subsets_agree_with_fitting_each_one():
    rng, n, g = np.random.default_rng(0), 40, 25
    x, codes = rng.normal(size=(n, 2)), rng.integers(3, size=n)
    y = x[:, 0] + 0.5 * (codes == 1) + rng.normal(size=n)
    blocks = {"a": x[:, :1], "b": x[:, 1:], "twice a": 2 * x[:, :1], "k": np.eye(3)[codes]}
    subsets, log_evidence, fits = np.array(list(product([0, 1], repeat=4))), [], []
    for subset in subsets:
        design = np.hstack(
            [np.ones((n, 1)), *(part for part, kept in zip(blocks.values(), subset, strict=True) if kept)]
        )
        coefficients, _, rank, _ = np.linalg.lstsq(design, y)
        unexplained = (y - design @ coefficients).var() / y.var()
        log_evidence.append((n - rank) / 2 * np.log(1 + g) - (n - 1) / 2 * np.log(1 + g * unexplained))
        fits.append(y.mean() + g / (1 + g) * (design @ coefficients - y.mean()))
    posterior = softmax(log_evidence)

    features = [
        *(Feature(name, name) for name in list(blocks)[:3]),
        Feature("k", "k", "category", tuple("xyz")),
    ]
    data = regression(np.column_stack([x, 2 * x[:, 0], codes]), y, features)
    model = fit(ModelAveraging(g=g), data)
    found = details(model, data)
    assert found["evidence"] == "g_prior"
    assert found["inclusion_probabilities"] == pytest.approx(
        dict(zip(blocks, posterior @ subsets, strict=True))
    )
    np.testing.assert_allclose(model.predict(data.matrix)[:, 0], posterior @ fits)


@pytest.mark.parametrize("make", [regression, lambda x, y: classification(x, y > 0)])
def test_the_posterior_settles_on_the_true_model_and_not_the_largest(make):
    x = np.random.default_rng(0).normal(size=(20_000, 4))
    y = x[:, 0] + 0.2 * x[:, 1] + x[:, 3]
    learner = ModelAveraging(members=tuple(Linear(columns=("x0", "x1", "x2")[:size]) for size in (1, 2, 3)))
    few, many = (fit(learner, make(x[:n, :3], y[:n])).shares for n in (40, 20_000))
    assert few[1] < 0.7 and many[1] > 0.97


def test_priors_multiply_the_evidence():
    x = np.random.default_rng(0).normal(size=(30, 2))
    data = regression(x[:, :1], x[:, 1])
    model = fit(ModelAveraging(members=(Linear(), Linear()), priors=(3, 1)), data)
    assert details(model, data)["posterior"] == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize(("freedom", "winner"), [(np.inf, 0), (1, 1)])
def test_the_posterior_picks_the_family_while_the_mixtures_weights_stay_mixed(freedom, winner):
    data = density(two_groups(1500, freedom))
    members = (Mixture(n_components=2), Mixture(n_components=2, family="cauchy"))
    model = fit(ModelAveraging(members=members), data)
    found = details(model, data)
    assert found["posterior"][winner] > 0.999999 and found["evidence"] == "bic"
    assert [part["weight"] for part in found["members"][winner]["components"]] == pytest.approx(
        [0.7, 0.3], abs=0.04
    )
    np.testing.assert_allclose(model.log_density(data.matrix), model.members[winner].log_density(data.matrix))
    assert len(model.sample(7, np.random.default_rng(0))[0]) == 7


def test_what_has_no_evidence_or_too_many_subsets_is_refused():
    data = regression(np.random.default_rng(0).normal(size=(30, 21)), np.arange(30))
    with pytest.raises(InputError, match="`committee`"):
        ModelAveraging(members=(Linear(), RandomForest())).check(data.shape)
    with pytest.raises(InputError, match="20 columns at most"):
        fit(ModelAveraging(), data)
