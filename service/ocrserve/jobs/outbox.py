"""Webhooks that are still to be delivered. Each is stored by the transaction that ends its job."""

import json
import time
from typing import NamedTuple

import sqlalchemy as sa

from ocrserve.jobs import retention
from ocrserve.jobs.database import Database, transaction
from ocrserve.jobs.records import Job
from ocrserve.jobs.reply import JobReply
from ocrserve.jobs.schema import webhooks
from ocrserve.settings import Settings


class Message(NamedTuple):
    id: str
    body: str
    attempts: int
    """Those that have failed."""


class Outbox:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.database, self._settings = database, settings

    def add(self, connection: sa.Connection, job: Job) -> None:
        if self._settings.webhook_url:
            data = JobReply.of(job, retention.expiry(job, self._settings)).model_dump(mode="json")
            event = {"type": f"job.{job.status}", "timestamp": data["finished_at"], "data": data}
            message = Message(f"msg_{job.id}", json.dumps(event), attempts=0)
            connection.execute(webhooks.insert().values(**message._asdict(), due_at=time.time()))

    @transaction
    def take(self, connection: sa.Connection, limit: int, seconds: float) -> list[Message]:
        """Messages that are due. No other replica takes them for so many seconds."""
        due = webhooks.c.due_at <= time.time()
        query = sa.select(webhooks.c.id).where(due).order_by(webhooks.c.due_at).limit(limit)
        if not (ids := list(connection.scalars(query))):
            return []
        taken = connection.execute(
            webhooks.update()
            .where(webhooks.c.id.in_(ids), due)
            .values(due_at=time.time() + seconds)
            .returning(webhooks.c.id, webhooks.c.body, webhooks.c.attempts)
        )
        return [Message(*row) for row in taken]

    @transaction
    def postpone(self, connection: sa.Connection, message: Message, seconds: float) -> None:
        later = {"attempts": message.attempts + 1, "due_at": time.time() + seconds}
        connection.execute(webhooks.update().filter_by(id=message.id).values(later))

    @transaction
    def remove(self, connection: sa.Connection, message: Message) -> None:
        connection.execute(webhooks.delete().filter_by(id=message.id))
