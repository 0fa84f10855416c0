"""Random specs around clock changes, against a clock-stepping reference and Kubernetes' cron."""

import random
from bisect import bisect_right
from itertools import islice, pairwise, takewhile, zip_longest

import pytest

from periodicjob.api.spec import Engine
from periodicjob.api.times import DAY, HOUR, MINUTE, format_duration, format_time
from periodicjob.schedule.cron import parse_cron
from periodicjob.schedule.kubernetes import next_firing
from periodicjob.schedule.native import NativeCron
from periodicjob.schedule.zones import load_zone

from .generate import is_open, random_case, reference_slots
from .support import plan, timetable

SEEDS = range(6)


def cases(seed, count, **options):
    rng = random.Random(seed)
    for _ in range(count):
        case = random_case(rng, **options)
        yield rng, case, timetable(format_time(case.created), **case.spec)


@pytest.mark.parametrize("seed", SEEDS)
def test_slots_equal_the_reference_from_wherever_the_search_begins(seed):
    for rng, case, table in cases(seed, 30):
        start, end = case.around - 2 * DAY, case.around + 2 * DAY
        expected = reference_slots(case, start, end)
        found = takewhile(lambda run, end=end: run[0] < end, table.upcoming(start - 1))
        assert [slot for slot, _ in found] == expected, case.spec

        edges = [slot + nudge for slot in expected[:-1] for nudge in (-1, 0, 1)]
        points = rng.sample(edges, min(10, len(edges)))
        points += [case.around + rng.randint(-3 * HOUR, 3 * HOUR) for _ in range(10)]
        for after in (point for point in points if point >= start):
            until = rng.choice([rng.randrange(after, end), max(after, rng.choice(points))])
            later = expected[bisect_right(expected, after) :]
            within = [slot for slot in later if slot <= until]
            n = rng.choice([1, 3, 102])
            assert table.next(after) == later[0] if later else (table.next(after) or end) >= end
            assert table.count(after, until) == len(within), case.spec
            assert table.last(n, after, until) == within[-n:], case.spec
            if within:
                assert table.previous(until + 1) == within[-1], case.spec


@pytest.mark.parametrize("seed", SEEDS)
def test_counting_agrees_with_stepping_over_many_clock_changes(seed):
    for _, case, table in cases(seed, 20):
        stepped = [slot for slot, _ in islice(table.upcoming(case.created), 400)]
        if stepped:
            assert all(earlier < later for earlier, later in pairwise(stepped))
            assert table.count(case.created, stepped[-1]) == len(stepped), case.spec
            assert table.last(50, case.created, stepped[-1]) == stepped[-50:], case.spec


@pytest.mark.parametrize("seed", SEEDS)
def test_the_next_open_instant_equals_the_reference(seed):
    for rng, case, table in cases(seed, 20, windows=0.8):
        at = case.around + rng.randint(-600, 600) * MINUTE
        end = at + DAY
        expected = next((t for t in range(at, end, MINUTE) if is_open(case, t)), end)
        assert min(table.next_open(at) or end, end) == expected, case.spec


@pytest.mark.parametrize("seed", SEEDS)
def test_the_shortest_gap_is_the_least_of_all_gaps(seed):
    for _, case, _ in cases(seed, 40):
        if schedule := case.spec.get("schedule"):
            table = timetable(schedule=schedule)
            stepped = [slot for slot, _ in islice(table.upcoming(0), 1500)]
            gaps = [later - earlier for earlier, later in pairwise(stepped)]
            assert table.shortest_gap == min(gaps, default=None), schedule


def native_firings(crons, after, until):
    for cron in crons:
        pattern, zone = parse_cron(cron.schedule).pattern, load_zone(cron.time_zone)
        firing = after
        while (firing := next_firing(pattern, zone, firing)) and firing <= until:
            yield firing


@pytest.mark.parametrize("seed", SEEDS)
def test_native_cron_jobs_fire_at_the_due_times(seed):
    compiled = 0
    for rng, case, table in cases(seed, 60, windows=0.15):
        gap = table.shortest_gap or DAY
        jitter = format_duration(rng.choice([0, gap, gap // 2]) * (gap >= 10 * MINUTE))
        spec = case.spec | {"jitter": jitter, "concurrencyPolicy": "Allow"}
        now, name = case.created + rng.randrange(DAY // 2), f"job-{rng.random()}"
        chosen = plan(format_time(now), format_time(case.created), name, **spec)
        if chosen.engine is Engine.CRON_JOB:
            compiled += 1
            runs = takewhile(
                lambda run, now=now: run[1] < now + 400 * DAY, chosen.timetable.upcoming(now)
            )
            due = [due for _, due in islice(runs, 600)]
            fired = sorted(native_firings(chosen.crons, now, due[-1] if due else now + 399 * DAY))
            assert fired == due, (spec, chosen.crons)
            assert all(parse_cron(cron.schedule).native for cron in chosen.crons)
    assert compiled >= 5


@pytest.mark.parametrize("seed", SEEDS)
def test_a_clock_change_rules_out_a_cron_job_only_if_it_would_be_wrong(seed):
    for _, case, table in cases(seed, 60, windows=0):
        cron, zone = table.rule.cron, case.spec["timeZone"]
        if not (cron and cron.native):
            continue
        now = case.around - 2 * DAY
        chosen = plan(format_time(now), schedule=cron.text, timeZone=zone)
        if "clocks change" in chosen.reason:
            end = now + 800 * DAY
            fired = native_firings([NativeCron(cron.text, zone)], now, end)
            due = chosen.timetable.slots.between(now + 1, end + 1)
            assert any(native != ours for native, ours in zip_longest(fired, due)), case.spec
        else:
            assert chosen.engine is Engine.CRON_JOB or chosen.timetable.summary == "never"
