"""Starting a server: its socket, warming the model before that opens, and uvicorn on it."""

from __future__ import annotations

import asyncio
import contextlib
import re
import socket
import sys
import warnings
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from online_tk.streaming.server.requests import is_loopback
from online_tk.streaming.tasks import MultiLabel, Ranking, Regression, Task, task_of
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError, brief

MAX_CONNECTIONS = 1000
IDLE_SECONDS = 5.0  # For a connection to send a request's headers, or to take more of an answer.
_MAX_HEADERS = 64 << 10
# Java's client offers HTTP/2 by default, and the parser drops the body of such a request.
_OFFER = re.compile(rb"\n[Uu]pgrade(?=: *h2c\r)")
_SHUTDOWN_SECONDS = 15
# A small request gives up Python's lock many times, and each time waits so long for a busy thread.
_SWITCH_SECONDS = 0.0005
_STEPS = 24  # Of warming.
_BUDGET = 8  # Small enough that the steps include evictions.


def bound_socket(host: str, port: int, *, has_token: bool) -> socket.socket:
    """A socket that refuses connections until `serve`, so that nobody meets a cold model."""
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError):
        raise InputError(f"there is no host called {brief(host)}") from None
    if not has_token and not is_loopback(str(address[0])):
        raise InputError(
            f"other machines could reach {host}, so the server needs a token: "
            "set ONLINE_TK_TOKEN, or give --token-file"
        )
    # asyncio turns off Nagle's delay only for a socket that is known to be TCP.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        # On Windows, SO_REUSEADDR would let another program take the port.
        option = getattr(socket, "SO_EXCLUSIVEADDRUSE", socket.SO_REUSEADDR)
        listener.setsockopt(socket.SOL_SOCKET, option, 1)
        listener.bind(address)
    except OSError as error:
        listener.close()
        raise OSError(error.errno, error.strerror, f"{host}, port {port}") from None
    return listener


def serve(app: Any, listener: socket.socket, on_ready: Callable[[str], None]) -> None:
    """Answer until SIGINT or SIGTERM, and finish the requests in hand. `on_ready` gets the URL."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        http=_Connection,
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    sys.setswitchinterval(_SWITCH_SECONDS)
    host, port, *_ = listener.getsockname()
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    _Server(config, lambda: on_ready(url)).run([listener])


class _Connection(HttpToolsProtocol):
    """Limits idle time and headers. uvicorn's own timer starts only after an answer, any byte stops
    it for good, and its quick parser takes headers of any length.
    """

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._standing: tuple[Any, int] | None = None
        self._timer: asyncio.Handle = self.loop.call_soon(self._watch)
        self._unended = 0  # The bytes since the last piece of a body, or the end of a request.

    def data_received(self, data: bytes) -> None:
        self._unended += len(data)
        super().data_received(_OFFER.sub(b"\nIgnored", data))
        if self._unended > _MAX_HEADERS:
            self.transport.abort()

    def on_body(self, body: bytes) -> None:
        self._unended = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._unended = 0
        super().on_message_complete()

    def connection_lost(self, error: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(error)

    def _watch(self) -> None:
        """Close if no request has been in hand, and nothing was taken, since the last look."""
        is_at_work = self.cycle and not self.cycle.response_complete and not self.flow.write_paused
        standing = None if is_at_work else (self.cycle, self.transport.get_write_buffer_size())
        if standing is not None and standing == self._standing:
            self.transport.abort()
        self._standing = standing
        self._timer = self.loop.call_later(IDLE_SECONDS, self._watch)


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, on_ready: Callable[[], None]) -> None:
        super().__init__(config)
        self._on_ready = on_ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_ready()


def warm_up(task: Task, fields: Iterable[Hashable]) -> None:
    """Take a blank clone of the model through each kind of step. The model itself learns nothing.

    `fields` are those that its kernel names. The examples are made up, as text, trees and
    numbers in turn, and those that the model refuses are passed over.
    """
    names = [name for name in fields if name is not None]
    counts_examples = getattr(task.model, "budget_unit", "examples") == "examples"
    small = {"budget": _BUDGET} if hasattr(task.model, "budget") and counts_examples else {}
    clone = task_of(task.model.clone(small), task.labels)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for step in range(_STEPS):
            pairs = zip(*(_examples(step + own, names, task) for own in (0, 1)), strict=True)
            for x, other in pairs:
                with contextlib.suppress(InputError):
                    _step(task, clone, x, other, step)


def _examples(step: int, names: list[Hashable], task: Task) -> list[dict[Any, Any]]:
    text = f"Is request {step} ready yet?"
    if task.named_fields:
        spans = getattr(task.model, "spans", None)
        return [dict.fromkeys(task.named_fields, text) | ({spans: [[0, 2]]} if spans else {})]
    tree = Tree.parse(f"(S (V is) (NP (N request) (CD n{step})) (A ready{step % 3}))")
    return [
        {"text": text},
        {"text": text} | dict.fromkeys(names or ["tree"], tree),
        dict.fromkeys(names, {f"f{step}": 1.0}) or {f"f{step}": 1.0},  # noqa: RUF024
    ]


def _step(task: Task, clone: Task, x: Any, other: Any, step: int) -> None:
    y: Any = f"class {step % 3}"
    if isinstance(task, MultiLabel):
        y = {y: True}
    elif isinstance(task, Regression):
        y = float(step % 3)
    clone.predict(x)
    if isinstance(task, Ranking):
        clone.learn([x, other], [1, 0])
    else:
        clone.learn(x, y)
    if step == _STEPS - 1:
        for _ in range(3):  # Predictions in a row take another path than one before a label.
            task.predict(x)
            clone.predict(x)
        if hasattr(clone.model, "correct"):
            clone.correct(x, y)
        clone.require("explain_one")(x)
        clone.model.frozen().forget(x)
