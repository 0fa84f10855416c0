"""What follows a run: another attempt, a pause, or a run of another PeriodicJob."""

import json
from itertools import pairwise

from harness import condition, consistently, run_request
from harness.timers import seconds
from stories.requests import last_days
from stories.stage import CRON_JOB, OPERATOR, TOLERANCE, stamp, under

FAILS = {"exit_code": 3, "tells": True}


@under(OPERATOR)
def attempts_share_an_id_and_count_once(stage):
    stage.create(FAILS | {"heals_at": 3}, after="1s", retry={"limit": 5, "delay": "3s"})
    status = stage.wait_status(lambda status: status["active"][0]["result"] == "Retrying")
    [run] = status["active"]
    assert (run["attempt"], run["exitCode"], status["activeCount"]) == (1, 3, 1)
    assert seconds(run["nextAttemptTime"]) >= seconds(run["startTime"]) + 3
    assert (status["consecutiveFailures"], condition(status, "Healthy")["status"]) == (0, "True")
    status = stage.wait_total("succeeded")
    assert (sum(status["totals"].values()), status["retries"]) == (1, 2)
    assert (status["lastRun"]["attempt"], "lastFailure" in status) == (3, False)
    runs = stage.wait_runs(3, lambda ran: ran.env)
    assert [(r.id, r.env["PERIODICJOB_ATTEMPT"]) for r in runs] == [(run["id"], n) for n in "123"]
    for delay, (earlier, later) in zip((3, 6), pairwise(runs), strict=True):
        assert later.start - earlier.end >= delay - 1 - TOLERANCE  # A Job ends in whole seconds.


@under(OPERATOR)
def a_suspension_holds_an_attempt_and_a_fix_applies_to_it(stage):
    stage.create(FAILS | {"hold": True}, after="1s", retry={"limit": 1, "delay": "1s"})
    stage.wait_runs()
    stage.edit(suspend=True, jobTemplate=stage.work.template())
    stage.release()
    stage.wait_status(lambda status: status["active"][0]["result"] == "Retrying")
    consistently(lambda: len(stage.runs()) == 1, 3, interval=0.5)
    stage.edit(suspend=False)
    assert stage.wait_total("succeeded")["lastRun"]["attempt"] == 2


@under(OPERATOR)
def a_newer_slot_ends_the_attempts(stage):
    stage.create(FAILS, retry={"limit": 5, "delay": "1h"})
    status = stage.wait_total("failed", 2)
    assert (status["lastFailure"]["attempt"], status["lastFailure"]["exitCode"]) == (1, 3)
    stage.check_books()


@under(OPERATOR)
def a_pod_failure_policy_rules_out_another_attempt(stage):
    rule = {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [3]}}
    work = FAILS | {"job": {"podFailurePolicy": {"rules": [rule]}}}
    stage.create(work, after="1s", retry={"limit": 5, "delay": "1s"})
    assert stage.wait_total("failed")["lastRun"]["attempt"] == 1


@under(OPERATOR, ends_by={"request": "request", "edit": "edit"})
def failures_pause_the_schedule(stage, ends_by):
    stage.create(FAILS, pauseAfterFailures=2, parameters={"HEAL": ""}, historyLimit=2)
    stage.wait_condition("Healthy", "False", "Paused")
    status = stage.wait_status(lambda status: status["history"][0].get("count", 0) >= 2)
    assert [run["result"] for run in status["history"]] == ["Skipped", "Failed"]
    assert (status["history"][0]["reason"], status["paused"]) == ("Paused", True)
    assert status["totals"]["failed"] == len(stage.runs()) == 2
    if ends_by == "request":
        stage.wait_request(stage.request(parameters={"HEAL": "1"}), "Succeeded")
    else:
        stage.edit(historyLimit=3)
    stage.wait_total("failed", 4)


