from prometheus_client.parser import text_string_to_metric_families

from periodicjob.api.status import Status
from periodicjob.controller.telemetry import metrics

STATUS = {
    "activeCount": 2,
    "consecutiveFailures": 1,
    "nextRunTime": "1970-01-01T00:02:00.500Z",
    "lastSuccessfulTime": "1970-01-01T00:01:00Z",
    "lastRun": {
        "id": "a",
        "scheduledTime": 0,
        "dueTime": 0,
        "startTime": 0,
        "completionTime": 2500,
    },
    "totals": {"succeeded": 41, "failed": 1, "missed": 7},
    "conditions": [
        {
            "type": type,
            "status": status,
            "reason": "R",
            "observedGeneration": 1,
            "lastTransitionTime": 0,
        }
        for type, status in [("Ready", "True"), ("Healthy", "False")]
    ],
}


def scrape(*statuses):
    families = text_string_to_metric_families(metrics.render(lambda: statuses).decode())
    return [sample for family in families for sample in family.samples]


def of_resources(samples):
    return {
        (sample.name.removeprefix("periodicjob_"), *sample.labels.values()): sample.value
        for sample in samples
        if "periodicjob" in sample.labels
    }


def test_a_status_becomes_series():
    assert of_resources(scrape(("ns", "report", Status.model_validate(STATUS)))) == {
        ("runs_total", "ns", "report", "succeeded"): 41,
        ("runs_total", "ns", "report", "failed"): 1,
        ("runs_total", "ns", "report", "missed"): 7,
        ("runs_total", "ns", "report", "replaced"): 0,
        ("runs_total", "ns", "report", "skipped"): 0,
        ("runs_total", "ns", "report", "lost"): 0,
        ("ready", "ns", "report"): 1,
        ("healthy", "ns", "report"): 0,
        ("unhealthy_reason", "ns", "report", "R"): 1,
        ("active_runs", "ns", "report"): 2,
        ("consecutive_failures", "ns", "report"): 1,
        ("last_success_timestamp_seconds", "ns", "report"): 60,
        ("next_run_timestamp_seconds", "ns", "report"): 120.5,
        ("last_run_duration_seconds", "ns", "report"): 2.5,
    }


def test_attempts_pauses_waiting_runs_and_an_expected_success_add_series():
    run = {"id": "a", "scheduledTime": 0, "dueTime": 0}
    used = {
        "active": [
            run | {"result": "Running", "attempt": 1},
            run | {"result": "Retrying", "attempt": 1},
            run | {"result": "Running", "attempt": 3},
        ],
        "retries": 7,
        "waitingCount": 4,
        "paused": True,
        "successExpectedBy": "1970-01-01T00:03:00Z",
    }
    plain, full = (
        of_resources(scrape(("ns", "etl", Status.model_validate(each)))) for each in ({}, used)
    )
    assert dict(full.items() - plain.items()) == {
        ("retries_total", "ns", "etl"): 7,
        ("retrying_runs", "ns", "etl"): 2,
        ("waiting_runs", "ns", "etl"): 4,
        ("paused", "ns", "etl"): 1,
        ("success_expected_by_timestamp_seconds", "ns", "etl"): 180,
    }


def test_what_is_not_known_has_no_series_and_neither_has_what_is_gone():
    names = {name for name, *_ in of_resources(scrape(("ns", "new", Status())))}
    assert names == {"runs_total", "active_runs", "consecutive_failures"}
    assert of_resources(scrape()) == {}


def test_an_unreadable_status_is_unready_and_unhealthy_and_has_no_totals():
    assert of_resources(scrape(("ns", "odd", None))) == {
        ("ready", "ns", "odd"): 0,
        ("healthy", "ns", "odd"): 0,
    }


def test_lateness_is_in_seconds_and_a_skewed_clock_takes_nothing_off():
    metrics.observe_lateness("Test", 1500)
    metrics.observe_lateness("Test", -400)
    ours = {each.name: each.value for each in scrape() if each.labels == {"engine": "Test"}}
    assert ours["periodicjob_run_lateness_seconds_count"] == 2
    assert ours["periodicjob_run_lateness_seconds_sum"] == 1.5
