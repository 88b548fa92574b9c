"""The server's figures for Prometheus."""

from __future__ import annotations

from collections.abc import Iterator

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from online_tk.streaming.server.service import Service

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0)
_RARE_EVENTS = ("corrected", "forgotten", "relabelled")


class Metrics:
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
