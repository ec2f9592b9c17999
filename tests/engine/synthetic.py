"""Datasets straight from arrays."""

import numpy as np
from scipy import stats

from ensembles.context import Context
from ensembles.dataset import Dataset, Inputs, Task
from ensembles.model import Names

MEANS, SHAPE = np.array([[0, 0, 0], [9, 9, -9]]), np.array([[1, 0.8, 0], [0.8, 2, 0.5], [0, 0.5, 1]])


def regression(matrix, target, features=None):
    return Dataset(Inputs(matrix, features), Task.REGRESSION, np.asarray(target, float), np.ones(len(matrix)))


def classification(matrix, classes, features=None):
    target = np.asarray(classes, float)
    return Dataset(
        Inputs(matrix, features), Task.CLASSIFICATION, target, np.ones(len(matrix)), int(target.max()) + 1
    )


def density(matrix, features=None):
    return Dataset(Inputs(matrix, features), Task.DENSITY, np.zeros(len(matrix)), np.ones(len(matrix)))


def fit(learner, data, seed=0):
    return learner.fit(data, Context(seed, threads=1))


def details(model, data):
    return model.details(Names(data.features, range(data.n_classes)))


def friedman(n_rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.random((n_rows, 8))
    signal = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    return regression(x, signal + rng.normal(size=n_rows))


def two_groups(n_rows, freedom=np.inf, seed=0):
    rng = np.random.default_rng(seed)
    noise = stats.multivariate_t(shape=SHAPE, df=freedom).rvs(n_rows, random_state=rng)
    return MEANS[(rng.random(n_rows) < 0.3).astype(int)] + noise


def squared_error(model, data):
    return np.mean((model.predict(data.matrix)[:, 0] - data.target) ** 2)