@under(CRON_JOB, OPERATOR)
def a_forgotten_suspension_is_unhealthy_and_is_told_of_once(stage):
    page = stage.other(f"{stage.name}-page", OPERATOR).create({"tells": True}, schedule="@manual")
    spec = {"expectSuccessWithin": "5s", "onFailure": [page.name], "suspend": True}
    stage.create(schedule=stage.daily(), **spec)
    assert "suspended" in stage.wait_condition("Healthy", "False", "NoRecentSuccess")["message"]
    [ran] = page.wait_runs(where=lambda ran: ran.env)
    source = json.loads(ran.env["PERIODICJOB_SOURCE"])
    assert (source["name"], "run" in source) == (stage.name, False)
    assert "NoRecentSuccess" in source["text"]
    stage.edit(expectSuccessWithin="1h")
    stage.wait_condition("Healthy", "True")
    assert len(page.requests()) == 1


@under(CRON_JOB, OPERATOR)
def a_failure_is_followed_once_with_its_cause(stage):
    page = stage.other(f"{stage.name}-page", OPERATOR).create({"tells": True}, schedule="@manual")
    never = stage.other(f"{stage.name}-never")
    stage.create(FAILS, schedule=stage.daily(), onFailure=[page.name], onSuccess=[never.name])
    stage.wait_request(stage.request(), "Failed", "RunFailed")
    [ran] = page.wait_runs(where=lambda ran: ran.env)
    source = json.loads(ran.env["PERIODICJOB_SOURCE"])
    assert source["run"] == stage.status()["lastRun"]
    assert (source["namespace"], source["name"]) == (stage.kube.namespace, stage.name)
    assert "exited with code 3" in source["text"]
    page.wait_total("succeeded")
    assert (len(page.requests()), never.requests()) == (1, [])


@under(OPERATOR)
def a_chain_works_on_one_period_and_does_not_go_round(stage):
    spec = {"schedule": "@manual", "scheduledTimeEnv": "SLOT", "onSuccess": [stage.name]}
    report = stage.other(f"{stage.name}-report").create(**spec)
    stage.create(every="1d", suspend=True, onSuccess=[report.name])
    backfill, times = last_days(3)
    stage.wait_request(stage.request(**backfill), "Succeeded")
    report.wait_total("succeeded", 3)
    assert [ran.told for ran in report.wait_runs(3)] == times
    assert (
        f"{stage.name} > {report.name}" in report.wait(lambda: report.events("FollowUpInChain"))[0]
    )
    assert len(stage.requests()) == 1
    uid = stage.kube.get("pj", report.name)["metadata"]["uid"]
    assert {each["spec"]["periodicJobUID"] for each in report.requests()} == {uid}


@under(OPERATOR)
def a_copy_of_a_follow_up_is_an_ordinary_request(stage):
    report = stage.other(f"{stage.name}-report").create(schedule="@manual")
    stage.create(after="1s", onSuccess=[report.name])
    [copy] = report.wait(report.requests)
    copy["metadata"] = {"name": report.name, "annotations": copy["metadata"]["annotations"]}
    stage.kube.create(copy)
    assert "origin" not in report.wait_request(report.name, "Succeeded")


@under(OPERATOR)
def a_follow_up_cannot_be_forged(stage):
    stage.create({"tells": True}, schedule="@manual")
    origin = {"source": {"text": "forged", "namespace": "a", "name": "b"}}
    with_status = run_request(stage.name, for_=stamp(0)) | {"status": {"origin": origin}}
    stage.wait_request(stage.kube.create(with_status)["metadata"]["name"], "Succeeded")
    for maker in stage.name, "nobody", "not a name":
        annotated = run_request(stage.name)
        annotated["metadata"]["annotations"] = {"periodicjob.io/requested-by": maker}
        stage.kube.create(annotated)
    stage.wait(lambda: len(stage.requests()) == 1)
    [ran] = stage.wait_runs(where=lambda ran: ran.env)
    assert "PERIODICJOB_SOURCE" not in ran.env
