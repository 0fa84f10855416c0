"""The alert rules, evaluated by promtool on made-up series with a sample each minute."""

import json

import pytest

from harness import run
from harness.programs import debian_program
from harness.release import CHART

REPORT = {"namespace": "billing", "periodicjob": "report"}
RELEASE = {"namespace": "periodicjob", "job": "a"}


def selector(labels):
    return "{" + ",".join(f'{key}="{value}"' for key, value in labels.items()) + "}"


def series(metric, values, labels=REPORT, pod="one"):
    return {"series": f"periodicjob_{metric}{selector({**labels, 'pod': pod})}", "values": values}


def unhealthy(reason, values):
    return series("unhealthy_reason", values, REPORT | {"reason": reason})


LEADER = series("leader", "1x120", RELEASE)

# Each case: its series, and by minute the alerts that fire with their labels. No other may.
CASES = {
    "a failure, until the next success": (
        [
            LEADER,
            series("consecutive_failures", "0 1x15 0x10"),
            series("healthy", "1 0x15 1x10"),
        ],
        {2: {}, 4: {"Failing": REPORT}, 15: {"Failing": REPORT}, 18: {}},
    ),
    "a failure across a change of leader": (
        [
            LEADER,
            series("consecutive_failures", "1x4 stale"),
            series("consecutive_failures", "_x5 1x10", pod="two"),
        ],
        {5: {"Failing": REPORT}, 6: {"Failing": REPORT}},
    ),
    "a run that can't start": (
        [
            LEADER,
            series("healthy", "0x20"),
            series("consecutive_failures", "0x20"),
            series("active_runs", "1x20"),
        ],
        {4: {}, 6: {"Overdue": REPORT}},
    ),
    "a stuck run": (
        [
            LEADER,
            series("healthy", "1x4 0x20"),
            series("consecutive_failures", "0x25"),
            series("active_runs", "1x25"),
            series("next_run_timestamp_seconds", "86400x25"),
        ],
        {9: {}, 11: {"Overdue": REPORT}},
    ),
    "a stuck run after a failure": (
        [
            LEADER,
            series("healthy", "0x20"),
            series("consecutive_failures", "1x20"),
            series("active_runs", "1x20"),
        ],
        {10: {"Failing": REPORT}},
    ),
    "a missed slot, until the next success": (
        [
            LEADER,
            series("healthy", "1 0x15 1x10"),
            series("consecutive_failures", "0x25"),
            series("active_runs", "0x25"),
            series("next_run_timestamp_seconds", "86400x25"),
        ],
        {7: {"Overdue": REPORT}, 18: {}},
    ),
    "silent timers": (
        [
            LEADER,
            series("ready", "0x20"),
            series("healthy", "0x20"),
            series("consecutive_failures", "0x20"),
        ],
        {6: {"Overdue": REPORT}, 11: {"Overdue": REPORT, "NotReady": REPORT}},
    ),
    "an unreadable status": (
        [
            LEADER,
            series("ready", "1 0x20"),
            series("healthy", "1 0x20"),
            series("consecutive_failures", "2 stale"),
        ],
        {7: {"Overdue": REPORT}, 12: {"Overdue": REPORT, "NotReady": REPORT}},
    ),
    "a next run that stays in the past": (
        [LEADER, series("next_run_timestamp_seconds", "60x20"), series("active_runs", "0x20")],
        {10: {}, 13: {"Overdue": REPORT}},
    ),
    "a slot that waits for a long run": (
        [LEADER, series("next_run_timestamp_seconds", "60x20"), series("active_runs", "1x20")],
        {20: {}},
    ),
    "a run that retries for two hours with slots queued behind it, and then fails": (
        [
            series("leader", "1x130", RELEASE),
            series("retries_total", "1+0.1x130"),
            series("retrying_runs", "1x119 0x10"),
            series("waiting_runs", "20x119 stale"),
            series("next_run_timestamp_seconds", "60x119 86400x10"),
            series("consecutive_failures", "0x119 1x10"),
            series("healthy", "1x119 0x10"),
        ],
        {15: {}, 70: {}, 119: {}, 123: {"Failing": REPORT}, 130: {"Failing": REPORT}},
    ),
    "failures that end in a pause, until an edit": (
        [
            LEADER,
            series("consecutive_failures", "1x4 2x25"),
            series("healthy", "0x30"),
            series("paused", "_x5 1x14 stale"),
            unhealthy("Paused", "_x5 1x14 stale"),
        ],
        {
            4: {"Failing": REPORT},
            5: {"Paused": REPORT},
            19: {"Paused": REPORT},
            23: {"Failing": REPORT},
        },
    ),
    "a forgotten suspension, until a success": (
        [
            LEADER,
            series("consecutive_failures", "0x30"),
            series("healthy", "1x4 0x14 1x10"),
            unhealthy("NoRecentSuccess", "_x5 1x14 stale"),
        ],
        {4: {}, 8: {"NoRecentSuccess": REPORT}, 19: {"NoRecentSuccess": REPORT}, 21: {}},
    ),
    "no recent success because of failures": (
        [
            LEADER,
            series("consecutive_failures", "1x20"),
            series("healthy", "0x20"),
            unhealthy("NoRecentSuccess", "_x5 1x15"),
        ],
        {4: {"Failing": REPORT}, 15: {"Failing": REPORT}},
    ),
    "no recent success because of a stuck run": (
        [
            LEADER,
            series("healthy", "0x25"),
            unhealthy("Stuck", "1x9 stale"),
            unhealthy("NoRecentSuccess", "_x10 1x15"),
        ],
        {6: {"Overdue": REPORT}, 11: {"Overdue": REPORT}, 20: {"Overdue": REPORT}},
    ),
    "a backlog": (
        [LEADER, series("healthy", "1x80"), series("waiting_runs", "10x69 9x10")],
        {59: {}, 61: {"Backlog": REPORT}, 71: {}},
    ),
    "a backlog behind a stuck run": (
        [
            LEADER,
            series("healthy", "0x80"),
            unhealthy("Stuck", "1x80"),
            series("waiting_runs", "50x80"),
        ],
        {70: {"Overdue": REPORT}},
    ),
    "dropped follow-ups": (
        [LEADER, series("healthy", "0x20"), unhealthy("FollowUpsDropped", "1x20")],
        {6: {"Overdue": REPORT}},
    ),
    "no CRD for requests, and a resource with follow-ups": (
        [
            LEADER,
            series("requests_available", "0x29 1x10", RELEASE),
            series("requests_available", "1x40", RELEASE, "two"),
            series("api_errors_total", "0+20x29 580x10", {**RELEASE, "code": "404"}),
            series("healthy", "0x29 1x10"),
            unhealthy("RequestsUnavailable", "1x29 stale"),
        ],
        {9: {}, 25: {"OperatorRequestsUnavailable": RELEASE}, 31: {}},
    ),
    "an invalid spec": ([LEADER, series("ready", "0x20")], {9: {}, 11: {"NotReady": REPORT}}),
    "a hand-over": (
        [series("leader", "1x4 0x20", RELEASE), series("leader", "0x5 1x20", RELEASE, "two")],
        {6: {}, 10: {}},
    ),
    "only standbys": ([series("leader", "0x20", RELEASE)], {4: {"OperatorLeaderless": RELEASE}}),
    "one of two releases gone": (
        [series("leader", "1 stale", RELEASE), series("leader", "1x20", {**RELEASE, "job": "b"})],
        {5: {"OperatorLeaderless": RELEASE}},
    ),
    "no operator at all": ([], {4: {"OperatorLeaderless": {}}}),
    "lasting API errors": (
        [LEADER, series("api_errors_total", "0+60x30", RELEASE)],
        {10: {}, 20: {"OperatorApiErrors": RELEASE}},
    ),
    "a list that keeps timing out": (
        [LEADER, series("api_errors_total", "0+0.6x30", {**RELEASE, "code": "504"})],
        {10: {}, 25: {"OperatorApiErrors": RELEASE}},
    ),
    "a restart of the API server, and one resource over its quota": (
        [
            LEADER,
            series("api_errors_total", "0 200x30", {**RELEASE, "code": "0"}),
            series("api_errors_total", "0+2x30", {**RELEASE, "code": "403"}),
        ],
        {5: {}, 17: {}, 25: {}},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_alerts(case, tmp_path):
    inputs, timeline = CASES[case]
    checks = [
        {
            "expr": 'group without (alertstate, severity) (ALERTS{alertstate="firing"})',
            "eval_time": f"{minute}m",
            "exp_samples": [
                {"labels": selector({"alertname": f"PeriodicJob{name}", **labels}), "value": 1}
                for name, labels in firing.items()
            ],
        }
        for minute, firing in timeline.items()
    ]
    suite = {
        "rule_files": [str(CHART / "files/alerts.yaml")],
        "tests": [{"interval": "1m", "input_series": inputs, "promql_expr_test": checks}],
    }
    (tmp_path / "suite.json").write_text(json.dumps(suite))
    promtool = debian_program("promtool", "prometheus")
    assert "SUCCESS" in run(promtool, "test", "rules", tmp_path / "suite.json").stdout
