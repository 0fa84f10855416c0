"""Requested runs in timers, what they are told, and the outcomes that timers keep."""

import asyncio

import pytest

from periodicjob.api.status import Result, Run, Totals
from periodicjob.api.timers import Command, unpack_journal
from periodicjob.api.times import DAY, format_time
from periodicjob.runs.record import last_failure
from periodicjob.runs.reports import MAX_UNSEEN_EVENTS, replica_annotation, shortened
from simulation.loop import BEGINNING
from unit.timer_support import play

MANUAL = {"schedule": "@manual", "parameters": {"DIR": "/tmp", "DRY": "no"}}
EVERY_REPLICA = {"inPod": {"scope": "EveryReplica"}}
scopes = pytest.mark.parametrize("scope", [{}, EVERY_REPLICA], ids=["Leader", "EveryReplica"])


def outcomes(report):
    return [(each.run.request, each.run.result) for each in report.outcomes]


@scopes
def test_a_result_is_reported_at_once_and_kept_while_its_request_is_listed(scope):
    async def story(term):
        await term.add_pod()
        for name in "ab":
            term.request(name, parameters={"DRY": name}, source="{}")
            await asyncio.sleep(0.15)
            assert outcomes(term.report())[-1] == (name, Result.FAILED)
        told = {"DIR": "/tmp", "DRY": "b", "PERIODICJOB_SOURCE": "{}", "PERIODICJOB_NAME": "tick"}
        assert term.attempts[1].variables.items() > told.items()
        term.publish(triggers=[], requests={"b": term.config.requests["b"]})
        await asyncio.sleep(10)
        assert outcomes(term.report()) == [("b", Result.FAILED)]

    play(MANUAL | scope, story)


@scopes
def test_cancelling_drops_a_waiting_run_and_ends_the_attempts_of_others(scope):
    async def story(term):
        term.work_seconds = 2
        await term.add_pod()
        for name in (names := ("between-attempts", "active", "waiting")):
            term.request(name)
            await asyncio.sleep(1)
        for name in names:
            term.cancel(name)
        await asyncio.sleep(60)
        report = term.report()
        assert outcomes(report) == [("between-attempts", Result.FAILED), ("active", Result.FAILED)]
        assert (len(term.attempts), report.record.retries, report.position.waiting) == (2, 1, [])

    play(MANUAL | scope | {"retry": {"limit": 5, "delay": "10s"}}, story)


def test_a_standby_waits_for_the_config_that_has_the_request_of_a_waiting_run():
    async def story(term):
        leader, standby = await term.add_pod(), await term.add_pod()
        standby.config_is_stuck = True
        term.request("a", parameters={"DRY": "yes"})
        await asyncio.sleep(2)
        leader.timer.stop()
        await asyncio.sleep(30)
        assert (term.report().pod, len(term.attempts)) == (leader.name, 1)
        standby.config_is_stuck = False
        await asyncio.sleep(1)
        assert (term.attempts[1].pod, term.attempts[1].variables["DRY"]) == (standby.name, "yes")

    play(MANUAL | {"retry": {"limit": 1, "delay": "10s"}}, story)


def test_a_replica_that_joins_makes_only_the_requested_runs_that_no_pod_has_taken():
    async def story(term):
        first = await term.add_pod()
        term.request("taken")
        await asyncio.sleep(1)
        first.timer.stop()
        term.request("in-the-gap")
        await asyncio.sleep(1)
        await term.add_pod()
        await term.add_pod()
        await asyncio.sleep(5)
        made = [(each.run.request, each.pod) for each in term.attempts]
        assert made == [("taken", "pod-0"), ("in-the-gap", "pod-1")]

    play(MANUAL | EVERY_REPLICA, story)


def test_a_run_with_a_new_parameter_is_left_to_a_pod_that_has_it():
    async def story(term):
        old = await term.add_pod(Command(parameters={"DIR": "/tmp"}))
        term.request("a", parameters={"DRY": "yes"})
        await term.add_pod(Command(parameters=MANUAL["parameters"]))
        await asyncio.sleep(5)
        old.timer.stop()
        await asyncio.sleep(1)
        assert [(each.pod, each.variables["DRY"]) for each in term.attempts] == [("pod-1", "yes")]

    play(MANUAL, story)


def test_an_old_pod_that_inherits_such_a_run_does_not_start_it():
    async def story(term):
        new = await term.add_pod(Command(parameters=MANUAL["parameters"]))
        await term.add_pod(Command())
        term.request("a", parameters={"DRY": "yes"})
        await asyncio.sleep(1)
        new.timer.stop()
        await asyncio.sleep(15)
        assert (len(term.attempts), term.report().record.last_run.reason) == (1, "PodOutdated")

    play(MANUAL | {"retry": {"limit": 1, "delay": "10s"}}, story)


