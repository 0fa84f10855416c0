"""What starts, waits, is skipped or is stopped. Times are seconds from midnight, UTC."""

import pytest

from periodicjob.api.spec import Engine
from periodicjob.api.status import Record, Result, Totals
from periodicjob.api.times import DAY, SECOND
from periodicjob.runs.attempts import lose_slots
from periodicjob.runs.record import merge_record
from periodicjob.runs.transitions import (
    begin_hand_over,
    finish_run,
)
from unit.runs.support import Bench, instant, label


@pytest.mark.parametrize(
    ("policy", "at_20", "at_30", "after_the_run", "totals"),
    [
        ("Forbid", [], [], [30], {"succeeded": 1, "skipped": 1}),
        ("Skip", [], [], [], {"succeeded": 1, "skipped": 2}),
        ("Queue", [], [], [20], {"succeeded": 1}),
        ("Replace", [20], [30], [], {"succeeded": 1, "replaced": 2}),
        ("Allow", [20], [30], [], {"succeeded": 1}),
    ],
)
def test_slots_that_are_due_during_a_run(policy, at_20, at_30, after_the_run, totals):
    bench = Bench(policy)
    assert (bench.at(9.999), bench.wake) == ([], 10)
    assert [bench.at(10), bench.at(20), bench.at(30)] == [[10], at_20, at_30]
    assert bench.end(35) == after_the_run
    assert bench.totals == totals


