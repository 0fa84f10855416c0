"""Asking for runs with a PeriodicJobRun."""

import time

from harness import condition, consistently
from harness.timers import seconds
from stories.stage import CRON_JOB, OPERATOR, overlaps, stamp, under

HOUR, DAY = 3600, 86400


def last_days(count):
    """The spec of a backfill of so many days, and the times of `every: 1d` in it."""
    times = [(time.time() // DAY - back) * DAY for back in range(count, 0, -1)]
    return {"from_": stamp(times[0]), "to": stamp(times[-1])}, times


@under(CRON_JOB, OPERATOR)
def a_request_runs_once_with_its_parameters_as_text(stage):
    defaults = {"MODE": "full", "NOTE": "$(MODE)"}
    stage.create({"tells": True}, schedule=stage.daily(), parameters=defaults, suspend=True)
    text = '$(PERIODICJOB_NAME) $$ `id` "é"\nsecond line'
    name = stage.request(parameters={"MODE": text})
    status = stage.wait_request(name, "Succeeded")
    assert (status["total"], status["succeeded"], status["failed"]) == (1, 1, 0)
    assert condition(status, "Complete")["status"] == "True"
    [ran] = stage.wait_runs(where=lambda ran: ran.env)
    assert (ran.env["MODE"], ran.env["NOTE"]) == (text, "$(MODE)")
    created = stage.kube.get("pjr", name)["metadata"]["creationTimestamp"]
    last = stage.status()["lastRun"]
    assert (last["id"], last["trigger"], last["request"]) == (ran.id, "Manual", name)
    assert last["scheduledTime"] == created
    stage.wait_status(lambda status: "requests" not in status["ledger"])


@under(CRON_JOB, OPERATOR)
def requests_wait_their_turn_oldest_first(stage):
    policy = "Skip" if stage.engine == OPERATOR else "Forbid"
    stage.create({"hold": True}, schedule=stage.daily(), concurrencyPolicy=policy)
    names = [stage.request() for _ in range(4)]
    stage.wait_status(lambda status: (status["activeCount"], status["waitingCount"]) == (1, 3))
    stage.wait_request(names[-1], "Pending", "WaitingItsTurn")
    stage.kube.patch("pjr", names[1], {"spec": {"cancel": True}})
    assert condition(stage.wait_request(names[1], "Cancelled"), "Failed")["status"] == "True"
    stage.release()
    stage.wait_request(names[-1], "Succeeded")
    history = stage.status()["history"]
    assert [run["request"] for run in reversed(history)] == [names[0], *names[2:]]
    assert len(stage.wait_runs(3)) == 3
    assert overlaps(stage.runs()) == []


@under(OPERATOR)
def a_backfill_runs_each_slot_with_its_period(stage):
    variables = {"scheduledTimeEnv": "SLOT", "previousTimeEnv": "FROM", "lastSuccessEnv": "LAST"}
    stage.create({"tells": True}, every="1d", suspend=True, **variables)
    spec, times = last_days(3)
    assert stage.wait_request(stage.request(**spec), "Succeeded")["succeeded"] == 3
    runs = stage.wait_runs(3, lambda ran: ran.env)
    assert [ran.told for ran in runs] == times
    assert [seconds(ran.env["FROM"]) for ran in runs] == [each - DAY for each in times]
    assert [ran.env["LAST"] for ran in runs] == ["", *map(stamp, times[:-1])]
    assert {run["trigger"] for run in stage.status()["history"]} == {"Backfill"}


@under(CRON_JOB)
def a_backfill_keeps_to_its_limit_and_gives_the_schedule_back(stage):
    stage.create({"hold": True, "exit_code": 1}, schedule=stage.daily(), concurrencyPolicy="Allow")
    now = int(time.time()) - 1
    name = stage.request(from_=stamp(now - 5 * DAY), to=stamp(now), maxActive=2)
    stage.wait_runs(2)
    consistently(lambda: len(stage.runs()) == 2, 2, interval=0.5)
    stage.release()
    status = stage.wait_request(name, "Failed", "RunFailed")
    assert (status["total"], status["failed"], len(set(status["failedTimes"]))) == (5, 5, 5)
    stage.wait(lambda: not stage.objects("CronJob")[0]["spec"]["suspend"])


@under(OPERATOR, policy={"Skip": "Skip", "Replace": "Replace"})
def no_slot_is_skipped_for_a_backfill(stage, policy):
    stage.create({"hold": True}, every="4s", concurrencyPolicy=policy, suspend=True)
    slot = stage.next_beat() - 40
    name = stage.request(from_=stamp(slot), to=stamp(slot + 4))
    stage.wait_runs()
    stage.edit(suspend=False, endAt=stamp(stage.next_beat(lead=8) + 4))
    blocked = stage.wait_status(lambda s: s["waitingCount"] >= 2 and "nextRunTime" not in s)
    stage.release()
    stage.wait_request(name, "Succeeded")
    status, slots = stage.status(), blocked["waitingCount"]
    ran = [run["trigger"] for run in status["history"] if run["result"] == "Succeeded"]
    assert ran == ["Backfill", *["Schedule"] * slots, "Backfill"]
    assert status["totals"]["skipped"] == blocked["totals"]["skipped"]


@under(OPERATOR, how={"cancelled": "cancel", "deleted": "delete"})
def a_stopped_backfill_lets_its_active_run_end(stage, how):
    stage.create({"hold": True}, every="1d", suspend=True)
    name = stage.request(**last_days(5)[0])
    stage.wait_request(name, "Running")
    if how == "cancel":
        stage.kube.patch("pjr", name, {"spec": {"cancel": True}})
    else:
        stage.kube.delete("pjr", name)
    stage.wait_status(lambda status: status["ledger"]["requests"][0]["cancelled"])
    stage.release()
    status = stage.wait_status(lambda status: "requests" not in status["ledger"])
    assert (status["totals"]["succeeded"], status["activeCount"], len(stage.runs())) == (1, 0, 1)
    if how == "cancel":
        assert stage.wait_request(name, "Cancelled")["succeeded"] == 1


@under(OPERATOR)
def a_bad_request_names_its_field_and_starts_nothing(stage):
    stage.create(every="1s", suspend=True, parameters={"DRY_RUN": "no"})
    manual = stage.other(f"{stage.name}-manual").create(schedule="@manual")
    now = int(time.time()) - 1
    hour = {"from_": stamp(now - HOUR), "to": stamp(now)}
    for target, spec, words in (
        (stage, {"parameters": {"DRYRUN": "1"}}, "spec.parameters.DRYRUN: is not a parameter"),
        (stage, {"parameters": {"DRY_RUN": "a\0b"}}, "spec.parameters.DRY_RUN: has a NUL"),
        (stage, {"from_": stamp(now), "to": stamp(now - 5)}, "is before from"),
        (stage, hour | {"to": stamp(now + HOUR)}, "is in the future"),
        (stage, hour | {"from_": stamp(0)}, "spec.from: the range has over 100,000 slots"),
        (stage, hour | {"maxActive": 2}, "spec.maxActive: more than 1 needs"),
        (stage, {"for_": "2027-01-01T00:00:00+25:00"}, "spec.for: "),
        (stage, {"parameters": {"X" * 200: ""}}, "a name is too long"),
        (manual, hour, "has no slots"),
    ):
        status = target.wait_request(target.request(**spec), "Failed", "InvalidRequest")
        assert words in status["message"]
    assert stage.objects("Job") == manual.objects("Job") == []


@under(OPERATOR)
def a_request_waits_for_its_target_and_belongs_to_one_incarnation(stage):
    early = stage.request(ttlSecondsAfterFinished=3600, for_="2027-01-01t00:00:00z")
    stage.wait_request(early, "Pending", "TargetNotFound")
    stage.create(schedule="61 * * * *", ready=False)
    assert "spec.schedule" in stage.wait_request(early, "Pending", "TargetInvalid")["message"]
    stage.edit(schedule="@manual", jobTemplate=stage.work.template(hold=True))
    stage.wait_request(early, "Running")
    uid = stage.kube.get("pj", stage.name)["metadata"]["uid"]
    stage.kube.delete("pj", stage.name)
    stage.create(schedule="@manual")
    assert stage.wait_request(early, "Failed", "TargetDeleted")["failed"] == 1
    stage.wait_request(stage.request(periodicJobUID=uid), "Failed", "TargetDeleted")
    brief = stage.request(ttlSecondsAfterFinished=0)
    stage.wait(lambda: not stage.kube.find("pjr", brief))
    assert stage.status()["totals"]["succeeded"] == 1
    assert stage.kube.find("pjr", early)