def test_the_pod_names_a_commands_variables_and_the_config_gives_their_values():
    async def story(term):
        term.succeeds = lambda run: True
        term.publish(last_success=BEGINNING - DAY)
        kept = {"DIR": "old", "REMOVED": "kept"}
        await term.add_pod(
            Command(previous_time_env="FROM", last_success_env="OK", parameters=kept)
        )
        await term.until(21)
        first, second = (
            {key: value for key, value in each.variables.items() if "PERIODICJOB" not in key}
            for each in term.attempts
        )
        same, slot = {"DIR": "new", "REMOVED": "kept"}, format_time(BEGINNING + 10_000)
        assert first == same | {"FROM": format_time(BEGINNING), "OK": format_time(BEGINNING - DAY)}
        assert second == same | {"FROM": slot, "OK": slot}

    parameters = {"DIR": "new", "LD_PRELOAD": "/evil.so"}
    play({"every": "10s", "parameters": parameters, "scheduledTimeEnv": "PATH"}, story)


def test_events_for_follow_ups_are_reported_at_once_and_the_newest_wait_for_the_operator():
    async def story(term):
        await term.add_pod()
        await term.until(20.1)
        assert [each.serial for each in term.report().outcomes] == [1, 2]
        term.publish(counted=2)
        await term.until(10 * (MAX_UNSEEN_EVENTS + 5) + 0.1)
        report = term.report()
        assert (report.dropped_through, len(report.outcomes)) == (5, MAX_UNSEEN_EVENTS)
        assert len(report.text()) < 96 << 10

    play({"every": "10s", "onFailure": ["page"]}, story)


def test_a_timer_keeps_no_outcome_that_nobody_waits_for():
    async def story(term):
        pod = await term.add_pod()
        await term.until(12)
        assert term.report().record.totals.failed > 5
        assert term.report().outcomes == pod.read().outcomes == []

    play({"every": "1s", "onSuccess": ["report"]}, story)


def test_a_thousand_replicas_fit_their_leases_with_a_hundred_runs_between_attempts_each():
    async def story(term):
        pod = await term.add_pod()
        for index in range(10):
            term.request(f"request-{index}")
            await asyncio.sleep(0.05)
        await term.until(45)
        report = pod.read()
        assert len(report.position.waiting) >= 99
        assert len(report.outcomes) == 10
        text = replica_annotation(report, spread=True)
        # Of 1,000 pods, the fullest of 32 Leases gets about 45.
        assert 45 * len(text) < 256 << 10
        brief = unpack_journal(text.encode())
        assert [run.id for run in brief.position.waiting] == [r.id for r in report.position.waiting]
        assert outcomes(brief) == outcomes(report)

    retry = {"limit": 1, "delay": "20s"}
    play({"every": "100ms", "concurrencyPolicy": "Allow", "retry": retry} | EVERY_REPLICA, story)


def test_a_replicas_last_failure_is_reported_once_it_has_left_the_short_history():
    async def story(term):
        term.succeeds = lambda run: len(term.attempts) > 1
        await term.add_pod()
        await term.until(12)
        record = term.report().record
        assert record.totals == Totals(failed=1, succeeded=record.totals.succeeded)
        assert last_failure(record).id == term.attempts[0].run.id not in str(record.history)

    play({"every": "1s"} | EVERY_REPLICA, story)


@pytest.mark.parametrize("leaves", [True, False], ids=["leaves", "retires"])
def test_a_replica_hands_back_a_run_that_it_has_not_begun_or_else_counts_it(leaves):
    async def story(term):
        term.work_seconds = 0.9
        pod = await term.add_pod()
        for name in ("begun", "waiting"):
            term.request(name)
            await asyncio.sleep(0.2)
        pod.timer.stop() if leaves else term.publish(retire=True)
        await asyncio.sleep(2)
        report = term.report()
        assert outcomes(report)[1:] == ([("waiting", Result.MISSED)] if leaves else [])
        assert [run.request for run in report.position.waiting] == ([] if leaves else ["waiting"])

    play(MANUAL | EVERY_REPLICA, story)


@pytest.mark.parametrize(("character", "kept"), [("a", 200), ("\n", 100), ("😀", 50), ("\x1b", 33)])
def test_a_shortened_message_takes_200_bytes_of_a_lease_whatever_its_characters(character, kept):
    run = Run(id="tick-1", scheduled_time=0, due_time=0, message=character * 256)
    assert shortened(run).message == character * kept
