"""Compiling a timetable to native CronJobs that fire at exactly its due times."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from periodicjob.api.spec import AlignTo
from periodicjob.api.times import DAY, HOUR, MINUTE, WEEK, format_duration, format_time
from periodicjob.schedule import months, weeks
from periodicjob.schedule.cron import Expression, parse_cron
from periodicjob.schedule.kubernetes import next_firing
from periodicjob.schedule.patterns import Dates, Grid, to_date
from periodicjob.schedule.rules import Kind
from periodicjob.schedule.slots import Clock, Slots
from periodicjob.schedule.timetable import Timetable
from periodicjob.schedule.weeks import DAY_MINUTES, MAX_CRON_JOBS, WHOLE_DAY, WHOLE_WEEK
from periodicjob.schedule.zones import UTC, Stretch, changes, to_wall

LOOK_AHEAD = 400 * DAY


@dataclass(frozen=True, slots=True)
class NativeCron:
    schedule: str
    time_zone: str


class Remedy(NamedTuple):
    """A change to a spec that may remove an obstacle."""

    advice: str
    change: dict[str, object]
    """The same change as new values of `Spec`'s attributes, so that it can be tried first."""


_USE_UTC = Remedy("use UTC or times away from the change", {"time_zone": "UTC"})


class Obstacle(NamedTuple):
    """Why native CronJobs can't honour a spec."""

    field: str
    reason: str
    remedies: tuple[Remedy, ...] = ()
    """What might let them, the smallest change first."""


class Inexact(Exception):
    def __init__(self, field: str, reason: str, *remedies: Remedy) -> None:
        super().__init__(reason)
        self.obstacle = Obstacle(field, reason, remedies)


def compile_crons(timetable: Timetable, now: int) -> tuple[NativeCron, ...]:
    """For a timetable `by_minutes`. PerRun jitter is left out. Raises Inexact."""
    rule, slots, delay = timetable.rule, timetable.slots, timetable.stable_delay or 0
    if rule.is_manual:
        raise Inexact(rule.kind, "it runs only on request, and a CronJob needs a schedule")
    if rule.kind is Kind.AFTER_FINISH:
        raise Inexact(rule.kind, "a CronJob can't count from the end of a run")
    if rule.kind in (Kind.AT, Kind.AFTER):
        raise Inexact(rule.kind, "a CronJob can't run just once")
    if timetable.end_at is not None:
        raise Inexact(
            "endAt", "a CronJob can't stop by itself", Remedy("remove endAt", {"end_at": None})
        )
    if (first := slots.next(now - delay)) is None:
        raise Inexact(rule.kind, "the schedule never fires")

    # Elapsed time is UTC's clock, unless windows tie it to the zone's.
    zone = UTC if slots.clock is Clock.ELAPSED and not slots.windows else slots.zone
    opening = _open_minutes(slots, now - delay)
    if rule.cron:
        schedules = _from_cron(rule.cron, opening, delay)
    else:
        week = weeks.of_grid(_on_the_clock(timetable, zone, now))
        schedules = _weekly(week & opening, delay, "*", rule.kind)

    if slots.start > now - delay:
        firings = (next_firing(parse_cron(each).pattern, zone, now) for each in schedules)
        if min(firing or 0 for firing in firings) != first + delay:
            raise Inexact(
                "alignTo" if timetable.start_at is None and rule.kind is Kind.EVERY else "startAt",
                f"a CronJob can't wait for the first slot, {format_time(first)}",
            )
    _check_clock_changes(schedules, replace(slots, zone=zone, start=0), delay, now)
    return tuple(NativeCron(schedule, zone.key) for schedule in schedules)


def _open_minutes(slots: Slots, since: int) -> int:
    if (windows := slots.windows) is None:
        return WHOLE_WEEK
    today = to_wall(slots.zone, since) // DAY
    for name, union in (("only", windows.only), ("exclude", windows.exclude)):
        if union.dated_after(since, today):
            raise Inexact(name, f"a CronJob can't follow the dates in {name}")
    return weeks.of_hours(windows.hours[7 * windows.spans[-1].admitted :][:7])


def _on_the_clock(timetable: Timetable, zone: ZoneInfo, now: int) -> Grid:
    grid, field = timetable.slots.pattern, timetable.rule.kind
    assert isinstance(grid, Grid)
    if timetable.slots.clock is Clock.ELAPSED:
        grid = Grid(to_wall(zone, now) - now + grid.origin, grid.step)
        if any(change.shift % grid.step for change in changes(zone, now, now + LOOK_AHEAD)):
            raise Inexact(field, "cron can't mix elapsed time with windows on a clock that changes")
    if grid.step % MINUTE:
        raise Inexact(field, "a CronJob fires only on whole minutes")
    if WEEK % grid.step:
        raise Inexact(field, f"cron can't keep even gaps of {format_duration(grid.step)}")
    if grid.origin % MINUTE:
        raise Inexact(
            field,
            "these slots fall between the minutes that a CronJob fires on",
            Remedy(
                f"write `every: {format_duration(grid.step)}` with `alignTo: Minute`"
                + " in place of schedule" * (field is Kind.SCHEDULE),
                {"schedule": None, "every": grid.step, "align_to": AlignTo.MINUTE},
            ),
        )
    return grid


