import pytest

from ensembles.errors import InputError
from ensembles.tables import ReadOptions, read_table


@pytest.fixture(scope="session")
def read():
    def read(content, **options):
        return read_table(content.encode() if isinstance(content, str) else content, ReadOptions(**options))

    return read


@pytest.fixture(scope="session")
def refusal():
    """Calls something that must refuse its input, and gives the error as `code: message`."""

    def refusal(function, *arguments, **keywords):
        with pytest.raises(InputError) as raised:
            function(*arguments, **keywords)
        return f"{raised.value.code}: {raised.value.message}"

    return refusal
