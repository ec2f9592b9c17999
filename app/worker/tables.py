from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from ..database import Base


class WorkerRow(Base):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[datetime]
    """By the database's clock, so that the workers' own clocks need not agree."""
