"""The service, and its Python client. Importing this loads neither the server nor the engine.

>>> model = comitia.Client().train("loans.csv", target="repaid")
>>> model.predict(applications)
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .client import Client, ComitiaError, ComitiaWarning, Dataset, Model, Unreachable

__all__ = ["Client", "ComitiaError", "ComitiaWarning", "Dataset", "Model", "Unreachable"]


def __getattr__(name: str) -> object:
    """The server and `comitia --help` do without the client's imports."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import client

    return getattr(client, name)
