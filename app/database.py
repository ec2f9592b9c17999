"""Transactions that behave alike on SQLite and PostgreSQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Any, ClassVar

import sqlalchemy as sa
from filelock import FileLock
from pydantic_core import from_json, to_json
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from .changes import Changes, Topic
from .names import new_id
from .settings import Settings

_MIGRATION_LOCK = int.from_bytes(b"comitia")
# A server that has vanished is noticed in seconds, not after the system's quarter of an hour.
_POSTGRES_OPTIONS = {
    "connect_timeout": "3",
    "tcp_user_timeout": "10000",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
}


class _UtcDateTime(sa.TypeDecorator[datetime]):
    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        # SQLite keeps no time zone.
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


def now() -> datetime:
    return datetime.now(UTC)


class Base(DeclarativeBase):
    type_annotation_map: ClassVar = {
        datetime: _UtcDateTime,
        int: sa.BigInteger,
        dict[str, Any]: sa.JSON,
        list[dict[str, Any]]: sa.JSON,
        list[str]: sa.JSON,
    }


class Resource(Base):
    __abstract__ = True

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    created_at: Mapped[datetime] = mapped_column(default=now, index=True)


class Database:
    def __init__(self, settings: Settings, connections: int = 5) -> None:
        """It keeps this many `connections`, and opens more only while they are needed."""
        url = sa.make_url(settings.database_url or f"sqlite:///{settings.data_dir / 'comitia.sqlite'}")
        self._is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = sa.create_engine(
            url
            if self._is_sqlite
            else url.set("postgresql+psycopg", query={**_POSTGRES_OPTIONS, **url.query}),
            json_serializer=lambda value: to_json(value, inf_nan_mode="null").decode(),
            json_deserializer=from_json,
            pool_size=connections,
            pool_pre_ping=not self._is_sqlite,
        )
        if self._is_sqlite:
            settings.data_dir.mkdir(parents=True, exist_ok=True)
            sa.event.listen(self.engine, "connect", _configure_sqlite)
            # Two processes that switch a new file to WAL at once get an error rather than a wait.
            with FileLock(f"{url.database}.lock"), self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        else:
            sa.event.listen(self.engine, "connect", partial(_configure_postgres, settings.worker_timeout))
        self.changes = Changes(self.engine)

    def read(self) -> Session:
        return Session(self.engine)

    @contextmanager
    def write(self, *topics: Topic) -> Iterator[Session]:
        """A transaction, of which the topics' subscribers hear: those in this process before it returns."""
        with Session(self.engine, expire_on_commit=False) as session, session.begin():
            if self._is_sqlite:
                # SQLite ignores FOR UPDATE, so its one write lock is taken before the first read.
                session.execute(sa.text("BEGIN IMMEDIATE"))
            yield session
            self.changes.announce(session, topics)
        self.changes.deliver(topics)

    def migrate(self) -> None:
        """Safe to call from any number of processes at once."""
        from alembic import command, config

        with self.write() as session:
            if not self._is_sqlite:
                session.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            alembic = config.Config(attributes={"connection": session.connection()})
            alembic.set_main_option("script_location", f"{__package__}.migrations:.")
            command.upgrade(alembic, "head")

    def close(self) -> None:
        self.changes.stop()
        self.engine.dispose()


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    for pragma in ("busy_timeout=30000", "foreign_keys=ON", "synchronous=FULL"):
        connection.execute(f"PRAGMA {pragma}")


def _configure_postgres(worker_timeout: float, connection: Any, _: object) -> None:
    """A process that freezes, or a host that vanishes, in mid-transaction must not keep its locks."""
    connection.execute(f"SET idle_in_transaction_session_timeout = {max(round(worker_timeout), 10) * 1000}")
    connection.commit()
