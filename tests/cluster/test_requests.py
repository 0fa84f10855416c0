"""Requests, attempts and follow-ups: their stories, many at once, and a killed operator."""

import time
from collections import Counter

from harness import eventually
from stories import failures, requests
from stories.requests import last_days
from stories.stage import CRON_JOB, OPERATOR, overlaps, play

pytest_plugins = ["stories.fixtures"]


def test_stories(subtests, cluster, kube, work, operator):
    play(subtests, cluster, kube, work, [CRON_JOB, OPERATOR], requests, failures)
    assert "Traceback" not in operator.log()


def test_a_backfill_a_retry_and_a_chain_outlive_killed_operators(stage, start_operator):
    operator = start_operator("--lease-duration=2s")
    report = stage(OPERATOR, "report").create(schedule="@manual", scheduledTimeEnv="SLOT")
    etl = stage(OPERATOR, "etl").create(
        every="1d", suspend=True, scheduledTimeEnv="SLOT", onSuccess=["report"]
    )
    backup = stage(OPERATOR, "backup").create(
        {"exit_code": 1, "heals_at": 4}, after="1s", retry={"limit": 5, "delay": "2s"}
    )
    spec, times = last_days(10)
    name = etl.request(**spec)
    backup.wait_status(lambda status: status["active"][0]["result"] == "Retrying")
    for _ in range(3):
        operator.kill()
        done = len(etl.runs())
        assert done < len(times)
        operator.start()
        eventually(lambda done=done: len(etl.runs()) > done, interval=0.01)
    assert etl.wait_request(name, "Succeeded")["succeeded"] == len(times)
    assert report.wait_total("succeeded", len(times))["totals"]["succeeded"] == len(times)
    assert [ran.told for ran in etl.runs()] == [ran.told for ran in report.runs()] == times
    assert overlaps(etl.runs()) == []
    assert len(report.requests()) == len(times)
    assert sum(backup.wait_total("succeeded")["totals"].values()) == 1
    assert [ran.env["PERIODICJOB_ATTEMPT"] for ran in backup.runs()] == list("1234")


def test_each_of_many_quick_annotations_gets_its_run(kube, stage, operator):
    burst, count = (
        stage(OPERATOR, "burst").create(schedule="@manual", concurrencyPolicy="Allow"),
        40,
    )
    for number in range(count):
        notes = {"periodicjob.io/trigger": str(number % 3)}
        kube.patch("pj", burst.name, {"metadata": {"annotations": notes}})
    burst.wait_total("succeeded", count)
    eventually(
        lambda: Counter(r["status"]["phase"] for r in burst.requests()) == {"Succeeded": count}
    )
    operator.restart()
    time.sleep(2)
    assert len({ran.id for ran in burst.runs()}) == len(burst.runs()) == count
