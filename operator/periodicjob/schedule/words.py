"""A schedule, as people read it."""

import re
from collections.abc import Iterator, Sequence

from cronsim.explain import explain

from periodicjob.api.errors import Problem
from periodicjob.api.spec import MANUAL_SCHEDULE
from periodicjob.api.times import (
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    WEEK,
    format_duration,
    format_time,
    to_datetime,
)
from periodicjob.schedule.cron import Expression
from periodicjob.schedule.mistakes import cron_mistakes
from periodicjob.schedule.parsed import ParsedSchedule
from periodicjob.schedule.patterns import Grid
from periodicjob.schedule.rules import Kind
from periodicjob.schedule.slots import Clock
from periodicjob.schedule.windows import Written
from periodicjob.schedule.zones import UTC

_MOST_NAMED = 5


def summarise(schedule: ParsedSchedule) -> str:
    rule, delay = schedule.rule, schedule.stable_delay
    if rule.is_manual:
        return MANUAL_SCHEDULE
    if _never(schedule):
        return "never"
    if rule.cron:
        text = rule.cron.text
    elif rule.kind is Kind.AFTER_FINISH:
        text = f"{format_duration(rule.interval or 0)} after each run"
    elif rule.interval is None:
        text = f"once at {format_time(rule.slots.start + (delay or 0))}"
    else:
        text = _rate(schedule, delay or 0)
    if delay is None:
        text += f" +0..{format_duration(schedule.jitter)}"
    elif delay >= SECOND and (rule.cron or rule.kind is Kind.AFTER_FINISH):
        text += f" +{format_duration(delay - delay % SECOND)}"
    if schedule.slots.windows:
        text += " in windows"
    return f"{text} ({schedule.zone.key})" if _local(schedule) else text


def describe(schedule: ParsedSchedule) -> str:
    rule, delay = schedule.rule, schedule.stable_delay
    if rule.is_manual:
        return "Only on request"
    if rule.cron:
        if rule.cron.pattern.dates.never:
            return "Never"
        text = _explain(rule.cron)
    elif rule.kind is Kind.AFTER_FINISH:
        text = f"{format_duration(rule.interval or 0)} after each run ends"
    elif rule.interval is None:
        text = f"Once, at {format_time(rule.slots.start)}"
    else:
        text = _rate(schedule, 0).replace("every", "Every")
    if _local(schedule) or rule.slots.clock is not Clock.ELAPSED:
        text += f" ({schedule.zone.key})"
    parts = [text]
    if rule.interval and (first := rule.slots.next(-1)) is not None:
        if rule.slots.start or rule.slots.clock is Clock.ELAPSED:
            parts.append(f"counted from {format_time(first)}")
        elif WEEK % rule.interval:
            parts.append("counted from Monday 1970-01-05")
    if schedule.start_at is not None:
        parts.append(f"not before {format_time(schedule.start_at)}")
    if schedule.end_at is not None:
        parts.append(f"not after {format_time(schedule.end_at)}")
    if windows := schedule.slots.windows:
        for word, union in (("only", windows.only), ("except", windows.exclude)):
            if union.written:
                parts.append(f"{word} {_windows(union.written)}")
    if delay is None:
        parts.append(f"each run delayed by less than {format_duration(schedule.jitter)}")
    elif delay:
        parts.append(f"delayed by {format_duration(delay)}")
    return "; ".join(parts)


def _explain(cron: Expression) -> str:
    text = explain(" ".join(cron.fields[cron.fields[0] == "0" :]))
    # cronsim writes "31th".
    return re.sub(r"([2-5])([123])th", lambda n: n[1] + ("1st", "2nd", "3rd")[int(n[2]) - 1], text)


def _window(window: Written) -> str:
    if window.start is not None and window.end is not None:
        return f"from {format_time(window.start)} to {format_time(window.end)}"
    if len(window.dates) > _MOST_NAMED:
        return f"on {len(window.dates)} dates"
    days = ", ".join(window.days or window.dates)
    return " ".join(filter(None, (days and f"on {days}", window.hours)))


def _windows(windows: Sequence[Written]) -> str:
    if len(windows) > _MOST_NAMED:
        return f"in {len(windows)} windows"
    return " and ".join(map(_window, windows))


def _never(schedule: ParsedSchedule) -> bool:
    """Whether nothing has been or will be due since the resource was made."""
    rule = schedule.rule
    if rule.kind is Kind.AFTER_FINISH:
        return schedule.next_open(schedule.created) is None
    since = schedule.created - schedule.jitter if rule.cron or rule.interval else 0
    return schedule.next(since - 1) is None


def _local(schedule: ParsedSchedule) -> bool:
    on_the_clock = schedule.slots.clock is not Clock.ELAPSED or bool(schedule.slots.windows)
    return on_the_clock and schedule.zone is not UTC


def _rate(schedule: ParsedSchedule, delay: int) -> str:
    grid = schedule.slots.pattern
    assert isinstance(grid, Grid)
    step, first = grid.step, grid.origin + delay
    text = f"every {step // WEEK}w" if step % WEEK == 0 else f"every {format_duration(step)}"
    if schedule.slots.clock is Clock.ELAPSED:
        return text
    phase = first % step
    moment = to_datetime(phase)
    clock = f"{moment:%H:%M:%S}".removesuffix(":00")
    if step % WEEK == 0:
        return f"{text} on {moment:%a} at {clock}"
    if step % DAY == 0:
        return f"{text} at {clock}"
    if step == HOUR:
        return f"{text} at {clock[2:]}"
    if not phase:
        return text
    if step <= MINUTE or phase < SECOND:
        return f"{text} +{format_duration(phase)}"
    return f"{text} from {clock[2:] if HOUR % step == 0 else clock}"


def _unused_without_slots(schedule: ParsedSchedule) -> Iterator[Problem]:
    windows = schedule.slots.windows
    for field, is_set in (
        ("jitter", schedule.jitter),
        ("startAt", schedule.start_at is not None),
        ("endAt", schedule.end_at is not None),
        ("only", windows and windows.only.written),
        ("exclude", windows and windows.exclude.written),
    ):
        if is_set:
            text = f"applies to slots, not to requested runs, and {MANUAL_SCHEDULE} has none"
            yield Problem(f"spec.{field}", f"{text}; remove it")


def likely_mistakes(schedule: ParsedSchedule, now: int) -> Iterator[Problem]:
    rule = schedule.rule
    path = f"spec.{rule.kind}"
    if rule.is_manual:
        yield from _unused_without_slots(schedule)
        return
    if rule.cron:
        yield from (
            Problem(path, message) for message in cron_mistakes(rule.cron, schedule.slots, now)
        )
    if rule.cron and rule.cron.pattern.dates.never:
        text = "names a date that never comes, so only manual runs will start"
        yield Problem(path, f'{text}; if that is meant, write "{MANUAL_SCHEDULE}"')
    elif rule.kind is Kind.AT and rule.slots.start < schedule.created:
        yield Problem(path, "is in the past, so it will be Missed and not run; write a later time")
    elif schedule.end_at is not None and schedule.end_at < now:
        yield Problem("spec.endAt", "has passed, so no more runs are scheduled")
    elif rule.kind is Kind.AFTER_FINISH:
        if schedule.next_open(now) is None:
            yield Problem(path, "no window will open, so only manual runs will start")
    elif _never(schedule) or ((rule.cron or rule.interval) and schedule.next(now) is None):
        yield Problem(path, "has no coming slot that startAt, endAt, only and exclude allow")
