"""Lists come a page at a time, newest first."""

from collections.abc import Sequence
from typing import Generic, TypeVar

from pydantic import BaseModel, Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session
from sqlalchemy.sql import ColumnElement

from .database import Resource

_Item = TypeVar("_Item")
_Row = TypeVar("_Row", bound=Resource)


class Page(BaseModel, Generic[_Item]):
    items: list[_Item]
    total: int = Field(description="How many there are on all pages.")


class Paging(BaseModel):
    limit: int = Field(50, ge=1, le=1000, description="The most items to return.")
    offset: int = Field(0, ge=0, lt=2**31, description="How many of the newest items to skip.")

    def select(
        self, session: Session, table: type[_Row], *conditions: ColumnElement[bool]
    ) -> tuple[Sequence[_Row], int]:
        """This page's rows, and the number of rows on all pages."""
        newest_first = select(table).where(*conditions).order_by(table.created_at.desc(), table.id)
        rows = session.scalars(newest_first.limit(self.limit).offset(self.offset)).all()
        return rows, session.scalars(select(func.count(table.id)).where(*conditions)).one()
