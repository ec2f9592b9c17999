"""References and version numbers, within the caller's transaction. Workers use this too."""

import re

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from ..errors import NotFound
from ..names import NAME
from .tables import AliasRow, ModelRow, NameRow, RegistryRow

_REFERENCE = re.compile(rf"(?P<name>{NAME})(?::(?P<version>[1-9][0-9]{{0,17}})|@(?P<alias>{NAME}))?")


def resolve(session: Session, reference: str) -> ModelRow:
    match = _REFERENCE.fullmatch(reference)
    if match is None:
        raise NotFound(
            "model_not_found", f"{reference!r} is no reference: write `name`, `name:3` or `name@alias`."
        )
    name, version, alias = match.groups()
    query = select(ModelRow).where(ModelRow.name == name).order_by(ModelRow.version.desc()).limit(1)
    if version:
        query = query.where(ModelRow.version == int(version))
    if alias:
        query = query.join(AliasRow).where(AliasRow.alias == alias)
    model = session.scalar(query)
    if model is None:
        raise NotFound(
            "model_not_found",
            f"There is no model {reference!r}. GET /api/v1/models lists the names, versions and aliases.",
        )
    return model


def revision(session: Session) -> int:
    return session.scalars(select(RegistryRow.revision)).one()


def begin_change(session: Session) -> None:
    session.execute(update(RegistryRow).values(revision=RegistryRow.revision + 1))


def publish(session: Session, model: ModelRow) -> None:
    """Give the model its name's next version. Its blob must be stored already."""
    begin_change(session)
    counter = session.get(NameRow, model.name) or NameRow(name=model.name, last_version=0)
    counter.last_version += 1
    model.version = counter.last_version
    session.add_all([counter, model])
