"""Everything that an operator can set, read from `COMITIA_*` variables."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ByteSize, Field, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="COMITIA_", env_ignore_empty=True, frozen=True)

    data_dir: Annotated[Path, AfterValidator(Path.resolve)] = Path("comitia-data")
    database_url: str | None = Field(None, pattern=r"^(sqlite:///.|postgres(ql)?(\+psycopg)?://)", repr=False)
    blob_url: str | None = Field(None, pattern=r"^(s3|file)://")
    threads: PositiveInt | None = None
    model_cache_bytes: ByteSize = ByteSize(2 << 30)
    max_upload_bytes: ByteSize = ByteSize(4 << 30)
    max_prediction_bytes: ByteSize = ByteSize(256 << 20)
    worker_timeout: PositiveFloat = 10.0
    """Seconds without a heartbeat, after which a worker's job goes to another."""
