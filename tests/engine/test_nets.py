from itertools import pairwise

import numpy as np
import pytest
from pydantic import ValidationError

from ensembles import Bagging, GrowingNet, Linear, MixtureOfExperts, NeuralNet
from ensembles.dense.design import Design
from ensembles.dense.links import Link
from ensembles.dense.terms import Terms
from ensembles.nets.kernels import descend
from ensembles.nets.network import Network
from tests.engine.synthetic import classification, details, fit, friedman, regression, squared_error


def naive_scores(network, weights, terms):
    units, start = terms.numbers.astype(float), 0
    for layer, (depth, width) in enumerate(pairwise(network.widths)):
        matrix = weights[start : start + (depth + 1) * width].reshape(depth + 1, width)
        units = (np.maximum(units, 0) if layer else units) @ matrix[:-1] + matrix[-1]
        units += 0 if layer else network.embeddings[terms.slots].sum(axis=1)
        start += matrix.size
    return units


@pytest.mark.parametrize(("n_classes", "n_rows"), [(0, 7), (2, 1), (3, 70)])
def test_kernels_agree_with_plain_numpy_and_finite_differences(n_classes, n_rows):
    rng, link = np.random.default_rng(0), Link(n_classes=n_classes)
    network = Network.random([5, 20, 9], 6, np.zeros(link.n_scores), rng)
    network.weights[:] = rng.normal(0, 0.3, len(network.weights))
    network.embeddings[:] = rng.normal(0, 0.3, network.embeddings.shape)
    terms = Terms(
        rng.normal(size=(n_rows, 5)).astype(np.float32), rng.integers(6, size=(n_rows, 2)), np.zeros(6, int)
    )
    targets, counts = np.eye(3)[rng.integers(3, size=n_rows), : link.n_scores].copy(), rng.random(n_rows)
    before = network.weights.astype(float)
    expected = naive_scores(network, before, terms)[:, : link.n_scores]
    np.testing.assert_allclose(network.scores(terms, link.n_scores), expected, atol=1e-5)

    def loss(weights):
        return counts @ link.judge(naive_scores(network, weights, terms)[:, : link.n_scores], targets)[1]

    moments, no_masks = np.zeros((2, len(before)), np.float32), np.empty(0, np.float32)
    batch = (terms.numbers.ravel(), terms.slots, targets, counts, n_classes > 0)
    state = (network.widths, network.weights, network.embeddings, moments)
    descend(*batch, *state, no_masks, np.zeros(1, np.int64), np.zeros(1), n_rows, 0, 0.0, 0.0)
    for direction in rng.normal(size=(5, len(before))):
        slope = (loss(before + 1e-7 * direction) - loss(before - 1e-7 * direction)) / 2e-7
        # After one step, Adam's first moment is a tenth of the gradient.
        assert 10 * moments[0] @ direction == pytest.approx(slope, rel=1e-3)


@pytest.mark.parametrize(("learner", "share"), [(NeuralNet(), 0.3), (GrowingNet(), 0.45)])
def test_nets_learn_what_a_line_cannot(learner, share):
    data, fresh = friedman(800, 0), friedman(1000, 1)
    assert squared_error(fit(learner, data), fresh) < share * squared_error(fit(Linear(), data), fresh)


@pytest.mark.parametrize("learner", [NeuralNet(), GrowingNet(), MixtureOfExperts()])
def test_xor_is_learnt(learner):
    x = np.random.default_rng(0).normal(size=(900, 2))
    classes = x[:, 0] * x[:, 1] > 0
    model = fit(learner, classification(x[:600], classes[:600]))
    assert (model.predict(x[600:]).argmax(axis=1) == classes[600:]).mean() > 0.9


@pytest.mark.parametrize("learner", [NeuralNet(), GrowingNet()])
def test_noise_is_not_learnt(learner):
    noise = np.random.default_rng(0).normal(size=(1500, 11))
    model = fit(learner, regression(noise[:500, 1:], noise[:500, 0]))
    assert squared_error(model, regression(noise[500:, 1:], noise[500:, 0])) < 1.1 * noise[500:, 0].var()


def test_a_few_separable_rows_do_not_make_a_net_certain():
    x = np.random.default_rng(0).normal(size=(60, 4))
    chances = fit(NeuralNet(), classification(x, x[:, 0] > 0)).predict(x).max(axis=1)
    assert 0.95 < np.median(chances) < 0.998


@pytest.mark.parametrize("bootstrap", [True, False])
def test_five_bagged_nets_beat_their_average_member(bootstrap):
    bag = Bagging(base=NeuralNet(hidden_layer_sizes=(32,)), n_estimators=5, bootstrap=bootstrap)
    model, fresh = fit(bag, friedman(200, 0)), friedman(1000, 1)
    assert squared_error(model, fresh) < 0.99 * np.mean([squared_error(net, fresh) for net in model.members])


def test_two_linear_experts_recover_two_regimes():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (600, 2))
    y = np.where(x[:, 0] > 0, 1 + 2 * x[:, 1], -1 - 3 * x[:, 1]) + 0.05 * rng.normal(size=600)
    data, clear = regression(x, y), np.abs(x[:, 0]) > 0.05
    model = fit(MixtureOfExperts(gating="select"), data)
    slopes = sorted(expert["coefficients"]["x1"] for expert in details(model, data)["experts"])
    assert slopes == pytest.approx([-3, 2], abs=0.03)
    away = regression(x[clear], y[clear])
    assert squared_error(model, away) < 0.003 and squared_error(fit(Linear(), data), away) > 2
    assert abs(np.corrcoef(model.extras(x[clear])["expert"], x[clear, 0] > 0)[0, 1]) == pytest.approx(1)


def test_arrays_that_would_lead_a_kernel_astray_are_refused():
    model = fit(NeuralNet(max_iter=1), friedman(50, 0))
    network, design = dict(model.network), dict(model.design)
    for damage in ({"weights": network["weights"][:-1]}, {"widths": network["widths"] + 1}):
        with pytest.raises(ValidationError):
            Network(**network | damage)
    for damage in ({"n_features": 2}, {"lookup": [5]}, {"starts": [9]}, {"ramps": design["ramps"][:4]}):
        with pytest.raises(ValidationError):
            Design(**design | damage)
    with pytest.raises(ValueError, match="reads 8 features"):
        model.predict(np.zeros((1, 3)))
