from typing import Any, NamedTuple

from sqlalchemy.orm import Mapped, mapped_column

from ..database import Resource


class TableFile(NamedTuple):
    dataset: str
    checksum: int


class DatasetRow(Resource):
    __tablename__ = "datasets"

    name: Mapped[str] = mapped_column(index=True)
    rows: Mapped[int]
    columns: Mapped[list[dict[str, Any]]]
    reading: Mapped[dict[str, Any]]
    warnings: Mapped[list[str]]
    preview: Mapped[list[dict[str, Any]]] = mapped_column(deferred=True)
    checksum: Mapped[int]


def dataset_blob(dataset_id: str) -> str:
    return f"datasets/{dataset_id}"
