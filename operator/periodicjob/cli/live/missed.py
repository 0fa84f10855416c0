"""Which of the slots that a PeriodicJob has missed are still without a run."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from periodicjob.api.request import RunInputs
from periodicjob.api.status import Result, Status, Trigger
from periodicjob.cli.reading import live_status
from periodicjob.cli.reading.live_requests import LiveRequest
from periodicjob.runs.requests import count_slots
from periodicjob.runs.rules import Rules
from periodicjob.runs.variables import parameters_of


class SlotRange(NamedTuple):
    """The slots between two times, both included."""

    first: int
    last: int

    def slots(self, rules: Rules) -> int:
        return count_slots(rules, self.first - 1, self.last)


def missed_ranges(
    status: Status, requests: Sequence[LiveRequest], rules: Rules, parameters: Mapping[str, str]
) -> list[SlotRange]:
    """Return the Missed slots in history that nobody has asked for again, oldest first.

    A request with other parameters, such as a dry run, has not redone a slot.
    """
    missed = sorted(
        SlotRange(run.first_scheduled_time or run.scheduled_time, run.scheduled_time)
        for run in status.history
        if run.result is Result.MISSED and run.trigger is Trigger.SCHEDULE
    )
    if not missed:
        return []
    for redone in _redone(status, requests, rules, parameters):
        missed = [part for each in missed for part in _without(each, redone)]
    joined: list[SlotRange] = []
    for each in filter(None, (narrowed(each, rules) for each in missed)):
        if joined and not count_slots(rules, joined[-1].last, each.first - 1):
            each = SlotRange(joined.pop().first, each.last)
        joined.append(each)
    return joined


def narrowed(times: SlotRange, rules: Rules) -> SlotRange | None:
    """Return the range from its first slot to its last, or None if it has none."""
    timetable = rules.timetable.with_past()
    first, last = timetable.next(times.first - 1), timetable.previous(times.last + 1)
    return None if first is None or last is None or first > last else SlotRange(first, last)


def _without(times: SlotRange, other: SlotRange) -> list[SlotRange]:
    before = SlotRange(times.first, min(times.last, other.first - 1))
    after = SlotRange(max(times.first, other.last + 1), times.last)
    return [part for part in (before, after) if part.first <= part.last]


def _redone(
    status: Status, requests: Sequence[LiveRequest], rules: Rules, parameters: Mapping[str, str]
) -> Iterator[SlotRange]:
    def values(overrides: Mapping[str, str]) -> dict[str, str]:
        return parameters_of(rules.spec, RunInputs(parameters=dict(overrides)))

    for request in requests:
        is_alike = request.spec and values(request.spec.parameters) == values(parameters)
        if is_alike and (served := _served_range(request, rules)):
            yield served
    # A request is deleted after a day, and its runs may stay in history for longer.
    listed = {request.name for request in requests}
    for run in live_status.known_runs(status):
        if run.is_requested and run.count is None and run.request not in listed:
            yield SlotRange(run.scheduled_time, run.scheduled_time)


def _served_range(request: LiveRequest, rules: Rules) -> SlotRange | None:
    """Return the times for which a request has started runs, or is going to."""
    spec, status = request.spec, request.status
    assert spec
    first, last = (spec.from_, spec.to) if spec.is_backfill else (spec.for_, spec.for_)
    if first is None or last is None or last < first:
        return None
    started = status.succeeded + status.failed + status.active
    if not (spec.cancel or status.phase.is_final) or 0 < started == status.total:
        return SlotRange(first, last)
    # It was cut short, and runs start oldest first.
    times = range(first, last + 1)
    length = bisect_left(times, started, key=lambda time: count_slots(rules, first - 1, time))
    return SlotRange(first, min(first + length, last)) if started else None
