"""The API process."""

import gc
import logging
import signal
import socket
import sys
import threading

import uvicorn

from ensembles import warm_up

from .logs import announcing_compilation, configure_logging
from .services import Services, open_services
from .settings import Settings
from .web.application import create_app
from .worker.supervisor import Supervisor

_DRAIN_SECONDS = 10
# While a large request runs on a thread, the event loop waits this long each time that it needs the GIL.
_SWITCH_SECONDS = 0.0002

logger = logging.getLogger(__name__)


def run(settings: Settings, host: str, port: int, supervisor: Supervisor) -> None:
    configure_logging()
    sys.setswitchinterval(_SWITCH_SECONDS)
    # Uvicorn raises the signal again once it has stopped, which by default would skip all clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with open_services(settings) as services:
        server = _Server(services, supervisor, host, port)
        server.run()
    if server.has_failed:
        sys.exit(1)


class _Server(uvicorn.Server):
    def __init__(self, services: Services, supervisor: Supervisor, host: str, port: int) -> None:
        self.has_failed = False
        self._services = services
        self._supervisor = supervisor
        self._ready = threading.Event()
        config = uvicorn.Config(
            create_app(services, self._ready.is_set),
            host=host,
            port=port,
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

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        threading.Thread(target=self._get_ready, name="warm-up", daemon=True).start()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._services.jobs.release_waiters()
        await super().shutdown(sockets)

    def _get_ready(self) -> None:
        try:
            with announcing_compilation("prediction"):
                warm_up(training=False)
            if not self._supervisor.wait_until_started():
                raise RuntimeError("a worker ended as it started")
        except Exception:
            logger.exception("Comitia could not start")
            self.has_failed = self.should_exit = True
            return
        # Otherwise each full collection walks every imported module, and stalls requests for 100 ms.
        gc.freeze()
        self._ready.set()
        logger.info("Comitia is ready: http://%s:%d/docs", self.config.host, self.config.port)
