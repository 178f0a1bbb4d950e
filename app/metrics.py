"""What `GET /metrics` reports."""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import prometheus_client as prometheus
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from mixergan.translator import Translation

from .jobs.info import Totals

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # where several server processes pool their counts
SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)

prometheus.disable_created_metrics()
REQUESTS = prometheus.Counter(
    "mixergan_requests", "HTTP requests answered", ["route", "model", "status"]
)
CALLERS = prometheus.Counter(
    "mixergan_caller_requests", "Requests with a named key", ["caller", "route", "status"]
)
DURATION = prometheus.Histogram(
    "mixergan_request_seconds", "From headers to last byte", ["route", "model"], buckets=SECONDS
)
QUEUE = prometheus.Gauge(
    "mixergan_queue_depth", "Requests waiting or running", ["model"], multiprocess_mode="livesum"
)
BATCH = prometheus.Histogram(
    "mixergan_batch_size", "The batch that each picture was in", ["model"], buckets=(1, 2, 4, 8, 16)
)
STAGE = prometheus.Histogram(
    "mixergan_stage_seconds", "Time in each stage", ["model", "stage"], buckets=SECONDS
)


@cache
def series(metric: Any, *labels: object) -> Any:
    """Cached, as looking a series up costs more than adding to it. Labels come from fixed sets."""
    return metric.labels(*labels)


def queued(model: str) -> AbstractContextManager[None]:
    return series(QUEUE, model).track_inprogress()


def count_request(route: str, model: str, caller: str, status: int, seconds: float) -> None:
    series(REQUESTS, route, model, status).inc()
    series(DURATION, route, model).observe(seconds)
    if caller:
        series(CALLERS, caller, route, status).inc()


def count_translation(model: str, translation: Translation) -> None:
    if translation.batch_size:
        series(BATCH, model).observe(translation.batch_size)
    for stage, milliseconds in translation.milliseconds.items():
        series(STAGE, model, stage).observe(milliseconds / 1000)


class Collector:
    """This server's metrics, and the jobs' totals, which come from the shared database."""

    def __init__(self, job_totals: Iterable[Totals]) -> None:
        self._job_totals = job_totals

    def collect(self) -> Iterable[prometheus.Metric]:
        pooled = SHARED_FOLDER in os.environ
        yield from (MultiProcessCollector(None) if pooled else prometheus.REGISTRY).collect()
        jobs = GaugeMetricFamily("mixergan_jobs", "Stored jobs", labels=["model", "status"])
        pictures = GaugeMetricFamily(
            "mixergan_job_pictures",
            "Pictures in stored jobs",
            labels=["model", "status", "outcome"],
        )
        for model, status, count, outcomes in self._job_totals:
            jobs.add_metric([model, status], count)
            for outcome, number in outcomes.items():
                pictures.add_metric([model, status, outcome], number)
        yield from (jobs, pictures)
