"""An API process. The first of a node leads: it supervises the others and says when the node is ready."""

import gc
import logging
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn

from ensembles import warm_up

from .child import when_parent_dies
from .counters import Counters
from .launch import Node
from .logs import announcing_compilation, configure_logging
from .services import Services, open_services
from .supervisor import Supervisor
from .web.application import create_app

_DRAIN_SECONDS = 10
# While a large request runs on a thread, the event loop waits this long each time that it needs the GIL.
_SWITCH_SECONDS = 0.0002

logger = logging.getLogger(__name__)


def lead(node: Node, supervisor: Supervisor) -> None:
    """Answers from the start, so that a probe can tell a node that compiles from a dead one."""

    def get_ready() -> None:
        try:
            with announcing_compilation("prediction"):
                server.warm()
            supervisor.wait_until_started()
        except Exception:
            logger.exception("Comitia could not start")
            server.should_exit = True
            return
        node.is_ready.value = True
        logger.info("Comitia is ready: %s/docs", url)

    host, port, *_ = node.listener.getsockname()
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    with _open_server(node, 0) as server:
        server.on_shutdown = supervisor.ask_to_stop
        threading.Thread(target=get_ready, name="warm-up", daemon=True).start()
        server.serve_node()
    # A signal would have ended the process by now.
    sys.exit(1)


def follow(node: Node, index: int, on_ready: Callable[[], object]) -> None:
    """Takes no connection before it is warm, so that a restart slows no request."""
    signal.signal(signal.SIGINT, lambda *_: sys.exit())
    when_parent_dies(lambda: signal.raise_signal(signal.SIGTERM))
    with _open_server(node, index) as server:
        server.warm()
        on_ready()
        while not node.is_ready.value:
            time.sleep(0.01)
        server.serve_node()


@contextmanager
def _open_server(node: Node, index: int) -> Iterator["_Server"]:
    configure_logging()
    sys.setswitchinterval(_SWITCH_SECONDS)
    # Uvicorn raises the signal again once it has stopped, which by default would skip all clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with open_services(node.settings, lambda: node.is_ready.value) as services:
        yield _Server(services, node.listener, Counters(node.counts, index))


class _Server(uvicorn.Server):
    def __init__(self, services: Services, listener: socket.socket, counters: Counters) -> None:
        self.on_shutdown: Callable[[], None] = lambda: None
        self._services = services
        self._listener = listener
        self._counts = counters.own
        config = uvicorn.Config(
            create_app(services, counters),
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        super().__init__(config)

    def warm(self) -> None:
        warm_up()
        # Otherwise each full collection walks every imported module, and stalls requests for 100 ms.
        gc.freeze()

    def serve_node(self) -> None:
        # The event loop takes over the socket that it is given, and a restarted process needs one too.
        self.run([self._listener.dup()])

    async def on_tick(self, counter: int) -> bool:
        self._counts.loaded_models, self._counts.loaded_bytes = self._services.cache.usage
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.on_shutdown()
        self._listener.close()
        self._services.jobs.release_waiters()
        await super().shutdown(sockets)
