from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from ..database import Base

BEATS_PER_TIMEOUT = 5


class WorkerRow(Base):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[datetime]
    """By the database's clock, so that the workers' own clocks need not agree."""


class InstallationRow(Base):
    """One row, whose id tells this database from any other."""

    __tablename__ = "installation"

    id: Mapped[str] = mapped_column(primary_key=True)


def owner_blob(installation_id: str) -> str:
    return f"owners/{installation_id}"
