"""A worker's life. It never imports the engine: its child does the training."""

import logging
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack

from ..child import when_parent_dies
from ..logs import announcing_compilation, configure_logging
from ..settings import Settings
from .trainers import Trainers

logger = logging.getLogger(__name__)


def run(settings: Settings, worker_id: str, on_ready: Callable[[], object] | None = None) -> None:
    """Train until SIGINT or SIGTERM, then finish short jobs and hand back long ones."""
    configure_logging()
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # On another thread, because the handler may interrupt one that holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stopping.set).start())
    when_parent_dies(stopping.set)

    with ExitStack() as stack:
        # The child starts first, so that its imports overlap with these.
        trainers = Trainers(settings)
        stack.callback(trainers.kill)

        from ..blobs import Blobs
        from ..changes import Topic
        from ..database import Database
        from .heartbeat import Heartbeat
        from .janitor import Janitor
        from .queue import Queue
        from .runner import Runner
        from .scout import Scout

        database, blobs = Database(settings, connections=2), Blobs(settings)
        stack.callback(database.close)
        database.migrate()
        queue = Queue(database)
        scout = Scout(database, queue, trainers, stopping)
        runner = Runner(database, blobs, trainers, stopping, on_idle=scout.parts_may_wait)
        janitor = Janitor(settings, database, blobs, queue)
        heartbeat = Heartbeat(database, queue, worker_id, settings)
        with announcing_compilation("training"):
            trainers.wait_until_warm(runner.exit_if_stopping)

        heartbeat.beat()
        stack.callback(heartbeat.leave)
        queue.consume(worker_id, runner.attempt)
        stack.callback(queue.stop)
        stack.callback(stopping.set)
        stack.enter_context(database.changes.subscription(Topic.QUEUE, scout.jobs_may_wait))
        stack.enter_context(database.changes.subscription(Topic.PARTS, scout.parts_may_wait))
        database.changes.start()
        threading.Thread(
            target=janitor.run_until,
            args=(stopping, lambda: heartbeat.is_leader),
            name="janitor",
            daemon=True,
        ).start()
        if on_ready:
            on_ready()
        else:
            logger.info("Worker %s is ready", worker_id)
        heartbeat.run_until(lambda: stopping.is_set() and trainers.are_idle)
