"""Everything that an operator can set, read from `COMITIA_*` variables."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict


def _split(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _check_key(key: SecretStr) -> SecretStr:
    if re.search(r"""[^!-~]|["'\[\]]""", key.get_secret_value()):
        raise ValueError("write the keys in ASCII, with commas between them and no quotes or brackets")
    return key


def _check_host(name: str) -> str:
    if not re.fullmatch(r"[\w.-]+|\[[\da-fA-F:]+\]", name, re.ASCII):
        raise ValueError("write host names such as models.example.org, with no scheme, port or wildcard")
    return name.lower()


_Keys = Annotated[
    tuple[Annotated[SecretStr, AfterValidator(_check_key)], ...], NoDecode, BeforeValidator(_split)
]
_Hosts = Annotated[tuple[Annotated[str, AfterValidator(_check_host)], ...], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="COMITIA_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    data_dir: Annotated[Path, AfterValidator(Path.resolve)] = Path("comitia-data")
    database_url: str | None = Field(None, pattern=r"^(sqlite:///.|postgres(ql)?(\+psycopg)?://)", repr=False)
    blob_url: str | None = Field(None, pattern=r"^(s3://[^/@]+(/|$)|file://)")
    threads: PositiveInt | None = None

    api_keys: _Keys = ()
    prediction_keys: _Keys = ()
    metrics_keys: _Keys = ()
    allowed_hosts: _Hosts = ()
    """The names under which a reverse proxy passes requests on."""

    log_format: Literal["text", "json"] | None = None
    """By default text on a terminal, and JSON anywhere else."""
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"

    model_cache_bytes: ByteSize = ByteSize(2 << 30)
    max_upload_bytes: ByteSize = ByteSize(4 << 30)
    max_prediction_bytes: ByteSize = ByteSize(256 << 20)

    max_queued_jobs: PositiveInt = 1000
    """Beyond this many waiting jobs, a submission gets 429."""
    job_memory_bytes: ByteSize | None = None
    """The most that one training process may hold. By default 80% of the machine's or the container's."""
    long_job_seconds: PositiveFloat = 5.0
    """A job of more work keeps checkpoints, gets help from idle workers, and gives way to short jobs."""
    worker_timeout: PositiveFloat = 10.0
    """Seconds without a heartbeat, after which a worker's job goes to another."""
    orphan_seconds: PositiveFloat = 3600.0
    """A blob that no row names is deleted once it is this old."""

    @field_validator("database_url")
    @classmethod
    def _keep_password_whole(cls, url: str | None) -> str | None:
        # The rest of the password would be taken for the host, looked up, and quoted in the error.
        if url and url.startswith("postgres") and url.partition("?")[0].count("@") > 1:
            raise ValueError("write an @ in the user name or password as %40")
        return url

    @property
    def keys(self) -> tuple[SecretStr, ...]:
        """Of every kind. With none, the API is open, and listens on loopback only."""
        return (*self.api_keys, *self.prediction_keys, *self.metrics_keys)

    @property
    def has_keys(self) -> bool:
        return bool(self.keys)
