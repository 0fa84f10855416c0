"""The CronJobs that `eject` makes of a PeriodicJob, and what it refuses to leave behind."""

import pytest

from harness import periodic_job
from periodicjob.api import names
from periodicjob.cli.migration.eject import _as_cron_jobs
from periodicjob.cli.migration.left_behind import what_would_stop


@pytest.mark.parametrize(("zone", "is_exact"), [("UTC", True), ("Europe/Berlin", False)])
def test_only_a_cron_job_that_clock_changes_upset_gets_a_warning(zone, is_exact):
    found = periodic_job("report", schedule="30 2 * * *", timeZone=zone)
    found["metadata"] |= {
        "namespace": "default",
        "uid": "a",
        "creationTimestamp": "2026-01-01T00:00:00Z",
        "annotations": {names.HELM_RELEASE: "shop"},
    }
    [cron_job] = _as_cron_jobs(found, "", warnings := [])
    assert cron_job["spec"]["schedule"] == "30 2 * * *"
    beginnings = [each.partition(",")[0] for each in warnings]
    assert beginnings == ([] if is_exact else ["It goes back to the chart's CronJob"])


def test_what_only_the_operator_does_is_named():
    etl = periodic_job("etl", onSuccess=["report"], expectSuccessWithin="2h", onFailure=[])
    report, other = periodic_job("report"), periodic_job("other", historyLimit=3)

    def losses(found):
        return [each.split(":")[0].split(",")[0] for each in what_would_stop(found, [etl, report])]

    assert losses(etl) == ["spec.onSuccess", "spec.expectSuccessWithin"]
    assert losses(report) == ["onSuccess of etl names it"]
    assert losses(other) == []
