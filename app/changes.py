"""Word of other processes' commits within milliseconds: NOTIFY on PostgreSQL, `data_version` on SQLite."""

import logging
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import TYPE_CHECKING, cast

import sqlalchemy as sa
from sqlalchemy.orm import Session

if TYPE_CHECKING:
    import sqlite3

    import psycopg

_SQLITE_POLL_SECONDS = 0.01
_LISTEN_SECONDS = 0.25
_RETRY_SECONDS = 0.5

logger = logging.getLogger(__name__)


class Topic(StrEnum):
    QUEUE = "comitia_queue"
    PARTS = "comitia_parts"
    JOBS = "comitia_jobs"
    MODELS = "comitia_models"


class Changes:
    """A call is a hint to look again: it may come from any thread, and when nothing has changed."""

    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._has_notify = engine.dialect.name == "postgresql"
        self._subscribers: dict[Topic, set[Callable[[], object]]] = {topic: set() for topic in Topic}
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="changes", daemon=True)

    @contextmanager
    def subscription(self, topic: Topic, callback: Callable[[], object]) -> Iterator[None]:
        self._subscribers[topic].add(callback)
        try:
            yield
        finally:
            self._subscribers[topic].remove(callback)

    def announce(self, session: Session, topics: Collection[Topic]) -> None:
        if self._has_notify and topics:
            session.execute(sa.select(*(sa.func.pg_notify(topic.value, "") for topic in topics)))

    def deliver(self, topics: Collection[Topic]) -> None:
        for topic in topics:
            for callback in self._subscribers[topic].copy():
                callback()

    def start(self) -> None:
        self._watcher.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._watcher.is_alive():
            self._watcher.join()

    def _watch(self) -> None:
        while not self._stopping.is_set():
            try:
                with self._engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                    driver = connection.connection.driver_connection
                    connection.detach()
                    if self._has_notify:
                        self._listen(cast("psycopg.Connection", driver))
                    else:
                        self._poll(cast("sqlite3.Connection", driver))
            except Exception as error:
                logger.warning("Lost sight of the database, and trying again: %s", error)
                self._stopping.wait(_RETRY_SECONDS)

    def _listen(self, connection: "psycopg.Connection") -> None:
        for topic in Topic:
            connection.execute(f"LISTEN {topic}".encode())
        # Anything may have happened while nobody listened.
        self.deliver(list(Topic))
        while not self._stopping.is_set():
            notes = connection.notifies(timeout=_LISTEN_SECONDS, stop_after=1)
            self.deliver({Topic(note.channel) for note in notes})

    def _poll(self, connection: "sqlite3.Connection") -> None:
        seen = None
        while not self._stopping.wait(_SQLITE_POLL_SECONDS):
            version = connection.execute("PRAGMA data_version").fetchall()
            if version != seen:
                seen = version
                self.deliver(list(Topic))
