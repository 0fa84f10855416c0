"""From the fields that say when, to slots."""

from dataclasses import dataclass, replace
from enum import StrEnum
from zoneinfo import ZoneInfo

from periodicjob.api.errors import Problem, SpecError
from periodicjob.api.spec import MANUAL_SCHEDULE, AlignTo, Spec
from periodicjob.api.times import DAY, HOUR, MINUTE, WEEK, format_duration, parse_duration
from periodicjob.schedule.cron import Expression, parse_cron, split_zone
from periodicjob.schedule.patterns import ALWAYS, MONDAY, Grid
from periodicjob.schedule.slots import Clock, Slots
from periodicjob.schedule.zones import UTC, from_wall, load_zone, to_wall

MIN_INTERVAL = 100
MAX_INTERVAL = 366 * DAY
MAX_AFTER = 3660 * DAY
_BOUNDARIES = {AlignTo.MINUTE: MINUTE, AlignTo.HOUR: HOUR, AlignTo.DAY: DAY, AlignTo.WEEK: WEEK}


class Kind(StrEnum):
    """The field that says when."""

    SCHEDULE = "schedule"
    EVERY = "every"
    AFTER_FINISH = "afterFinish"
    AT = "at"
    AFTER = "after"


@dataclass(frozen=True, slots=True)
class Rule:
    """A schedule before startAt, endAt, windows and jitter."""

    kind: Kind
    slots: Slots
    interval: int | None = None
    """Of `every`, `@every` or `afterFinish`."""
    cron: Expression | None = None

    @property
    def is_manual(self) -> bool:
        return self.kind is Kind.SCHEDULE and not (self.cron or self.interval)

    @property
    def shortest_gap(self) -> int | None:
        if self.cron and not self.cron.pattern.dates.never:
            return self.cron.pattern.shortest_gap()
        return self.interval


def read_zone(spec: Spec) -> ZoneInfo:
    prefix, _ = split_zone(spec.schedule or "")
    zone = UTC
    for path, name in (("spec.timeZone", spec.time_zone), ("spec.schedule", prefix)):
        try:
            zone = zone if name is None else load_zone(name)
        except ValueError as error:
            raise SpecError(path, str(error)) from None
    if spec.time_zone not in (None, zone.key):
        raise SpecError(
            "spec.schedule",
            f"its prefix says {prefix} and timeZone says {spec.time_zone}; remove the prefix",
        )
    return zone


def read_rule(spec: Spec, zone: ZoneInfo, created: int) -> Rule:
    kind = _kind(spec)
    if spec.schedule is not None:
        try:
            return _schedule(spec, split_zone(spec.schedule)[1], zone, created)
        except ValueError as error:
            raise SpecError("spec.schedule", str(error)) from None
    if spec.every is not None:
        _check_interval(kind, spec.every)
        return Rule(kind, _every(spec, spec.every, spec.align_to, zone, created), spec.every)
    if spec.after_finish is not None:
        _check_interval(kind, spec.after_finish)
        return Rule(kind, Slots(ALWAYS, Clock.ELAPSED, zone, end=0), spec.after_finish)
    if (spec.after or 0) > MAX_AFTER:
        raise SpecError("spec.after", f"write at most {format_duration(MAX_AFTER)}, or use at")
    slot = created + (spec.after or 0) if spec.at is None else spec.at
    return Rule(kind, Slots(ALWAYS, Clock.ELAPSED, zone, start=slot, end=slot + 1))


def _kind(spec: Spec) -> Kind:
    values = spec.schedule, spec.every, spec.after_finish, spec.at, spec.after
    kinds = [kind for kind, value in zip(Kind, values, strict=True) if value is not None]
    if len(kinds) != 1:
        found = f"has {' and '.join(kinds)}" if kinds else "doesn't say when to run"
        raise SpecError(
            "spec", f"{found}; write exactly one of schedule, every, afterFinish, at and after"
        )
    return kinds[0]


def _check_interval(kind: Kind, interval: int) -> None:
    if not MIN_INTERVAL <= interval <= MAX_INTERVAL:
        raise SpecError(
            f"spec.{kind}", f"{format_duration(interval)} is out of range; write 100ms to 366d"
        )


def _schedule(spec: Spec, text: str, zone: ZoneInfo, created: int) -> Rule:
    if text == MANUAL_SCHEDULE:
        return Rule(Kind.SCHEDULE, Slots(ALWAYS, Clock.ELAPSED, zone, end=0))
    if text.startswith("@every "):
        every = parse_duration(text.removeprefix("@every "))
        _check_interval(Kind.SCHEDULE, every)
        return Rule(Kind.SCHEDULE, _every(spec, every, AlignTo.NONE, zone, created), every)
    cron = parse_cron(text)
    slots = Slots(cron.pattern, Clock.FREQUENT if cron.frequent else Clock.FIXED, zone)
    return Rule(
        Kind.SCHEDULE, replace(slots, end=0) if cron.pattern.dates.never else slots, cron=cron
    )


def _every(spec: Spec, every: int, align_to: AlignTo | None, zone: ZoneInfo, created: int) -> Slots:
    offset, whole_days = spec.offset or 0, every % DAY == 0
    if offset >= every:
        raise SpecError(
            "spec.offset",
            f"{format_duration(offset)} is not less than every; write "
            f"{format_duration(offset % every)} for the same times, or use startAt to begin later",
        )
    if align_to is None or align_to is AlignTo.CLOCK:
        if whole_days or DAY % every == 0:
            clock = Clock.FREQUENT if every <= HOUR else Clock.FIXED
            return Slots(Grid((MONDAY + offset) % every, every), clock, zone)
        return Slots(Grid(offset, every), Clock.ELAPSED, zone)
    if align_to is AlignTo.NONE:
        first = (created + every if spec.start_at is None else spec.start_at) + offset
        return Slots(Grid(first, every), Clock.ELAPSED, zone, start=first)

    unit = _BOUNDARIES[align_to]
    clock = Clock.FIXED if whole_days or unit > HOUR else Clock.FREQUENT
    anchor = created if spec.start_at is None else spec.start_at
    boundary = Slots(Grid(MONDAY, unit), clock, zone).next(anchor - 1)
    assert boundary is not None
    if not whole_days:
        return Slots(Grid(boundary + offset, every), Clock.ELAPSED, zone, start=boundary)
    wall = to_wall(zone, boundary)
    wall += offset - (wall - MONDAY) % unit  # the clock may have skipped the boundary itself
    return Slots(Grid(wall, every), Clock.FIXED, zone, start=from_wall(zone, wall))


def check_bounds(spec: Spec) -> list[Problem]:
    """The timing fields that contradict each other or would do nothing."""
    problems = [
        Problem(f"spec.{name}", "works only with every; remove it, or write the schedule as every")
        for name, value in (("alignTo", spec.align_to), ("offset", spec.offset))
        if value is not None and spec.every is None
    ]
    if spec.start_at is not None and spec.end_at is not None and spec.end_at < spec.start_at:
        problems.append(Problem("spec.endAt", "is before startAt; write a later time"))
    return problems
