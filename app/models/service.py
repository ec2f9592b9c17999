from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from ..blobs import Blobs
from ..changes import Topic
from ..database import Database
from ..errors import Conflict, Invalid, NotFound
from ..names import fresh_model_name, new_id
from ..paging import Page
from . import registry
from .cache import ModelCache, open_model
from .description import describe
from .schemas import Alias, Model, ModelFilter
from .tables import AliasRow, ModelRow, model_blob, report_blob


class Models:
    def __init__(self, database: Database, blobs: Blobs, cache: ModelCache) -> None:
        self._database = database
        self._blobs = blobs
        self._cache = cache

    def create(self, content: bytes, name: str | None) -> Model:
        description = describe(open_model(content))
        row = ModelRow(
            id=new_id(), name=name or fresh_model_name(), size=len(content), description=description
        )
        self._blobs.put(model_blob(row.id), content)
        with self._database.write(Topic.MODELS) as session:
            registry.publish(session, row)
            return _views(session, [row])[0]

    def page(self, wanted: ModelFilter) -> Page[Model]:
        conditions = [ModelRow.name == wanted.name] if wanted.name else []
        with self._database.read() as session:
            rows, total = wanted.select(session, ModelRow, *conditions)
            return Page(items=_views(session, rows), total=total)

    def get(self, reference: str) -> Model:
        with self._database.read() as session:
            return _views(session, [registry.resolve(session, reference)])[0]

    def delete(self, reference: str) -> None:
        with self._database.write(Topic.MODELS) as session:
            registry.begin_change(session)
            row = registry.resolve(session, reference)
            if reference != row.reference:
                raise Invalid("version_required", f"Name the version to delete, such as {row.reference!r}.")
            if alias := session.scalar(select(AliasRow.alias).filter_by(model_id=row.id).limit(1)):
                raise Conflict(
                    "model_in_use", f"The alias {alias!r} points at {reference}. Move or delete it first."
                )
            session.delete(row)
        self._blobs.discard(model_blob(row.id))
        self._blobs.discard(report_blob(row.id))

    def set_alias(self, name: str, alias: str, version: int) -> Alias:
        # The new version loads before any request is sent to it, and one that cannot load gets none.
        reference = self._cache.fetch(f"{name}:{version}").reference
        with self._database.write(Topic.MODELS) as session:
            registry.begin_change(session)
            session.merge(AliasRow(name=name, alias=alias, model_id=registry.resolve(session, reference).id))
        return Alias(name=name, alias=alias, version=version, model=reference)

    def delete_alias(self, name: str, alias: str) -> None:
        with self._database.write(Topic.MODELS) as session:
            registry.begin_change(session)
            row = session.get(AliasRow, (name, alias))
            if row is None:
                raise NotFound("alias_not_found", f"The model {name!r} has no alias {alias!r}.")
            session.delete(row)


def _views(session: Session, rows: Sequence[ModelRow]) -> list[Model]:
    versions: dict[str, set[int]] = {row.name: set() for row in rows}
    aliases: dict[str, dict[str, int]] = {name: {} for name in versions}
    siblings = select(ModelRow.name, ModelRow.version, AliasRow.alias).outerjoin(AliasRow)
    for name, version, alias in session.execute(siblings.where(ModelRow.name.in_(versions))):
        versions[name].add(version)
        if alias:
            aliases[name][alias] = version
    return [
        Model(
            model=row.reference,
            name=row.name,
            version=row.version,
            versions=sorted(versions[row.name]),
            aliases=aliases[row.name],
            bytes=row.size,
            job=row.job,
            dataset=row.dataset,
            created_at=row.created_at,
            **row.description,
        )
        for row in rows
    ]
