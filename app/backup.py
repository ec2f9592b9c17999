"""One zip file of everything that is stored, taken while the service runs.

Rows are written as JSON, so a backup from SQLite and a folder also restores into PostgreSQL and S3.
"""

import json
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

import sqlalchemy as sa
from alembic.runtime.migration import MigrationContext
from sqlalchemy.orm import Session

from .blobs import Blobs
from .changes import Topic
from .database import Base, Database
from .datasets.tables import DatasetRow
from .errors import Conflict, Invalid, NotFound
from .jobs.tables import JobRow
from .models.tables import ModelRow, NameRow, report_blob
from .settings import Settings
from .worker.janitor import live_blobs

_SCHEMA = "schema"
_BLOBS = "blobs/"
# A copy keeps an identity of its own, so that it never takes the original's newer blobs for its orphans.
_LEFT_OUT = ("workers", "parts", "installation")


def back_up(settings: Settings, path: Path) -> str:
    """The file appears only once it is whole."""
    if not settings.database_url and not (settings.data_dir / "comitia.sqlite").exists():
        raise NotFound("no_data", f"{settings.data_dir} holds no Comitia data. Set COMITIA_DATA_DIR.")
    with closing(Database(settings)) as database, _new_archive(path) as archive:
        blobs = Blobs(settings)
        copied: set[str] = set()
        missing: set[str] = set()
        while True:
            with _snapshot(database) as session:
                wanted = live_blobs(session) - copied
                missing_before, missing = missing, {key for key in wanted if not _copy(blobs, key, archive)}
                copied |= wanted - missing
                # A blob that was deleted meanwhile has no row in the next snapshot. One that is lost has.
                if missing <= missing_before:
                    _dump_rows(session, archive)
                    summary = _summary(session)
                    break
    # A model has a report only once somebody has asked for it.
    if lost := ", ".join(sorted(key for key in missing if not key.startswith(report_blob("")))):
        raise NotFound("blobs_missing", f"{path} was written, but the blob store has lost these: {lost}.")
    return f"Backed up {summary} to {path}."


def restore(settings: Settings, path: Path) -> str:
    """Into an empty installation. The rows go last and together, so one that fails can be run again."""
    try:
        with zipfile.ZipFile(path) as archive, closing(Database(settings)) as database:
            database.migrate()
            with database.read() as session:
                _require_empty(session)
                if (theirs := archive.read(_SCHEMA).decode()) != _schema(session):
                    raise Invalid("other_schema", f"Restore with the release that has schema {theirs}.")
            _restore_blobs(archive, Blobs(settings))
            with database.write(*Topic) as session:
                _require_empty(session)
                _load_rows(archive, session)
                return f"Restored {_summary(session)} from {path}."
    except (zipfile.BadZipFile, KeyError, EOFError, OSError) as error:
        raise Invalid("invalid_backup", f"Cannot restore from {path}: {error}.") from None


@contextmanager
def _new_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    """Readable by its owner alone."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            with draft.open("wb") as file:
                with zipfile.ZipFile(file, "w") as archive:
                    yield archive
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise Invalid("cannot_write", f"Cannot write {path}: {error.strerror}.") from None


@contextmanager
def _snapshot(database: Database) -> Iterator[Session]:
    """Sees one moment throughout, and holds up no writer."""
    with database.read() as session:
        is_sqlite = database.engine.dialect.name == "sqlite"
        session.execute(sa.text("BEGIN" if is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"))
        yield session


def _copy(blobs: Blobs, key: str, archive: zipfile.ZipFile) -> bool:
    try:
        source = blobs.source(key)
        if isinstance(source, Path):
            archive.write(source, _BLOBS + key)
        else:
            archive.writestr(_BLOBS + key, source)
    except FileNotFoundError:
        return False
    return True


def _restore_blobs(archive: zipfile.ZipFile, blobs: Blobs) -> None:
    for name in archive.namelist():
        if name.startswith(_BLOBS):
            with blobs.scratch_file() as scratch:
                with archive.open(name) as member, scratch.open("wb") as file:
                    shutil.copyfileobj(member, file)
                blobs.put(name.removeprefix(_BLOBS), scratch)


def _tables() -> list[sa.Table]:
    return [table for table in Base.metadata.sorted_tables if table.name not in _LEFT_OUT]


def _dump_rows(session: Session, archive: zipfile.ZipFile) -> None:
    archive.writestr(_SCHEMA, _schema(session))
    for table in _tables():
        with archive.open(f"{table.name}.jsonl", "w", force_zip64=True) as member:
            for row in session.execute(sa.select(table).execution_options(yield_per=100)).mappings():
                member.write(json.dumps(dict(row), default=datetime.isoformat).encode() + b"\n")


def _load_rows(archive: zipfile.ZipFile, session: Session) -> None:
    for table in _tables():
        times = [column.name for column in table.columns if isinstance(_stored_type(column), sa.DateTime)]
        # The migration gives some tables a first row.
        session.execute(table.delete())
        with archive.open(f"{table.name}.jsonl") as member:
            for row in map(json.loads, member):
                row |= {name: row[name] and datetime.fromisoformat(row[name]) for name in times}
                session.execute(table.insert(), row)


def _stored_type(column: sa.Column[object]) -> object:
    return column.type.impl if isinstance(column.type, sa.TypeDecorator) else column.type


def _schema(session: Session) -> str:
    return str(MigrationContext.configure(session.connection()).get_current_revision())


def _count(session: Session, row: type[Base]) -> int:
    return session.scalars(sa.select(sa.func.count()).select_from(row)).one()


def _summary(session: Session) -> str:
    datasets, jobs, models = (_count(session, row) for row in (DatasetRow, JobRow, ModelRow))
    return f"the datasets ({datasets:,}), jobs ({jobs:,}) and models ({models:,})"


def _require_empty(session: Session) -> None:
    if any(_count(session, row) for row in (DatasetRow, JobRow, NameRow)):
        raise Conflict(
            "not_empty", "This installation holds data already. Restore into a new folder or database."
        )
