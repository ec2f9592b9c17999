from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from ensembles.tables import ColumnSummary, ReadOptions

from ..names import Text

PREVIEW_ROWS = 100


class UploadOptions(ReadOptions):
    name: Text | None = Field(
        None,
        description="Jobs may use it in place of the id. The default is the file's name, or else the id.",
    )


class Dataset(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    name: str
    rows: int
    warnings: list[str]
    columns: list[ColumnSummary]
    reading: dict[str, Any] = Field(
        description="How the file was read: the options given, and those inferred."
    )
    created_at: datetime


class Preview(BaseModel):
    rows: list[dict[str, Any]]
