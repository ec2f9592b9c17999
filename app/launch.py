"""`comitia serve`: one port, the API processes that share it, and the workers."""

import gc
import os
import socket
from collections.abc import Callable
from ctypes import c_bool
from functools import partial
from ipaddress import ip_address
from typing import NamedTuple

from .child import SPAWN
from .counters import Counters, ProcessCounts
from .errors import Conflict, Invalid
from .names import new_id
from .settings import Settings
from .supervisor import Supervisor, Task
from .worker import process as worker

# With the usual 700, collecting takes a tenth of the start, and interrupts every batch of 1,000 rows.
_OBJECTS_PER_COLLECTION = 20_000


class Node(NamedTuple):
    """What the API processes share."""

    settings: Settings
    listener: socket.socket
    counts: list[ProcessCounts]
    is_ready: c_bool


def serve(settings: Settings, host: str, port: int, workers: int, processes: int) -> None:
    with _bind(host, port, settings.has_keys) as listener:
        node = Node(settings, listener, Counters.allocate(processes), SPAWN.RawValue(c_bool))
        # Under the same id, a restarted worker takes back its own job at once.
        worker_ids = [new_id() for _ in range(workers)]
        tasks: dict[str, Task] = {f"Worker {id_}": partial(worker.run, settings, id_) for id_ in worker_ids}
        tasks |= {f"API process {index}": partial(_follow, node, index) for index in range(1, processes)}
        # The others start first, so that their imports overlap with this one's.
        with Supervisor(tasks) as supervisor:
            gc.set_threshold(_OBJECTS_PER_COLLECTION)
            from .server import lead

            lead(node, supervisor)


def _follow(node: Node, index: int, on_ready: Callable[[], object]) -> None:
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    from .server import follow

    follow(node, index, on_ready)


def _bind(host: str, port: int, has_keys: bool) -> socket.socket:
    """Connections are refused until a server listens on the socket."""
    try:
        # IPv4 first, for a name such as localhost that has both kinds of address.
        family, kind, protocol, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        if not has_keys and not ip_address(address[0]).is_loopback:
            raise Invalid(
                "keys_required",
                f"Other machines could reach {host}, so Comitia needs API keys there. Set COMITIA_API_KEYS "
                "to a long random secret, such as the output of `openssl rand -hex 24`.",
            )
        listener = socket.socket(family, kind, protocol)
        # On Windows this option would let two servers share a port.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        raise Conflict("cannot_listen", f"Cannot listen on {host}, port {port}: {error}.") from None
    return listener
