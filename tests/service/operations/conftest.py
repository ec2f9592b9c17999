import pytest

from benchmarks.server import COMITIA, Server, parsed
from tests.service.operations.keys import FULL, SETTINGS, bearer


@pytest.fixture(scope="session")
def model_file(http, forest):
    return http.get(f"/models/{forest}/file").content


@pytest.fixture(scope="session")
def keyed(tmp_path_factory, model_file):
    """Two API processes with keys, no worker, the model `apples`, and their log in the file `log`."""
    logging_to_file = ("sh", "-c", 'exec "$@" 2>log', "sh", *COMITIA)
    server = Server(tmp_path_factory.mktemp("keyed"), 0, logging_to_file, max_queued_jobs=1, **SETTINGS)
    server.command += ["--processes", "2"]
    with server:
        server.http.headers.update(bearer(FULL))
        parsed(server.http.post("/models?name=apples", content=model_file))
        yield server
