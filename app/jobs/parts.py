"""Which parts of a long job are free, being computed, or done. Their results are blobs.

Nothing here needs fencing: at worst a part is computed twice, with the same result.
"""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, delete, func, insert, select, update
from sqlalchemy.orm import Session

from ..blobs import Blobs
from ..changes import Topic
from ..database import Database
from .tables import UNFINISHED, JobRow, PartRow, PartState, Status, parts_folder

_FREE = (PartState.OFFERED, PartState.FREE)


class Parts:
    def __init__(self, database: Database, job_id: str) -> None:
        self._database = database
        self._job_id = job_id

    def open(self, stage: str, n_parts: int) -> None:
        with self._database.write(Topic.PARTS) as session:
            session.get(JobRow, self._job_id, with_for_update=True)
            if session.get(PartRow, (self._job_id, stage, 0)) is None:
                rows = [{"job": self._job_id, "stage": stage, "number": n} for n in range(n_parts)]
                session.execute(insert(PartRow), rows)

    def claim(self, stage: str) -> int | None:
        free = select(PartRow).where(*self._of(stage), PartRow.state.in_(_FREE)).order_by(PartRow.number)
        with self._database.write() as session:
            if part := session.scalar(free.limit(1).with_for_update(skip_locked=True)):
                part.state, part.seen_at = PartState.HELD, func.now()
            return part.number if part else None

    def renew(self, stage: str, numbers: Collection[int]) -> None:
        self._change(stage, numbers, PartRow.state == PartState.HELD, seen_at=func.now())

    def release(self, stage: str, numbers: Collection[int]) -> None:
        self._change(stage, numbers, PartRow.state == PartState.HELD, state=PartState.OFFERED)

    def finish(self, stage: str, number: int) -> None:
        self._change(stage, [number], state=PartState.DONE)

    def unfinished(self, stage: str) -> dict[int, bool] | None:
        # The first part tells a finished stage from an unknown one.
        wanted = (PartRow.state != PartState.DONE) | (PartRow.number == 0)
        with self._database.read() as session:
            rows = session.execute(
                select(PartRow.number, PartRow.state).where(*self._of(stage), wanted)
            ).all()
        return {number: state in _FREE for number, state in rows if state != PartState.DONE} if rows else None

    def forget(self, blobs: Blobs) -> None:
        """If the job has ended."""
        with self._database.write() as session:
            if session.scalar(select(JobRow.status).filter_by(id=self._job_id)) in UNFINISHED:
                return
            session.execute(delete(PartRow).filter_by(job=self._job_id))
        blobs.discard_folder(parts_folder(self._job_id))

    def _of(self, stage: str) -> tuple[ColumnElement[bool], ...]:
        return PartRow.job == self._job_id, PartRow.stage == stage

    def _change(
        self, stage: str, numbers: Collection[int], *conditions: ColumnElement[bool], **values: Any
    ) -> None:
        chosen = update(PartRow).where(*self._of(stage), PartRow.number.in_(numbers), *conditions)
        with self._database.write() as session:
            session.execute(chosen.values(**values))


def accept_offer(database: Database, avoided_jobs: Collection[str]) -> tuple[JobRow, str] | None:
    """A job and a stage to help with. A free part calls one helper, which does not yet hold it."""
    running = select(JobRow.id).where(JobRow.status == Status.RUNNING, JobRow.id.not_in(avoided_jobs))
    offered = select(PartRow).where(PartRow.state == PartState.OFFERED, PartRow.job.in_(running))
    # The highest number is needed last, and belongs to the job with the most parts left to offer.
    best = offered.order_by(PartRow.number.desc()).limit(1)
    with database.read() as session:
        if session.scalar(best) is None:
            return None
    with database.write() as session:
        if part := session.scalar(best.with_for_update(skip_locked=True)):
            part.state = PartState.FREE
        return (session.get_one(JobRow, part.job), part.stage) if part else None


def free_abandoned(session: Session, cutoff: datetime) -> bool:
    """Whether any part's holder had not been heard from since the cutoff."""
    abandoned = update(PartRow).where(PartRow.state == PartState.HELD, PartRow.seen_at < cutoff)
    return bool(session.scalars(abandoned.values(state=PartState.OFFERED).returning(PartRow.number)).all())