@pytest.mark.parametrize("policy", ["Forbid", "Skip", "Replace", "Allow"])
def test_after_a_year_of_outage_only_the_newest_slot_starts(policy):
    bench = Bench(policy)
    assert bench.at(365 * DAY // SECOND + 5) == [31_536_000]
    assert bench.history == [(31_535_990, "Outage", 3_153_599)]
    assert bench.state.record.history[0].first_scheduled_time == instant(10)


def test_a_queue_keeps_the_newest_hundred():
    bench = Bench("Queue")
    assert [bench.at(1505), bench.end(1506)] == [[510], [520]]
    assert bench.totals == {"succeeded": 1, "missed": 50}
    for seconds in (1510, 1520, 1530):
        bench.at(seconds)
    assert bench.history[0] == (530, "QueueFull", 1)


@pytest.mark.parametrize(
    ("engine", "limit", "started"),
    [(Engine.OPERATOR, {"maxActive": 2}, 2), (Engine.OPERATOR, {}, 40), (Engine.IN_POD, {}, 32)],
)
def test_max_active(engine, limit, started):
    bench = Bench("Allow", engine, **limit)
    assert sum(len(bench.at(seconds)) for seconds in range(10, 401, 10)) == started
    assert bench.history == [(400, "TooManyActive", 40 - started)] * (started < 40)


def test_the_starting_deadline_includes_waiting():
    bench = Bench(startingDeadlineSeconds=3)
    assert [bench.at(13), bench.at(20), bench.wake] == [[10], [], 23.001]
    assert [bench.end(23.001), bench.at(33.001)] == [[], []]
    assert bench.history == [(30, "StartingDeadline", 2), (10, "Succeeded", None)]


def test_a_failed_run_does_not_stop_the_schedule():
    bench = Bench()
    assert [bench.at(10), bench.end(11, Result.FAILED), bench.at(20)] == [[10], [], [20]]
    assert bench.state.record.consecutive_failures == 1
    bench.end(21)
    assert bench.state.record.consecutive_failures == 0


def test_a_suspension_is_counted_when_it_ends_and_no_past_slot_runs():
    bench = Bench()
    assert [bench.at(10), bench.at(20), bench.edit(25, suspend=True)] == [[10], [], []]
    assert [bench.end(26), bench.at(50), bench.wake] == [[], [], None]
    assert bench.totals == {"succeeded": 1}
    assert [bench.edit(55, suspend=False), bench.at(60)] == [[], [60]]
    assert bench.history[0] == (50, "Suspended", 4)


def test_an_edit_runs_no_earlier_slot_of_the_new_schedule():
    bench = Bench(every="1m")
    assert [bench.edit(35, every="10s"), bench.at(40), bench.totals] == [[], [40], {}]


def test_a_slot_that_waits_out_its_jitter_survives_an_edit():
    bench = Bench(every="1h", jitter="10m")  # 524.082 s, for default/report
    assert [bench.at(524.082), bench.end(525)] == [[0], []]
    assert [bench.edit(3700, every="1d", jitter="0s"), bench.wake] == [[], 4124.082]
    assert [bench.at(4124.082), bench.wake] == [[3600], 86_400]


def test_after_finish_pauses_whatever_the_result_and_starts_at_once_after_a_suspension():
    bench = Bench(afterFinish="30s")
    assert [bench.at(2), bench.wake] == [[1.001], None]
    assert [bench.end(100, Result.FAILED), bench.wake, bench.at(130)] == [[], 130, [130]]
    assert [bench.end(131), bench.edit(132, suspend=True)] == [[], []]
    assert [bench.edit(135, suspend=False), bench.at(135.001)] == [[], [135.001]]
    assert bench.totals == {"succeeded": 1, "failed": 1}


@pytest.mark.parametrize("when", [{"at": "2027-03-01T00:01:01Z"}, {"after": "1m"}])
def test_a_one_off_runs_once_however_late(when):
    bench = Bench(**when)
    assert [bench.at(60), bench.at(5000), bench.end(5001), bench.wake] == [[], [61], [], None]


def test_a_time_that_had_passed_at_creation_is_missed():
    bench = Bench(at="2027-03-01T00:00:00Z")
    assert [bench.at(2), bench.history] == [[], [(0, "AlreadyPast", 1)]]


def test_run_on_start_adds_one_run():
    bench = Bench(runOnStart=True)
    assert [bench.at(2), bench.at(10), bench.end(12)] == [["Start 1"], [], [10]]


@pytest.mark.parametrize("policy", ["Forbid", "Queue", "Allow"])
def test_a_run_that_never_starts_gives_way_once_it_has_waited_long_enough(policy):
    bench = Bench(policy, pendingTimeout="15s")
    bench.comes_up_as = Result.PENDING
    bench.at(10), bench.at(20)
    assert (bench.totals, bench.wake) == ({}, 25)
    assert bench.at(25) == ([] if policy == "Allow" else [20])
    assert bench.history == [(10, "Failed", None)]


@pytest.mark.parametrize(
    ("spec", "totals"),
    [
        ({"every": "1h", "pendingTimeout": "0s"}, {}),
        ({"after": "1h"}, {}),
        ({"afterFinish": "1m"}, {"failed": 1}),
    ],
)
def test_pending_timeout_needs_a_newer_slot_except_with_after_finish(spec, totals):
    bench = Bench(**spec)
    bench.comes_up_as = Result.PENDING
    bench.at(3601), bench.at(7201)
    assert bench.totals == totals


def test_time_held_by_the_jobs_suspend_does_not_count():
    bench = Bench(pendingTimeout="1s")
    bench.comes_up_as = Result.PENDING
    bench.at(10)
    bench.state.record.active[0].start_time = None
    assert [bench.at(20), bench.totals] == [[], {}]


@pytest.mark.parametrize(
    ("policy", "at_once", "after_the_run", "totals"),
    [
        ("Forbid", [], ["Manual 12"], {"succeeded": 1}),
        ("Skip", [], ["Manual 12"], {"succeeded": 1}),
        ("Queue", [], ["Manual 12"], {"succeeded": 1}),
        ("Replace", ["Manual 12"], [], {"succeeded": 1, "replaced": 1}),
        ("Allow", ["Manual 12"], [], {"succeeded": 1}),
    ],
)
def test_a_manual_run_obeys_the_policy(policy, at_once, after_the_run, totals):
    bench = Bench(policy)
    assert [bench.at(10), bench.trigger(12), bench.end(15)] == [[10], at_once, after_the_run]
    assert bench.totals == totals


def test_a_waiting_manual_run_is_neither_displaced_nor_late():
    bench = Bench(startingDeadlineSeconds=15)
    assert [bench.at(10), bench.trigger(12), bench.at(20), bench.at(30)] == [[10], [], [], []]
    assert [bench.end(35), bench.end(36)] == [["Manual 12"], [30]]


def test_a_manual_run_works_while_suspended_and_can_redo_a_slot():
    bench = Bench(suspend=True)
    assert [bench.at(2), bench.trigger(45, slot=20), bench.end(46)] == [[], ["Manual 20"], []]
    assert bench.state.record.last_run.id == "report-m1803859245"


def test_a_hand_over_waits_for_the_run_and_then_drops_no_slot():
    bench = Bench(every="2s")
    bench.at(2)
    assert not begin_hand_over(bench.state, bench.rules, instant(2.5))
    bench.end(3)
    assert begin_hand_over(bench.state, bench.rules, instant(3))
    assert [bench.at(9), bench.end(9.1), bench.end(9.2)] == [[4], [6], [8]]


@pytest.mark.parametrize("policy", ["Forbid", "Skip", "Replace", "Allow"])
@pytest.mark.parametrize("seconds", [11, 22, 100])
def test_a_long_hand_over_is_an_outage(policy, seconds):
    bench = Bench(policy, every="1s")
    assert begin_hand_over(bench.state, bench.rules, instant(1))
    assert [bench.at(1 + seconds), bench.end(1.1 + seconds)] == [[1 + seconds], []]
    assert bench.totals == {"succeeded": 1, "missed": seconds - 1}


@pytest.mark.parametrize(("end", "started"), [(5, [3, 4, 5]), (25, [25])])
def test_with_allow_the_wait_for_the_last_run_is_part_of_the_hand_over(end, started):
    bench = Bench("Allow", every="1s")
    bench.at(2)
    for seconds in range(3, end + 1):
        assert bench.at(seconds, handing_over=True) == []
    finish_run(bench.state, bench.state.record.active[0], Result.SUCCEEDED, instant(end))
    assert begin_hand_over(bench.state, bench.rules, instant(end))
    assert bench.at(end + 0.1) == started
    assert bench.state.record.totals.missed == end - 2 - len(started)


def test_only_the_slots_that_may_have_started_are_lost():
    bench = Bench()
    lose_slots(bench.state, bench.rules, instant(25), instant(45))
    assert bench.at(65) == [60]
    assert bench.totals == {"missed": 3, "lost": 2}


def test_history_keeps_ten_entries_and_a_stretch_is_one():
    bench = Bench("Skip")
    for start in range(100, 1300, 100):
        bench.at(start), bench.at(start + 10), bench.at(start + 20), bench.end(start + 25)
    assert bench.totals == {"succeeded": 12, "skipped": 24, "missed": 86}
    assert len(bench.history) == 10
    assert bench.history[:3] == [
        (1200, "Succeeded", None),
        (1220, "Overlap", 2),
        (1190, "Outage", 7),
    ]


def test_a_timers_record_is_taken_in_once_however_often_it_is_read():
    timer, status, seen = Bench("Skip"), Record(), Totals()
    for seconds in (10, 20, 30, 30, 40):
        timer.at(seconds)
        merge_record(status, timer.state.record, seen)
        seen = timer.state.record.totals.model_copy()
    assert status.totals == Totals(skipped=3)
    assert [(label(run), run.count) for run in status.history] == [(40, 3)]


def test_a_slot_that_nobody_saw_waiting_behind_a_run_is_skipped_and_not_missed():
    bench = Bench()
    assert bench.at(10) == [10]
    assert bench.at(31) == []
    assert bench.state.record.totals == Totals(skipped=1)
