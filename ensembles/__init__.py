"""Comitia's engine: ensembles trained on tables as they come.

>>> predictor = ensembles.train("loans.csv", target="repaid", learner=ensembles.RandomForest())
>>> predictor.predict([{"amount": 1200, "purpose": "car"}]).predictions
"""

from ensembles.analysis.attribution.explainer import Scale
from ensembles.analysis.evaluation import Comparison, Evaluation
from ensembles.analysis.report import Report
from ensembles.context import Monitor, available_cores
from ensembles.dataset import Label, Task
from ensembles.errors import Cancelled, InputError, TooLargeError
from ensembles.explanation import Explanation
from ensembles.journal import Journal
from ensembles.learner import Learner
from ensembles.methods.adaboost import AdaBoost
from ensembles.methods.auto import Auto
from ensembles.methods.bagging import Bagging
from ensembles.methods.catalog import LEARNERS, AnyLearner
from ensembles.methods.committee import Committee
from ensembles.methods.gradient_boosting import GradientBoosting
from ensembles.methods.growing_net import GrowingNet
from ensembles.methods.linear import Linear
from ensembles.methods.mixture import Mixture
from ensembles.methods.mixture_of_experts import MixtureOfExperts
from ensembles.methods.model_averaging import ModelAveraging
from ensembles.methods.neural_net import NeuralNet
from ensembles.methods.random_forest import RandomForest
from ensembles.methods.tree import Tree
from ensembles.model import Aggregation
from ensembles.prediction import Prediction
from ensembles.predictor import Predictor
from ensembles.specification import Plan, TrainingSpec, Validation, plan
from ensembles.training import train
from ensembles.warm_up import warm_up

__all__ = [
    "LEARNERS",
    "AdaBoost",
    "Aggregation",
    "AnyLearner",
    "Auto",
    "Bagging",
    "Cancelled",
    "Committee",
    "Comparison",
    "Evaluation",
    "Explanation",
    "GradientBoosting",
    "GrowingNet",
    "InputError",
    "Journal",
    "Label",
    "Learner",
    "Linear",
    "Mixture",
    "MixtureOfExperts",
    "ModelAveraging",
    "Monitor",
    "NeuralNet",
    "Plan",
    "Prediction",
    "Predictor",
    "RandomForest",
    "Report",
    "Scale",
    "Task",
    "TooLargeError",
    "TrainingSpec",
    "Tree",
    "Validation",
    "available_cores",
    "plan",
    "train",
    "warm_up",
]
