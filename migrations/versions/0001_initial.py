"""Datasets, jobs, models and workers."""

import secrets
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_TIME = sa.DateTime(timezone=True)


def _required(name: str, kind: Any, *constraints: Any, index: bool = False) -> sa.Column[Any]:
    return sa.Column(name, kind, *constraints, nullable=False, index=index)


def _resource() -> list[sa.Column[Any]]:
    return [sa.Column("id", sa.String, primary_key=True), _required("created_at", _TIME, index=True)]


def upgrade() -> None:
    op.create_table(
        "datasets",
        *_resource(),
        _required("name", sa.String, index=True),
        _required("rows", sa.BigInteger),
        _required("columns", sa.JSON),
        _required("reading", sa.JSON),
        _required("warnings", sa.JSON),
        _required("preview", sa.JSON),
        _required("checksum", sa.BigInteger),
    )
    op.create_table(
        "jobs",
        *_resource(),
        _required("dataset", sa.String, index=True),
        _required("name", sa.String),
        _required("request", sa.JSON),
        _required("task", sa.String),
        _required("learner", sa.JSON),
        _required("warnings", sa.JSON),
        _required("lane", sa.String),
        sa.Column("idempotency_key", sa.String, unique=True),
        _required("status", sa.String, index=True),
        _required("progress", sa.Double),
        _required("tries", sa.BigInteger),
        sa.Column("attempt", sa.String),
        sa.Column("started_at", _TIME),
        sa.Column("finished_at", _TIME),
        sa.Column("model", sa.String),
        sa.Column("error", sa.JSON),
    )
    op.create_table(
        "parts",
        sa.Column("job", sa.String, primary_key=True),
        sa.Column("stage", sa.String, primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True),
        _required("state", sa.String, index=True),
        sa.Column("seen_at", _TIME),
    )
    registry = op.create_table(
        "registry",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        _required("revision", sa.BigInteger),
    )
    op.bulk_insert(registry, [{"id": 1, "revision": 0}])
    op.create_table(
        "model_names",
        sa.Column("name", sa.String, primary_key=True),
        _required("last_version", sa.BigInteger),
    )
    op.create_table(
        "models",
        *_resource(),
        _required("name", sa.String),
        _required("version", sa.BigInteger),
        _required("size", sa.BigInteger),
        _required("description", sa.JSON),
        sa.Column("job", sa.String),
        sa.Column("dataset", sa.String),
        sa.UniqueConstraint("name", "version"),
    )
    op.create_table(
        "aliases",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("alias", sa.String, primary_key=True),
        _required("model_id", sa.String, sa.ForeignKey("models.id"), index=True),
    )
    op.create_table("workers", sa.Column("id", sa.String, primary_key=True), _required("seen_at", _TIME))
    installation = op.create_table("installation", sa.Column("id", sa.String, primary_key=True))
    op.bulk_insert(installation, [{"id": secrets.token_hex(8)}])
