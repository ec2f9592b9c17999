from typing import Any

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from ..database import Base, Resource


class RegistryRow(Base):
    """One row. Every change to models or aliases counts it up first, and so they happen one at a time."""

    __tablename__ = "registry"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    revision: Mapped[int]


class NameRow(Base):
    """Outlives its versions, so that a number is never used twice."""

    __tablename__ = "model_names"

    name: Mapped[str] = mapped_column(primary_key=True)
    last_version: Mapped[int]


class ModelRow(Resource):
    __tablename__ = "models"
    __table_args__ = (UniqueConstraint("name", "version"),)

    name: Mapped[str]
    version: Mapped[int]
    size: Mapped[int]
    description: Mapped[dict[str, Any]]
    job: Mapped[str | None]
    dataset: Mapped[str | None]

    @property
    def reference(self) -> str:
        return f"{self.name}:{self.version}"


class AliasRow(Base):
    __tablename__ = "aliases"

    name: Mapped[str] = mapped_column(primary_key=True)
    alias: Mapped[str] = mapped_column(primary_key=True)
    model_id: Mapped[str] = mapped_column(ForeignKey(ModelRow.id), index=True)


def report_blob(model_id: str) -> str:
    return f"reports/{model_id}"


def model_blob(model_id: str) -> str:
    return f"models/{model_id}"
