"""The routes, as an ASGI application, and their figures for Prometheus."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from typing import Any

import prometheus_client as prometheus
from fastapi import FastAPI, Request, Response
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from online_tk.io.formats.base import Options
from online_tk.streaming.answers import json_line
from online_tk.streaming.server import requests, schemas
from online_tk.streaming.server.requests import MAX_BODY, Body, Refusal
from online_tk.streaming.server.service import Service
from online_tk.streaming.tasks.base import Fields
from online_tk.utils.errors import InputError

BODY_SECONDS = 10.0
# A body with more bytes or more objects than these is large.
_SMALL_BYTES = 16 << 10
_SMALL_RECORDS = 16
_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0)
_RARE_EVENTS = ("corrected", "forgotten", "relabelled")
_HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
_STATUS_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}

_Work = Callable[[bytes], Any]  # From a request's body to its answer.


def create_app(service: Service, options: Options, token: str | None, max_pending: int) -> ASGIApp:
    api = FastAPI(
        title="online-tk",
        version=metadata.version("online_tk"),
        docs_url=None,  # Those pages would fetch scripts from elsewhere.
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={HTTPException: _routing_error},
        generate_unique_id_function=lambda route: route.name,
    )
    figures = _Metrics(service)

    def of_records(route: Callable[[Body], list[Fields]], labelled: bool = False) -> _Work:
        def work(data: bytes) -> Any:
            body = requests.read_body(data, options, labelled=labelled)
            results = route(body)
            return results if body.is_list else results[0]

        return work

    # Each has its own queue, so that no answer waits behind labels or explanations. Several
    # threads take labels, since each spends most of its time waiting for a sync that they share.
    answers = _Queue(of_records(service.predict), max_pending)
    labels = _Queue(of_records(service.learn, labelled=True), max_pending, threads=8)
    erasures = _Queue(of_records(service.forget), max_pending, threads=4)
    explanations = _Queue(of_records(service.explain), max_pending)
    renamings = _Queue(lambda data: service.relabel(requests.read_json(data)), max_pending)

    @api.post("/predict")
    async def predict(request: Request) -> Response:
        """Answer. A record with an id is kept for its label. Nothing is learned."""
        return await answers.respond(request)

    @api.post("/learn")
    async def learn(request: Request) -> Response:
        """Learn a label, or replace that of a recent id. 200 means that it survives a kill."""
        return await labels.respond(request)

    @api.post("/forget")
    async def forget(request: Request) -> Response:
        """Erase an example, given whole or by its id. 200 means that it has left the disk."""
        return await erasures.respond(request)

    @api.post("/relabel")
    async def relabel(request: Request) -> Response:
        """Rename, merge or drop classes. 200 means that it survives a kill."""
        return await renamings.respond(request)

    @api.post("/explain")
    async def explain(request: Request) -> Response:
        """Give the reasons for the answer to an example, given whole or by its id."""
        return await explanations.respond(request)

    @api.get("/health")
    async def health(request: Request) -> Response:
        """The status, which needs no token, and the counts. 503 while checkpoints fail."""
        is_well = service.checkpoint_error is None
        report: Fields = {"status": "ok" if is_well else "cannot save"}
        if requests.has_token(request.headers, token):
            report |= service.counts()
        return _json(report, 200 if is_well else 503)

    @api.get("/metrics")
    def metrics() -> Response:
        """Figures in Prometheus's text format."""
        return Response(figures.text(), media_type=_METRICS_TYPE, headers=_HEADERS)

    description = api.openapi()  # FastAPI keeps this very dict, and serves it.
    schemas.describe(description, has_token=token is not None)
    return _Gate(api, {*description["paths"], "/openapi.json"}, token, figures)


class _Gate:
    """Checks the caller before any route, sends refusals, and counts the requests."""

    def __init__(
        self, app: ASGIApp, routes: Collection[str], token: str | None, figures: _Metrics
    ) -> None:
        self._app = app
        self._routes = routes
        self._token = token
        self._figures = figures

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        path = scope["path"].removesuffix("/")
        route = path if path in self._routes else "other"
        # uvicorn knows from its own copy of the scope to send no body for HEAD.
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        scope = {**scope, "path": path or "/", "method": method}

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._figures.observe(route, message["status"], time.perf_counter() - started)
            await send(message)

        headers = Headers(scope=scope)
        try:
            requests.check_caller(headers, self._token)
            if route != "/health":
                requests.check_token(headers, self._token)
        except Refusal as refusal:
            await _refused(refusal)(scope, receive, counted)
        else:
            await self._app(scope, receive, counted)


class _Queue:
    """A route's requests. Large ones have a thread apart, and one too many is refused at once."""

    def __init__(self, work: _Work, limit: int, *, threads: int = 1) -> None:
        self._work = work
        self._limit = limit
        self._small = ThreadPoolExecutor(threads)
        self._large = ThreadPoolExecutor(1)
        self._pending = 0  # Only the event loop's thread counts.

    async def respond(self, request: Request) -> Response:
        self._pending += 1
        try:
            requests.check_json(request.headers)
            if self._pending > self._limit:
                raise Refusal(503, "the server is overloaded: try again")
            data = await _body_of(request)
            is_small = len(data) <= _SMALL_BYTES and data.count(b"{") <= _SMALL_RECORDS
            threads = self._small if is_small else self._large
            return await asyncio.wrap_future(threads.submit(self._response, data))
        except Refusal as refusal:
            return _refused(refusal)
        finally:
            self._pending -= 1

    def _response(self, data: bytes) -> Response:
        try:
            return _json(self._work(data))
        except OSError as error:
            raise Refusal(503, f"the server cannot write: {error.strerror or error}") from None
        except (InputError, ImportError) as error:
            raise Refusal(500, error) from None


async def _body_of(request: Request) -> bytes:
    too_large = Refusal(413, f"the body is larger than {MAX_BODY >> 20} MiB, the limit")
    if int(request.headers.get("content-length", 0)) > MAX_BODY:
        raise too_large
    data = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for piece in request.stream():
                data += piece
                if len(data) > MAX_BODY:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise Refusal(408, f"the body did not arrive within {BODY_SECONDS:g} seconds") from None
    return bytes(data)


async def _routing_error(request: Request, error: Any) -> Response:
    cause = f"{error.detail.lower()}: /openapi.json describes the routes"
    response = _refused(Refusal(error.status_code, cause))
    response.headers.update(error.headers or {})
    return response


def _refused(refusal: Refusal) -> Response:
    return _json({"error": str(refusal)}, refusal.status)


def _json(value: Any, status: int = 200) -> Response:
    headers = _HEADERS | _STATUS_HEADERS.get(status, {})
    return Response(json_line(value) + "\n", status, headers, "application/json")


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
