"""The routes, as a bare ASGI application, and their figures for Prometheus."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import orjson
import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from online_tk.io.formats.base import Options
from online_tk.streaming.answers import json_line
from online_tk.streaming.feeds.source import log
from online_tk.streaming.server import requests, schemas
from online_tk.streaming.server.requests import MAX_BODY, Body, Refusal
from online_tk.streaming.server.service import Outcome, Service, each
from online_tk.utils.errors import InputError

BODY_SECONDS = 10.0
# A body with more bytes or more objects than these is large.
_SMALL_BYTES = 16 << 10
_SMALL_RECORDS = 16
_TOGETHER = 64  # The small requests that are taken at once.
_METRICS_TYPE = b"text/plain; version=0.0.4; charset=utf-8"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0)
_RARE_EVENTS = ("corrected", "forgotten", "relabelled")
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]
_STATUS_HEADERS = {401: [(b"www-authenticate", b"Bearer")], 503: [(b"retry-after", b"1")]}
_READ_ONLY = ("/health", "/metrics", "/openapi.json")

_Receive = Callable[[], Awaitable[Mapping[str, Any]]]
_Reply = tuple[int, bytes]  # A status and a body.
_Work = Callable[[list[bytes]], list[Any]]  # From bodies to their answers or refusals.


class App:
    """No framework is used, since one would cost more for each request than the model does."""

    def __init__(self, service: Service, options: Options, token: str | None, limit: int) -> None:
        self._service = service
        self._token = token
        self._limit = limit
        self._metrics = _Metrics(service)
        self._description = schemas.description(service.live.task, has_token=token is not None)
        questions = requests.reading(options, labelled=False)
        labels = requests.reading(options, labelled=True)
        explain = functools.partial(each, service.explain)
        relabel = functools.partial(each, lambda data: service.relabel(requests.read_json(data)))
        works: dict[str, tuple[_Work, int]] = {
            "/predict": (_of_records(service.predict, questions), _TOGETHER),
            "/learn": (_of_records(service.learn, labels), _TOGETHER),
            "/forget": (_of_records(service.forget, questions), _TOGETHER),
            "/explain": (_of_records(explain, questions), 1),
            "/relabel": (relabel, 1),
        }
        # No answer waits behind labels or explanations, and no small request behind a large one.
        self._small = {route: _Queue(work, most) for route, (work, most) in works.items()}
        self._large = {route: _Queue(work, 1) for route, (work, _) in works.items()}
        self._pending = dict.fromkeys(works, 0)

    async def __call__(self, scope: Any, receive: _Receive, send: Callable[[Any], Any]) -> None:
        started = time.perf_counter()
        route = scope["path"].removesuffix("/")
        if route not in self._pending and route not in _READ_ONLY:
            route = "other"
        allowed = "GET, HEAD" if route in _READ_ONLY else "POST"
        headers = {
            key.decode("latin-1"): value.decode("latin-1") for key, value in scope["headers"]
        }
        try:
            self._check(route, headers, scope["method"] in allowed.split(", "))
            if route in _READ_ONLY:
                status, body = await self._get(route, headers)
            else:
                status, body = await self._post(route, headers, receive)
        except Refusal as refusal:
            status, body = _reply(refusal)
        kind = _METRICS_TYPE if (route, status) == ("/metrics", 200) else b"application/json"
        own = [(b"content-length", b"%d" % len(body)), (b"content-type", kind), *_HEADERS]
        own += [(b"allow", allowed.encode())] if status == 405 else _STATUS_HEADERS.get(status, [])
        self._metrics.observe(route, status, time.perf_counter() - started)
        await send({"type": "http.response.start", "status": status, "headers": own})
        await send({"type": "http.response.body", "body": body})

    def _check(self, route: str, headers: Mapping[str, str], has_method: bool) -> None:
        requests.check_caller(headers, self._token)
        if route != "/health" and not requests.has_token(headers, self._token):
            raise Refusal(401, "the token is missing or wrong: send Authorization: Bearer TOKEN")
        if route == "other":
            raise Refusal(404, "not found: /openapi.json describes the routes")
        if not has_method:
            raise Refusal(405, "method not allowed: /openapi.json describes the routes")

    async def _get(self, route: str, headers: Mapping[str, str]) -> _Reply:
        if route == "/metrics":  # It takes a lock, for which the loop must not wait.
            return 200, await asyncio.to_thread(self._metrics.text)
        if route == "/openapi.json":
            return _reply(self._description)
        is_well = self._service.checkpoint_error is None
        counts = self._service.counts() if requests.has_token(headers, self._token) else {}
        report = {"status": "ok" if is_well else "cannot save", **counts}
        return 200 if is_well else 503, _json(report)

    async def _post(self, route: str, headers: Mapping[str, str], receive: _Receive) -> _Reply:
        requests.check_json(headers)
        if self._pending[route] >= self._limit:
            raise Refusal(503, "the server is overloaded: try again")
        self._pending[route] += 1
        try:
            data = await _body(headers, receive)
            is_small = len(data) <= _SMALL_BYTES and data.count(b"{") <= _SMALL_RECORDS
            return await (self._small if is_small else self._large)[route].reply_to(data)
        finally:
            self._pending[route] -= 1


class _Queue:
    """Requests that wait for one thread, which takes up to `most` of them at a time."""

    def __init__(self, work: _Work, most: int) -> None:
        self._work = work
        self._most = most
        self._thread = ThreadPoolExecutor(1)
        self._waiting: list[tuple[bytes, asyncio.Future[_Reply]]] = []
        self._serving: asyncio.Task[None] | None = None

    def reply_to(self, data: bytes) -> asyncio.Future[_Reply]:
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((data, future))
        if self._serving is None or self._serving.done():
            self._serving = asyncio.create_task(self._serve())
        return future

    async def _serve(self) -> None:
        while taken := self._waiting[: self._most]:
            del self._waiting[: self._most]
            working = self._thread.submit(self._replies, [data for data, _ in taken])
            replies = await asyncio.wrap_future(working)
            for (_, future), reply in zip(taken, replies, strict=True):
                if not future.cancelled():
                    future.set_result(reply)

    def _replies(self, bodies: list[bytes]) -> list[_Reply]:
        try:
            return list(map(_reply, self._work(bodies)))
        except OSError as error:
            refusal = Refusal(503, f"the server cannot write: {error.strerror or error}")
        except (InputError, ImportError) as error:
            refusal = Refusal(500, error)
        except Exception:  # The requests that wait must still get their turn.
            log.exception("a request has failed")
            refusal = Refusal(500, "the request has failed: see the server's log")
        return [_reply(refusal)] * len(bodies)


def _of_records(route: Callable[[list[Body]], list[Outcome]], options: Options) -> _Work:
    def work(datas: list[bytes]) -> list[Any]:
        found = each(lambda data: requests.read_body(data, options), datas)
        bodies = {place: body for place, body in enumerate(found) if isinstance(body, Body)}
        for (place, body), outcome in zip(bodies.items(), route([*bodies.values()]), strict=True):
            found[place] = outcome if body.is_list or isinstance(outcome, Refusal) else outcome[0]
        return found

    return work


async def _body(headers: Mapping[str, str], receive: _Receive) -> bytes:
    data = bytearray()
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(BODY_SECONDS):
            message: Mapping[str, Any] = {"more_body": True}
            while "more_body" in message:  # It is not there once the client has left.
                if max(len(data), int(headers.get("content-length", 0))) > MAX_BODY:
                    raise Refusal(413, f"the body is larger than {MAX_BODY >> 20} MiB, the limit")
                if not message["more_body"]:
                    return bytes(data)
                message = await receive()
                data += message.get("body", b"")
    raise Refusal(408, f"the body did not arrive within {BODY_SECONDS:g} seconds")


def _reply(outcome: Any) -> _Reply:
    if isinstance(outcome, Refusal):
        return outcome.status, _json({"error": str(outcome)})
    return 200, _json(outcome)


def _json(value: Any) -> bytes:
    """As `json_line`, but with no spaces, and much sooner where there are many numbers."""
    with contextlib.suppress(TypeError):  # Such as for a tuple as a key.
        data = orjson.dumps(value, option=orjson.OPT_NON_STR_KEYS | orjson.OPT_APPEND_NEWLINE)
        if data.isascii():
            return data
    return f"{json_line(value)}\n".encode()


class _Metrics:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._registry = prometheus.CollectorRegistry()
        self._requests = prometheus.Counter(
            "online_tk_requests", "Requests answered.", ["route", "status"], registry=self._registry
        )
        self._seconds = prometheus.Histogram(
            "online_tk_request_seconds",
            "The time taken to answer.",
            ["route"],
            buckets=_SECONDS,
            registry=self._registry,
        )
        prometheus.ProcessCollector(registry=self._registry)
        self._registry.register(self)  # type: ignore[arg-type, unused-ignore]

    def observe(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def text(self) -> bytes:
        return prometheus.generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        service = self._service
        counts = dict.fromkeys(_RARE_EVENTS, 0) | service.counts()
        waiting = counts.pop("waiting")
        records = CounterMetricFamily(
            "online_tk_records", "What became of records, in the model's life.", labels=["event"]
        )
        for event, count in counts.items():
            records.add_metric([event], count)
        yield records
        yield CounterMetricFamily("online_tk_checkpoints", "Saves.", service.checkpoints)
        gauges: dict[str, tuple[str, float]] = {
            "waiting": ("Examples that wait for a label.", waiting),
            "classes": ("The model's classes.", len(service.classes())),
            "drift_alarms": ("The drift detector's alarms.", service.live.task.model.drift_alarms),
            "checkpoint_seconds": (
                "The time that the last save took.",
                service.schedule.last_seconds,
            ),
            "checkpoint_failing": ("1 if it failed.", service.checkpoint_error is not None),
        }
        for name, value in service.figures().items():
            if value is not None:
                gauges[name] = ("Of the answers that got labels, since the start.", value)
        for name, (meaning, value) in gauges.items():
            yield GaugeMetricFamily(f"online_tk_{name}", meaning, value)
