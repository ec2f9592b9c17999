"""The Python client. It knows the server only through its routes."""

from .client import Client
from .errors import ComitiaError, ComitiaWarning, Unreachable
from .model import Model
from .resources import Dataset, Job, ModelInfo

__all__ = ["Client", "ComitiaError", "ComitiaWarning", "Dataset", "Job", "Model", "ModelInfo", "Unreachable"]
