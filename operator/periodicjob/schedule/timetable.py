"""When a PeriodicJob's slots are, and when each is due."""

import hashlib
import heapq
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

from periodicjob.api.errors import Problem, SpecError
from periodicjob.api.resource import Identity
from periodicjob.api.spec import JitterPolicy, Spec
from periodicjob.api.times import MINUTE, format_duration
from periodicjob.schedule import words
from periodicjob.schedule.parsed import ParsedSchedule, bounded
from periodicjob.schedule.rules import MAX_INTERVAL, Rule, check_bounds, read_rule, read_zone
from periodicjob.schedule.slots import HORIZON
from periodicjob.schedule.windows import read_windows
from periodicjob.schedule.zones import UTC

_FEW = 4
"""So many slots are quicker to step over than to count."""


@dataclass(frozen=True, slots=True)
class Timetable(ParsedSchedule):
    _owner: str
    _pod: str | None
    _grain: int = 1

    @classmethod
    def of(cls, spec: Spec, identity: Identity, seed: str = "", pod: str | None = None) -> Self:
        problems = check_bounds(spec)
        zone, rule, windows = UTC, None, None
        try:
            zone = read_zone(spec)
        except SpecError as error:
            problems += error.problems
        try:
            rule = read_rule(spec, zone, identity.created)
            problems += _check_jitter(spec.jitter, rule)
        except SpecError as error:
            problems += error.problems
        try:
            windows = read_windows(spec.only, spec.exclude)
        except SpecError as error:
            problems += error.problems
        if problems:
            raise SpecError(*problems[0], *problems[1:])
        assert rule

        slots = rule.slots
        if windows or spec.start_at is not None or spec.end_at is not None:
            slots = bounded(replace(slots, windows=windows), spec.start_at, spec.end_at)
        owner = f"{seed}\0{identity.namespace}\0{identity.name}" if spec.jitter else ""
        delay: int | None = 0
        if spec.jitter:
            stable = spec.jitter_policy is JitterPolicy.STABLE
            delay = _draw(spec.jitter, owner, pod) if stable else None
        return cls(
            rule,
            slots,
            spec.start_at,
            spec.end_at,
            identity.created,
            spec.jitter,
            delay,
            owner,
            pod,
        )

    @property
    def shortest_gap(self) -> int | None:
        """Clock changes and windows aside. For afterFinish, the pause."""
        return self.rule.shortest_gap

    @property
    def has_slots(self) -> bool:
        """Whether the schedule names any time, as `@manual` and `afterFinish` do not."""
        return self.rule.slots.end > 0

    def with_past(self) -> Self:
        """With the slots that an interval counted from creation would have had before then."""
        if self.rule.interval and self.start_at is None and self.slots.start:
            return replace(self, slots=replace(self.slots, start=0))
        return self

    def previous(self, time: int) -> int | None:
        """The newest slot before this time, even one from before the resource existed."""
        timetable, span = self.with_past(), self.shortest_gap or HORIZON
        time = min(time, self.slots.end)
        # Near first: counting over years takes long.
        while not (found := timetable.last(1, max(time - 1 - span, -1), time - 1)):
            if span >= min(HORIZON, time - timetable.slots.start):
                return None
            span *= 8
        return found[0]

    def count(self, after: int, until: int) -> int:
        """The number of slots in (after, until]."""
        return self.slots.count(after + 1, until + 1)

    def last(self, n: int, after: int, until: int) -> list[int]:
        """The newest `n` slots in (after, until], ascending."""
        if n <= 0:
            return []
        found = list(islice(self.slots.between(after + 1, until + 1), _FEW))
        if len(found) < _FEW:
            return found[-n:]
        # Halve the range in which the oldest wanted slot lies, until few others are left in it.
        end, wanted = until, n
        while end - after > 1:
            middle = (after + end) // 2
            count = self.count(middle, end)
            if count < wanted:
                end, wanted = middle, wanted - count
            else:
                after = middle
                if count < wanted + _FEW:
                    break
        return list(self.slots.between(after + 1, until + 1))[-n:]

    def delay(self, slot: int) -> int:
        if self.stable_delay is not None:
            return self.stable_delay
        return _draw(self.jitter, self._owner, str(slot), self._pod) // self._grain * self._grain

    def by_minutes(self) -> Self:
        """With delays rounded down to whole minutes, as the CronJob engine has them."""
        delay = self.stable_delay
        return replace(self, stable_delay=delay and delay // MINUTE * MINUTE, _grain=MINUTE)

    def upcoming(self, after: int) -> Iterator[tuple[int, int]]:
        """(slot, due) of the runs due after this instant, in the order in which they are due."""
        least = self.stable_delay or 0
        slot = self.next(after - (self.jitter if self.stable_delay is None else least))
        # A clock change can bring slots closer than the jitter, and one may then overtake another.
        waiting: list[tuple[int, int]] = []
        while slot is not None or waiting:
            if slot is None or (waiting and waiting[0][0] <= slot + least):
                yield heapq.heappop(waiting)[::-1]
                continue
            if (due := slot + self.delay(slot)) > after:
                heapq.heappush(waiting, (due, slot))
            slot = self.next(slot)

    def moved(self, slot: int) -> bool:
        """Whether the slot stands in for a time that a clock change skipped."""
        return self.slots.moved(slot)

    @property
    def summary(self) -> str:
        """Short, for `kubectl get`. Its times include a stable delay."""
        return words.summarise(self)

    @property
    def description(self) -> str:
        """The schedule in words."""
        return words.describe(self)

    def warnings(self, now: int) -> list[Problem]:
        """What is valid, and probably not what the author meant."""
        return list(words.likely_mistakes(self, now))


def _draw(jitter: int, *keys: str | None) -> int:
    digest = hashlib.sha256("\0".join(key for key in keys if key is not None).encode()).digest()
    return int.from_bytes(digest[:8]) % jitter


def _check_jitter(jitter: int, rule: Rule) -> list[Problem]:
    gap = rule.shortest_gap if jitter else None
    if gap and jitter > gap:
        advice = f"the shortest gap between slots; write at most {format_duration(gap)}"
    elif jitter > MAX_INTERVAL:
        advice = f"the limit; write at most {format_duration(MAX_INTERVAL)}"
    else:
        return []
    return [Problem("spec.jitter", f"{format_duration(jitter)} is longer than {advice}")]
