"""Prometheus metrics.

A resource's series are made from its status at each scrape. So they survive a restart, move with
the leadership, and go when the resource goes.
"""

from collections.abc import Callable, Iterable, Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.registry import Collector

from periodicjob.api.status import Status
from periodicjob.api.times import SECOND

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4

Statuses = Iterable[tuple[str, str, Status | None]]
"""The namespace, name and status of each resource that this replica leads; None if unreadable."""

_RESOURCE = ("namespace", "periodicjob")
_UNREADABLE = {"ready": 0, "healthy": 0}
"""All that is exported of a status that can't be read. Zeros for the rest would be untrue."""

_registry = CollectorRegistry()
ProcessCollector(registry=_registry)
_leader = Gauge("periodicjob_leader", "1 on the replica that holds the Lease.", registry=_registry)
_requests_available = Gauge(
    "periodicjob_requests_available",
    "0 if PeriodicJobRuns can't be watched, for lack of their CRD or of the rights.",
    registry=_registry,
)
_requests_available.set(1)
_api_errors = Counter(
    "periodicjob_api_errors",
    "Requests to the API server that failed, by HTTP status; 0 if there was no answer.",
    ["code"],
    registry=_registry,
)
_lateness = Histogram(
    "periodicjob_run_lateness_seconds",
    "From a run's due time to its start.",
    ["engine"],
    buckets=(0.002, 0.01, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 60, 120, 300, 900),
    registry=_registry,
)
_duration = Histogram(
    "periodicjob_run_duration_seconds",
    "From a run's start to its end.",
    ["engine"],
    buckets=(0.01, 0.1, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 12 * 3600),
    registry=_registry,
)


def set_leading(leading: bool) -> None:
    _leader.set(leading)


def set_requests_available(available: bool) -> None:
    _requests_available.set(available)


def count_api_error(code: int) -> None:
    _api_errors.labels(code).inc()


def observe_lateness(engine: str, lateness: int) -> None:
    _lateness.labels(engine).observe(max(lateness, 0) / SECOND)


def observe_duration(engine: str, duration: int) -> None:
    _duration.labels(engine).observe(max(duration, 0) / SECOND)


def render(statuses: Callable[[], Statuses]) -> bytes:
    """Return the body of /metrics. For many resources that takes a while, so use a thread."""
    return generate_latest(_registry) + generate_latest(_Resources(statuses))


class _Resources(Collector):
    def __init__(self, statuses: Callable[[], Statuses]) -> None:
        self._statuses = statuses

    def collect(self) -> Iterator[Metric]:
        statuses = list(self._statuses())
        runs = CounterMetricFamily(
            "periodicjob_runs", "Slots and manual runs, by result.", labels=(*_RESOURCE, "result")
        )
        for namespace, name, status in statuses:
            # Zeros too, or increase() would not see the first of a result.
            for result, count in status.totals if status else ():
                runs.add_metric((namespace, name, result), count)
        yield runs
        yield from _recovery_metrics(statuses)
        for metric, description, read in _GAUGES:
            gauge = GaugeMetricFamily(f"periodicjob_{metric}", description, labels=_RESOURCE)
            for namespace, name, status in statuses:
                value = read(status) if status else _UNREADABLE.get(metric)
                if value is not None:
                    gauge.add_metric((namespace, name), value)
            yield gauge


def _recovery_metrics(statuses: Statuses) -> list[Metric]:
    """Return the metrics of which a healthy resource that uses no such feature has no series."""

    def gauge(name: str, description: str, *labels: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(f"periodicjob_{name}", description, labels=(*_RESOURCE, *labels))

    retries = CounterMetricFamily(
        "periodicjob_retries", "Failed attempts that did not end their run.", labels=_RESOURCE
    )
    retrying = gauge("retrying_runs", "Runs that have had a failed attempt, and are not over.")
    waiting = gauge("waiting_runs", "Runs that are due and waiting, if there are any.")
    paused = gauge("paused", "1 while pauseAfterFailures keeps slots from running.")
    expected = gauge("success_expected_by_timestamp_seconds", "When expectSuccessWithin runs out.")
    unhealthy = gauge("unhealthy_reason", "1 while the Healthy condition is false.", "reason")
    for namespace, name, status in statuses:
        if not status:
            continue
        labels = namespace, name
        if status.retries is not None:
            retries.add_metric(labels, status.retries)
            retrying.add_metric(labels, sum(run.current_attempt > 1 for run in status.active))
        if status.waiting_count:
            waiting.add_metric(labels, status.waiting_count)
        if status.paused:
            paused.add_metric(labels, 1)
        if status.success_expected_by is not None:
            expected.add_metric(labels, status.success_expected_by / SECOND)
        for each in status.conditions:
            if each.status == "False" and each.type == "Healthy":
                unhealthy.add_metric((*labels, each.reason), 1)
    return [retries, retrying, waiting, paused, expected, unhealthy]


def _holds(status: Status, condition: str) -> bool | None:
    known = (each for each in status.conditions if each.status != "Unknown")
    return next((each.status == "True" for each in known if each.type == condition), None)


def _seconds(milliseconds: int | None) -> float | None:
    return None if milliseconds is None else milliseconds / SECOND


def _last_duration(status: Status) -> float | None:
    run = status.last_run
    if run is None or run.start_time is None or run.completion_time is None:
        return None
    return (run.completion_time - run.start_time) / SECOND


_GAUGES: list[tuple[str, str, Callable[[Status], float | None]]] = [
    ("ready", "The Ready condition.", lambda status: _holds(status, "Ready")),
    ("healthy", "The Healthy condition.", lambda status: _holds(status, "Healthy")),
    ("active_runs", "Runs in progress.", lambda status: status.active_count),
    (
        "consecutive_failures",
        "Failed or lost runs since the last success.",
        lambda status: status.consecutive_failures,
    ),
    (
        "last_success_timestamp_seconds",
        "When a run last succeeded.",
        lambda status: _seconds(status.last_successful_time),
    ),
    (
        "next_run_timestamp_seconds",
        "When the next run is due.",
        lambda status: _seconds(status.next_run_time),
    ),
    ("last_run_duration_seconds", "How long the last run took.", _last_duration),
]
