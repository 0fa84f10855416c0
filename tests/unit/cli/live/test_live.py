"""Reading a status."""

import pytest

from harness import job_template
from periodicjob.api.status import Result, Run, Status
from periodicjob.cli.live.advice import advice
from periodicjob.cli.live.gone_output import why_output_is_gone
from periodicjob.cli.live.logs import choose_run
from periodicjob.cli.live.related import RelatedObjects
from periodicjob.cli.reading import live_status
from periodicjob.cli.terminal import CommandError


def run(due, name="slot", **fields):
    return Run(id=f"{name}-{due}", scheduled_time=due, due_time=due, **fields)


@pytest.mark.parametrize(
    ("fields", "told"),
    [
        ({"reason": "OOMKilled", "exit_code": 137}, "OOMKilled, exit code 137"),
        ({"reason": "Error", "exit_code": 3, "message": "code 3:\nfull"}, "code 3: full"),
        (
            {"reason": "UnexpectedBody", "http_status": 200, "message": "no"},
            "UnexpectedBody, HTTP 200: no",
        ),
        ({"exit_code": 0}, ""),
    ],
)
def test_a_cause_says_each_fact_once(fields, told):
    assert live_status.cause_of(run(1, **fields)) == told


def test_logs_chooses_by_slot_and_by_attempt():
    third = run(3, result=Result.RUNNING, attempt=3, job="slot-3-a3")
    old = run(1, result=Result.FAILED, job="slot-1")
    history = [run(2, result=Result.SUCCEEDED, job="slot-2")]
    status = Status(active=[third], history=history, last_failure=old)
    for choice, job in [
        ({}, "slot-3-a3"),
        ({"attempt": 1}, "slot-3"),
        ({"failed": True}, "slot-3-a2"),
        ({"slot": 2}, "slot-2"),
        ({"slot": 1, "failed": True}, "slot-1"),
    ]:
        assert choose_run("report", status, **choice).job == job
    with pytest.raises(CommandError, match="no run slot-2 with an attempt 2"):
        choose_run("report", status, run_id="slot-2", attempt=2)


@pytest.mark.parametrize(
    ("template", "fields", "job_exists", "told"),
    [
        ({"pod": {"restartPolicy": "OnFailure"}}, {}, True, "write `restartPolicy: Never`, or set"),
        ({"job": {"activeDeadlineSeconds": 5}}, {"reason": "DeadlineExceeded"}, True, "the pod's"),
        ({"job": {"ttlSecondsAfterFinished": 0}}, {}, False, "HistoryLimit and ttlSecondsAfter"),
        ({}, {}, True, "drained or removed. To keep output next time, set `terminationMessage"),
        ({}, {"result": Result.SUCCEEDED}, False, "raise successfulJobsHistoryLimit"),
        ({}, {"job": None}, False, "timer pod"),
    ],
)
def test_output_that_is_gone_has_a_cause_and_a_remedy(template, fields, job_exists, told):
    ended = run(1, **{"result": Result.FAILED, "job": "slot-1"} | fields)
    spec = {"jobTemplate": job_template(**template)}
    assert told in why_output_is_gone(spec, ended, job_exists=job_exists)


def resource(status):
    metadata = {"name": "report", "namespace": "billing", "generation": 1}
    return {"metadata": metadata, "spec": {}, "status": {"observedGeneration": 1, **status}}


def test_what_only_another_release_understands_is_passed_over(capsys):
    good = run(1, result=Result.FAILED).dump()
    stored = {
        "history": [good | {"exitCode": "many"}, {"id": "partial"}, "odd", good],
        "lastRun": good | {"dueTime": "soon"},
        "totals": {"succeeded": 41, "deferred": 2},
        "conditions": [{"type": "Ready", "status": "Maybe"}],
    }
    status = live_status.status_of(resource(stored))
    assert [each.dump() for each in status.history] == [good, good]
    assert (status.last_run, status.conditions, status.totals.succeeded) == (None, [], 41)
    assert capsys.readouterr().err.count("status.history") == 1
    assert len(stored["history"]) == 4


@pytest.mark.parametrize(
    ("reason", "false", "words"),
    [
        ("Stuck", ["Healthy"], "activeDeadlineSeconds"),
        ("Missed", ["Healthy"], "startingDeadlineSeconds"),
        ("NoRecentSuccess", ["Healthy"], "expectSuccessWithin"),
        ("CrashLoopBackOff", ["Healthy"], "kubectl logs"),
        ("FailedCreatePodSandBox", ["Healthy"], "network plugin"),
        ("TimersSilent", ["Ready", "Healthy"], "NetworkPolicy"),
        ("StatusUnreadable", ["Ready", "Healthy"], "release that wrote"),
    ],
)
def test_advice_fits_the_cause_and_does_not_blame_the_operator(reason, false, words):
    common = {"status": "False", "reason": reason, "observedGeneration": 1, "lastTransitionTime": 0}
    found = resource({"conditions": [common | {"type": kind} for kind in false]})
    if reason == "TimersSilent":
        found["status"]["nextRunTime"] = "2026-01-01T00:00:00Z"
    told = " ".join(advice(found, live_status.status_of(found), RelatedObjects(), 2**42))
    assert told.count(words) == 1
    assert "operator" not in told
