"""A worker's life. It never imports the engine: its child does the training."""

import logging
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack

from ..child import Child, when_parent_dies
from ..logs import announcing_compilation, configure_logging
from ..settings import Settings

logger = logging.getLogger(__name__)


def run(settings: Settings, worker_id: str, on_ready: Callable[[], object] | None = None) -> None:
    """Train until SIGINT or SIGTERM, and then hand back the job in hand."""
    configure_logging()
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # On another thread, because the handler may interrupt one that holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stopping.set).start())
    when_parent_dies(stopping.set)

    def exit_if_stopping() -> None:
        if stopping.is_set():
            raise SystemExit

    with ExitStack() as stack:
        # The child starts first, so that its imports overlap with these.
        trainer = Child(f"{__package__}.trainer:Trainer", settings)
        stack.callback(trainer.kill)

        from ..blobs import Blobs
        from ..changes import Topic
        from ..database import Database
        from .heartbeat import Heartbeat
        from .queue import Queue
        from .runner import Runner

        database = Database(settings)
        stack.callback(database.close)
        database.migrate()
        queue = Queue(database)
        runner = Runner(database, Blobs(settings), trainer, stopping)
        heartbeat = Heartbeat(database, queue, worker_id, settings.worker_timeout)
        with announcing_compilation("training"):
            trainer.call("ping", on_tick=exit_if_stopping)

        heartbeat.beat()
        stack.callback(heartbeat.leave)
        queue.consume(worker_id, runner.attempt)
        stack.callback(queue.stop)
        stack.callback(runner.wait_until_idle)
        stack.callback(stopping.set)
        stack.enter_context(database.changes.subscription(Topic.QUEUE, queue.wake))
        database.changes.start()
        if on_ready:
            on_ready()
        else:
            logger.info("Worker %s is ready", worker_id)
        heartbeat.run_until(stopping)
