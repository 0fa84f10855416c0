"""What a term of timers inherits, and what it leaves if its reports are lost."""

import pytest

from periodicjob.api.status import Position, Run, ScheduleState, Totals
from periodicjob.api.timers import Report, SpecRevision, TimerConfig
from periodicjob.api.times import SECOND, parse_time
from periodicjob.runs.attempts import lose_slots
from periodicjob.runs.decide import advance
from periodicjob.runs.reports import apply_edits, recover_report, timer_rules
from periodicjob.runs.transitions import WAITING_ITS_TURN, inherit_slot

MIDNIGHT = parse_time("2027-03-01T00:00:00Z")
SPEC = {"every": "10s", "http": {"url": "http://app/"}}


def at(seconds):
    return MIDNIGHT + seconds * SECOND


def config_of(*specs):
    """A config whose revisions came at seconds 1, 11, 21 and so on."""
    *previous, newest = (SpecRevision(since=at(10 * n + 1), spec=s) for n, s in enumerate(specs))
    identity = {"name": "tick", "uid": "uid", "created": MIDNIGHT}
    return TimerConfig(**identity, spec=newest.spec, since=newest.since, previous=previous)


def inherited(spec, now, *slots):
    """Give a replica with no jitter some slots and due times, and return it after its decision."""
    rules = timer_rules(config_of(spec), spec, "team", "pod")
    state = ScheduleState(position=Position(cursor=at(slots[-1][0])))
    for slot, due, reason in slots:
        run = Run(id="shared", scheduled_time=at(slot), due_time=at(due), reason=reason)
        inherit_slot(state, rules, run, at(now))
    return [run.scheduled_time for run in advance(state, rules, at(now)).start], state.record.totals


def test_a_replicas_shorter_jitter_puts_no_inherited_slot_past_its_deadline():
    spec = SPEC | {"startingDeadlineSeconds": 5}
    assert inherited(spec, 9, (0, 8, None)) == ([at(0)], Totals())
    assert inherited(spec, 9, (0, 2, None)) == ([], Totals(missed=1))


def test_an_inherited_slot_that_waited_for_a_run_is_skipped_and_not_missed():
    slots = (0, 3, WAITING_ITS_TURN), (10, 18, None)
    assert inherited(SPEC, 14, *slots) == ([at(10)], Totals(skipped=1))


@pytest.mark.parametrize(
    ("suspensions", "totals"),
    [
        ([False, True], Totals(lost=4)),
        ([True, True], Totals(skipped=1)),
        ([True, False, True], Totals(skipped=1, lost=3)),
    ],
)
def test_slots_are_lost_with_the_reports_unless_the_timers_knew_of_a_suspension(
    suspensions, totals
):
    config = config_of(*(SPEC | {"suspend": each} for each in suspensions))
    state = ScheduleState(position=Position(cursor=at(1), suspended=suspensions[0]))
    apply_edits(state, at(1), config, "team", None, reports_lost=True)
    lose_slots(state, timer_rules(config, config.spec, "team", None), 0, at(45))
    assert state.record.totals == totals


def test_a_requested_run_that_waited_in_a_replica_that_vanished_is_lost():
    config = config_of(SPEC).model_copy(update={"every_replica": True})
    run = Run(id="tick-m5-pod", trigger="Manual", scheduled_time=at(5), due_time=at(5))
    position = Position(cursor=at(6), waiting=[run])
    report = Report(term=0, pod="pod", spec_since=config.since, position=position)
    recover_report(report, config, "team", at(7), vanished=True)
    assert (report.record.totals, report.position.waiting) == (Totals(lost=1), [])


@pytest.mark.parametrize(("due", "totals"), [(6, Totals(lost=1)), (9, Totals(failed=1))])
def test_an_attempt_that_was_due_in_a_replica_that_vanished_may_have_been_made(due, totals):
    config = config_of(SPEC).model_copy(update={"every_replica": True})
    run = Run(id="tick-5-pod", scheduled_time=at(5), due_time=at(due), result="Retrying", attempt=1)
    position = Position(cursor=at(6), waiting=[run])
    report = Report(term=0, pod="pod", spec_since=config.since, position=position)
    recover_report(report, config, "team", at(7), vanished=True)
    assert report.record.totals == totals
