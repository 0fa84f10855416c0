"""Retries and pauses in timers, on virtual time."""

import asyncio

import pytest

from periodicjob.api.status import Result, Run, Totals
from periodicjob.api.times import SECOND
from simulation.loop import BEGINNING
from unit.timer_support import play

RETRY = {"limit": 2, "delay": "20s"}
ONCE = {"after": "5s", "retry": RETRY}
EVERY_REPLICA = {"inPod": {"scope": "EveryReplica"}}
scopes = pytest.mark.parametrize("scope", [{}, EVERY_REPLICA], ids=["Leader", "EveryReplica"])


def made(term):
    return [(each.run.attempt, each.pod) for each in term.attempts]


@scopes
def test_attempts_start_on_time_are_reported_at_once_and_count_once(scope):
    async def story(term):
        await term.add_pod()
        await term.until(6.1)
        [waiting] = term.report().position.waiting
        assert (waiting.result, waiting.attempt, waiting.reason) == (Result.RETRYING, 1, "Error")
        await term.until(66.2)
        assert [each.variables["PERIODICJOB_ATTEMPT"] for each in term.attempts] == ["1", "2", "3"]
        assert {(each.run.id, each.late) for each in term.attempts} == {(waiting.id, 0)}
        assert [(each.run.due_time - BEGINNING) // SECOND for each in term.attempts] == [5, 25, 65]
        record = term.report().record
        assert (record.totals, record.retries) == (Totals(failed=1), 2)

    play(ONCE | scope, story)


@pytest.mark.parametrize(
    ("killed_at", "include_lost", "attempts", "totals"),
    [
        (10, False, [(1, "pod-0"), (2, "pod-1"), (3, "pod-1")], Totals(failed=1)),
        (23.5, False, [(1, "pod-0"), (2, "pod-1"), (3, "pod-1")], Totals(failed=1)),
        (24.5, False, [(1, "pod-0")], Totals(lost=1)),
        (25.008, False, [(1, "pod-0"), (2, "pod-0")], Totals(lost=1)),
        (25.008, True, [(1, "pod-0"), (2, "pod-0"), (3, "pod-1")], Totals(failed=1)),
    ],
)
def test_a_successor_makes_the_attempts_that_a_vanished_leader_had_not_reserved(
    killed_at, include_lost, attempts, totals
):
    async def story(term):
        leader, _ = await term.add_pod(), await term.add_pod()
        await term.until(killed_at)
        leader.kill()
        await term.until(120)
        assert (made(term), term.report().record.totals) == (attempts, totals)

    play(ONCE | {"retry": RETRY | {"includeLost": include_lost}}, story)


@pytest.mark.parametrize("policy", ["Forbid", "Allow", "Queue"])
def test_a_fast_timer_that_fails_writes_little_and_retries_on_time(policy):
    async def story(term):
        await term.add_pod()
        await term.until(10)
        term.writes, term.attempts = 0, []
        await term.until(35)
        assert term.writes <= 25 * 1.3
        later = [each.late for each in term.attempts if each.run.attempt > 1]
        assert set(later) == (set() if policy == "Forbid" else {0})
        assert len(term.report().text()) < 64 << 10

    retry = {"limit": 5, "delay": "1s", "maxDelay": "1s"}
    play({"every": "100ms", "concurrencyPolicy": policy, "retry": retry}, story)


@scopes
def test_a_pause_is_reported_at_once_and_ends_when_a_requested_run_succeeds(scope):
    async def story(term):
        await term.add_pod()
        await term.until(7.1)
        assert term.report().position.failure_streak == 3
        await term.until(21)
        assert len(term.attempts) == 3
        term.succeeds = lambda run: True
        term.request("fixed")
        await term.until(32)
        assert term.report().record.totals.skipped == 7
        assert [each.run.scheduled_time - BEGINNING for each in term.attempts[4:6]] == [22e3, 24e3]

    play({"every": "2s", "pauseAfterFailures": 3} | scope, story)


def test_no_slot_of_a_pause_is_lost_with_the_leader():
    async def story(term):
        leader, _ = await term.add_pod(), await term.add_pod()
        await term.until(5)
        leader.kill()
        await term.until(40)
        totals = term.report().record.totals
        assert (totals.failed, totals.lost, totals.missed, len(term.attempts)) == (2, 0, 0, 2)

    play({"every": "1s", "pauseAfterFailures": 2}, story)


def test_a_retiring_leader_hands_back_a_waiting_run_and_ends_one_that_fails_later():
    async def story(term):
        term.work_seconds = 2
        await term.add_pod()
        await term.until(11)
        term.publish(retire=True)
        await term.until(60)
        report = term.report()
        assert report.retired
        assert [run.scheduled_time - BEGINNING for run in report.position.waiting] == [5000]
        assert (report.record.totals, len(term.attempts)) == (Totals(failed=1), 2)

    play({"every": "5s", "concurrencyPolicy": "Allow", "retry": RETRY}, story)


@pytest.mark.parametrize("leaves", [True, False], ids=["leaves", "retires"])
def test_a_replica_that_stops_counts_its_run_with_the_last_cause(leaves):
    async def story(term):
        pod = await term.add_pod()
        await term.until(10)
        pod.timer.stop() if leaves else term.publish(retire=True)
        await asyncio.sleep(1)
        report = term.report()
        assert (report.left, report.retired) == (leaves, not leaves)
        assert (report.position.waiting, report.record.totals) == ([], Totals(failed=1))
        assert report.record.last_run.reason == "Error"

    play(ONCE | EVERY_REPLICA, story)


@pytest.mark.parametrize("joins_at", [1, 300])
def test_only_the_first_replica_inherits_a_run_between_attempts(joins_at):
    times = {"scheduled_time": BEGINNING - SECOND, "due_time": BEGINNING + 9 * SECOND}
    waiting = Run(id="tick-1", result=Result.RETRYING, attempt=2, **times)

    async def story(term):
        await term.until(joins_at)
        await term.add_pod()
        await term.add_pod()
        await asyncio.sleep(30)
        assert made(term) == [(3, "pod-0")]
        assert sum(each.record.totals.failed for each in term.reports()) == 1

    play({"schedule": "@manual", "retry": RETRY} | EVERY_REPLICA, story, [waiting])