def _from_cron(cron: Expression, opening: int, delay: int) -> tuple[str, ...]:
    pattern, dates = cron.pattern, cron.pattern.dates
    if pattern.seconds != b"\0":
        raise Inexact("schedule", "a CronJob fires only on whole minutes")
    if cron.native and not delay and opening == WHOLE_WEEK:
        return (cron.text,)
    if dates.weekdays is None:
        raise Inexact("schedule", "Kubernetes' cron has no L or # for weekdays")

    week = weeks.of_cron(pattern, dates.weekdays) & opening
    before_midnight = weeks.of_hours([((max(0, DAY - delay), DAY),)] * 7)
    leaves_months = len(dates.months) < 12 and week & before_midnight
    if leaves_months and cron.fields[5] != "*":
        raise Inexact("jitter", "jitter carries runs past midnight, to days that cron can't name")
    if cron.fields[3] == "*" and not leaves_months:
        return _weekly(week, delay, weeks.format_field(sorted(dates.months), 1, 12), "schedule")
    if weeks.delayed(opening, DAY) != opening:
        raise Inexact("schedule", "cron can't limit days of the month to windows on weekdays")

    times = (weeks.of_cron(pattern, [0]) & opening) << delay % DAY // MINUTE
    schedules = tuple(
        f"{_times(product)} {days}"
        for carry, day in enumerate((times & WHOLE_DAY, times >> DAY_MINUTES), delay // DAY)
        if day
        for product in _cover(day, "schedule")
        for days in _days(dates, carry)
    )
    if not 0 < len(schedules) <= MAX_CRON_JOBS:
        raise _too_many("schedule")
    return schedules


def _weekly(week: int, delay: int, in_months: str, field: str) -> tuple[str, ...]:
    if not week:
        raise Inexact(field, "its only slots are those that a clock change moves")
    return tuple(
        f"{_times(product)} * {in_months} {weeks.format_field(product.weekdays, 0, 6)}"
        for product in _cover(weeks.delayed(week, delay), field)
    )


def _too_many(field: str) -> Inexact:
    return Inexact(field, f"these times would take more than {MAX_CRON_JOBS} CronJobs")


def _cover(week: int, field: str) -> tuple[weeks.Product, ...]:
    if (products := weeks.cover(week)) is None:
        raise _too_many(field)
    return products


def _times(product: weeks.Product) -> str:
    return (
        f"{weeks.format_field(product.minutes, 0, 59)} {weeks.format_field(product.hours, 0, 23)}"
    )


def _days(dates: Dates, carry: int) -> tuple[str, ...]:
    if (fields := months.date_fields(dates, carry)) is not None:
        return fields
    if carry:
        raise Inexact("jitter", "jitter carries runs to dates that differ in leap years")
    raise Inexact("schedule", "Kubernetes' cron has no L, and February's last day varies")


def _check_clock_changes(schedules: tuple[str, ...], slots: Slots, delay: int, now: int) -> None:
    for change in changes(slots.zone, now - delay - DAY, now + LOOK_AHEAD):
        start = change.start + min(0, change.shift) - MINUTE
        end = change.start + abs(change.shift) + delay
        # A CronJob made in the midst of a change can go wrong in a way that an older one doesn't.
        for after in sorted({start, max(start, now)}) if now <= end else ():
            if fault := _fault_at(change, after, end, schedules, slots, delay):
                raise Inexact("timeZone", fault, _USE_UTC)


@lru_cache(maxsize=4096)
def _fault_at(
    change: Stretch, start: int, end: int, schedules: tuple[str, ...], slots: Slots, delay: int
) -> str | None:
    """What native CronJobs would get wrong in (start, end], around one clock change."""
    crons = [parse_cron(schedule).pattern for schedule in schedules]
    hours_are_alike = all(len(cron.hours) == 24 and cron.dates.every_day for cron in crons)
    if hours_are_alike and change.shift % HOUR == 0 and slots.clock is not Clock.FIXED:
        return None
    fired: list[int] = []
    recovers = True
    for cron in crons:
        after = start
        while (firing := next_firing(cron, slots.zone, after)) and after < firing <= end:
            fired.append(after := firing)
        recovers &= firing == Slots(cron, Clock.FREQUENT, slots.zone).next(end)
    due = [slot + delay for slot in slots.between(start - delay + 1, end - delay + 1)]
    if recovers and sorted(fired) == due:
        return None
    verb = "drop" if len(fired) < len(due) else "add" if len(fired) > len(due) else "misplace"
    day = to_date((change.start + change.offset) // DAY)
    return f"a CronJob would {verb} a run when the clocks change in {slots.zone.key} on {day}"
