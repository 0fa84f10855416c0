"""`only` and `exclude`, reduced to the hours that are open on each kind of day."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from typing import NamedTuple, get_args

from periodicjob.api.errors import Problem, SpecError
from periodicjob.api.spec import Weekday, Window
from periodicjob.api.times import DAY, HOUR, MINUTE
from periodicjob.schedule.patterns import MONDAY, to_date, to_day

Ranges = tuple[tuple[int, int], ...]
"""Ascending and apart. Each includes its start and not its end."""

_WEEKDAYS = get_args(Weekday)
_ALL_TIME: Ranges = ((-(2**62), 2**62),)
_WHOLE_WEEK: tuple[Ranges, ...] = (((0, DAY),),) * 7
_LEAP_YEAR = 2000


def _merge(ranges: Iterable[tuple[int, int]]) -> Ranges:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return tuple(merged)


def _subtract(ranges: Ranges, holes: Ranges) -> Ranges:
    left = []
    for start, end in ranges:
        for hole_start, hole_end in holes:
            if hole_start < end and start < hole_end:
                if start < hole_start:
                    left.append((start, hole_start))
                start = hole_end
        if start < end:
            left.append((start, end))
    return tuple(left)


class Written(NamedTuple):
    """A window that can be a cache key."""

    days: tuple[str, ...]
    hours: str | None
    dates: tuple[str, ...]
    start: int | None
    end: int | None


@dataclass(slots=True)
class Union:
    """All that one list of windows covers."""

    written: tuple[Written, ...] = ()
    week: list[list[tuple[int, int]]] = field(default_factory=lambda: [[] for _ in _WEEKDAYS])
    """Times of day, from Monday."""
    days: set[int] = field(default_factory=set)
    yearly: set[tuple[int, int]] = field(default_factory=set)
    stretches: list[tuple[int, int]] = field(default_factory=list)

    def has_date(self, day: int) -> bool:
        if not self.yearly:
            return day in self.days
        moment = to_date(day)
        return (moment.month, moment.day) in self.yearly or day in self.days

    def dated_after(self, instant: int, day: int) -> bool:
        """Whether anything but the weekly windows matters from this instant and local day on."""
        return (
            bool(self.yearly)
            or any(each >= day for each in self.days)
            or any(end > instant for _, end in self.stretches)
        )

    def add(self, window: Written, path: str) -> None:
        weekly = bool(window.days or window.hours)
        stretch = window.start is not None or window.end is not None
        if weekly + bool(window.dates) + stretch != 1:
            raise SpecError(
                path,
                "write exactly one of: days and/or hours; dates; from and to. "
                "For several, make each a window of its own",
            )
        if weekly:
            self._add_weekly(window, path)
        elif stretch:
            self._add_stretch(window, path)
        for index, text in enumerate(window.dates):
            self._add_date(text, f"{path}.dates[{index}]")

    def _add_weekly(self, window: Written, path: str) -> None:
        start, end = _parse_hours(window.hours or "0:00-24:00", f"{path}.hours")
        for weekday in map(_WEEKDAYS.index, window.days or _WEEKDAYS):
            self.week[weekday].append((start, end if start < end else DAY))
            if 0 < end < start:
                self.week[(weekday + 1) % 7].append((0, end))

    def _add_stretch(self, window: Written, path: str) -> None:
        if window.start is None or window.end is None:
            raise SpecError(path, "write both from and to; for an open end, use startAt or endAt")
        if window.end <= window.start:
            raise SpecError(f"{path}.to", "is not after from; write a later time")
        self.stretches.append((window.start, window.end))

    def _add_date(self, text: str, path: str) -> None:
        *year, month, day = map(int, text.split("-"))
        try:
            moment = date(year[0] if year else _LEAP_YEAR, month, day)
        except ValueError:
            raise SpecError(
                path, f"{text} is not a date; write YYYY-MM-DD, or MM-DD for every year"
            ) from None
        if year:
            self.days.add(to_day(moment))
        else:
            self.yearly.add((month, day))


def _parse_hours(text: str, path: str) -> tuple[int, int]:
    clocks = [tuple(map(int, clock.split(":"))) for clock in text.split("-")]
    start, end = (hour * HOUR + minute * MINUTE for hour, minute in clocks)
    if start >= DAY or end > DAY or any(minute > 59 for _, minute in clocks):
        raise SpecError(path, f"{text} is out of range; write times from 00:00 to 24:00")
    if start == end:
        raise SpecError(
            path, f"{text} starts where it ends; write another end, or leave hours out for all day"
        )
    return start, end


class Span(NamedTuple):
    """Time that no `from`/`to` window closes."""

    start: int
    end: int
    admitted: bool
    """`only` lets all of it in, so that just the days and hours of `exclude` apply."""


class Windows:
    def __init__(self, only: Union, exclude: Union) -> None:
        self.only, self.exclude = only, exclude
        closed = [_merge(ranges) for ranges in exclude.week]
        self.hours: tuple[Ranges, ...] = (
            *map(_subtract, map(_merge, only.week), closed, strict=True),
            *map(_subtract, _WHOLE_WEEK, closed, strict=True),
            (),
        )
        """The open times of each kind of day: seven weekdays, seven admitted ones, and closed."""
        self.edges = {edge for ranges in self.hours for each in ranges for edge in each}
        holes = _merge(exclude.stretches)
        admitted = _merge(only.stretches) if only.written else _ALL_TIME
        rest = _subtract(_ALL_TIME, admitted) if any(only.week) or only.days or only.yearly else ()
        self.spans = sorted(
            [Span(*each, True) for each in _subtract(admitted, holes)]
            + [Span(*each, False) for each in _subtract(rest, holes)]
        )
        self._dated = bool(only.days or only.yearly or exclude.days or exclude.yearly)

    def kind(self, day: int, admitted: bool) -> int:
        """An index into `hours`."""
        if self._dated:
            if self.exclude.has_date(day):
                return -1
            admitted = admitted or self.only.has_date(day)
        return (day - MONDAY // DAY) % 7 + 7 * admitted


def read_windows(only: Sequence[Window], exclude: Sequence[Window]) -> Windows | None:
    return _read(_as_key(only), _as_key(exclude)) if only or exclude else None


def _as_key(windows: Sequence[Window]) -> tuple[Written, ...]:
    return tuple(
        Written(tuple(each.days or ()), each.hours, tuple(each.dates or ()), each.from_, each.to)
        for each in windows
    )


@lru_cache(maxsize=256)
def _read(only: tuple[Written, ...], exclude: tuple[Written, ...]) -> Windows:
    kept, dropped = Union(only), Union(exclude)
    problems: list[Problem] = []
    for name, union in (("only", kept), ("exclude", dropped)):
        for index, window in enumerate(union.written):
            try:
                union.add(window, f"spec.{name}[{index}]")
            except SpecError as error:
                problems += error.problems
    if problems:
        raise SpecError(*problems[0], *problems[1:])
    return Windows(kept, dropped)
