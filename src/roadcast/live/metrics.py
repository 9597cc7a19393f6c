"""The service's Prometheus metrics."""

import math

import prometheus_client as prometheus

from roadcast.live.service import Service


class Metrics:
    def __init__(self, service: Service) -> None:
        self._service, self._registry = service, prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=self._registry)
        self.readings = self._counter("readings", "Posted readings, by what became of them.")
        self.batches = self._counter("batches", "Posted batches, by what became of them.")
        self.ingest_seconds = prometheus.Histogram(
            "roadcast_ingest_seconds", "Time to check and store a batch.", registry=self._registry
        )
        self._age = self._gauge("data_age_seconds", "Time since the last real reading.")
        self._stale = self._gauge("feed_stale", "1 unless the feed is alive.")
        self._rejected = self._gauge("model_rejected", "1 if the model file cannot be served.")
        self._failing = self._gauge("failing", "1 while the watch or the webhook fails.", "part")
        self._alerts = self._gauge("open_alerts", "Alerts that have not ended.")
        self._notes = self._gauge("known_notes", "Known inputs that the forecast goes without.")
        self._sensors = self._gauge("sensors", "Sensors, by their health.", "health")

    def exposition(self) -> bytes:
        status, snapshot = self._service.status(), self._service.snapshot()
        self._age.set(math.nan if (age := status["data_age_seconds"]) is None else age)
        self._stale.set(status["status"] != "ok")
        self._rejected.set(status["model_problem"] is not None)
        for part in ("watch", "webhook"):
            self._failing.labels(part).set(status[f"{part}_problem"] is not None)
        self._alerts.set(len(snapshot.open_alerts))
        self._notes.set(len(snapshot.known_notes))
        for health, sensors in snapshot.health_counts.items():
            self._sensors.labels(health).set(sensors)
        return prometheus.generate_latest(self._registry)

    def _counter(self, name: str, text: str) -> prometheus.Counter:
        return prometheus.Counter(f"roadcast_{name}", text, ["outcome"], registry=self._registry)

    def _gauge(self, name: str, text: str, *labels: str) -> prometheus.Gauge:
        return prometheus.Gauge(f"roadcast_{name}", text, labels, registry=self._registry)
