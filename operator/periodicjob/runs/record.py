"""Counting results in a record, each slot once."""

from periodicjob.api.spec import HISTORY_LENGTH
from periodicjob.api.status import (
    Outcome,
    Record,
    Result,
    Run,
    ScheduleState,
    Totals,
    Trigger,
    clip,
)
from periodicjob.api.times import SECOND

UNHEALTHY = (Result.FAILED, Result.LOST)
_CLOCK_SKEW = 5 * SECOND
"""The scheduled time of a request is by the clock of the API server."""


def count_result(state: ScheduleState, entry: Run) -> None:
    """Count a run that has ended, or a stretch of slots that were not seen to run."""
    record, count = state.record, entry.count or 1
    total = entry.result.lower()
    setattr(record.totals, total, getattr(record.totals, total) + count)
    if entry.message:
        entry.message = clip(entry.message)
    if entry.result is Result.SUCCEEDED:
        record.consecutive_failures = 0
        record.last_successful_time = max(
            entry.completion_time or 0, record.last_successful_time or 0
        )
        if _is_past_success(entry):
            latest = max(entry.scheduled_time, last_success(record) or 0)
            record.last_successful_scheduled_time = latest
    elif entry.result in UNHEALTHY:
        record.consecutive_failures += count
        record.last_failure = entry
    if entry.count is None:
        record.last_run = newer(record.last_run, entry)
    _add_outcome(state, entry, _add_to_history(record, entry, state.history_length))


def serial_of(totals: Totals) -> int:
    """Return how many slots and runs have been counted."""
    return sum(count for _, count in totals)


def _is_past_success(run: Run) -> bool:
    """Return whether a run succeeded, and was not for a time whose work it could not yet do."""
    is_ahead = run.is_requested and run.scheduled_time > (run.completion_time or 0) + _CLOCK_SKEW
    return run.result is Result.SUCCEEDED and not is_ahead


def last_success(record: Record) -> int | None:
    """Return the latest scheduled time of a run that succeeded."""
    # A status of version 0.1.0 has only its history to tell.
    times = (run.scheduled_time for run in record.history if _is_past_success(run))
    return record.last_successful_scheduled_time or max(times, default=None)


def last_failure(record: Record) -> Run | None:
    """Return the latest failed or lost run."""
    # The history stands in for version 0.1.0, and for a report that is kept short.
    failures = (run for run in (*record.history, record.last_run) if run)
    return record.last_failure or next((run for run in failures if run.result in UNHEALTHY), None)


def _add_outcome(state: ScheduleState, entry: Run, continued: Run | None) -> None:
    """Note a counted entry for requests and follow-ups. A stretch is one outcome, however long."""
    if entry.result is Result.SKIPPED and not entry.request:
        return
    if continued and state.outcomes and state.outcomes[-1].run.id == continued.id:
        state.outcomes[-1].run = entry
    elif not (continued and entry.result is Result.MISSED):
        state.outcomes.append(Outcome(serial=serial_of(state.record.totals), run=entry))


def merge_record(record: Record, other: Record, seen: Totals, length: int = HISTORY_LENGTH) -> None:
    """Add to `record` what a timer's record has counted since its totals were `seen`."""
    new = {name: max(0, count - getattr(seen, name)) for name, count in other.totals}
    left = sum(new.values())
    if not left:
        return
    for name, count in new.items():
        setattr(record.totals, name, getattr(record.totals, name) + count)
    if new["succeeded"]:
        record.consecutive_failures = other.consecutive_failures
        record.last_successful_time = max(
            other.last_successful_time or 0, record.last_successful_time or 0
        )
        times = filter(None, map(last_success, (record, other)))
        record.last_successful_scheduled_time = max(times, default=None)
    else:
        record.consecutive_failures += new["failed"] + new["lost"]
    if new["failed"] or new["lost"]:
        record.last_failure = last_failure(other) or record.last_failure
    if other.last_run:
        record.last_run = newer(record.last_run, other.last_run)
    fresh = []
    for entry in other.history[:HISTORY_LENGTH]:
        if left > 0:
            fresh.append(entry.model_copy(update={"count": entry.count and min(entry.count, left)}))
            left -= entry.count or 1
    for entry in reversed(fresh):
        _add_to_history(record, entry, length)


def _add_to_history(record: Record, entry: Run, length: int) -> Run | None:
    """Put an entry first in the history. If it continues a stretch, replace and return that."""
    history = record.history
    if history and _extends_stretch(continued := history[0], entry):
        entry.count = (entry.count or 0) + (continued.count or 0)
        entry.first_scheduled_time = continued.first_scheduled_time
        history[0] = entry
        return continued
    record.history = [entry, *history[: length - 1]]
    return None


def newer(known: Run | None, run: Run) -> Run:
    """Return the run that began later, or `run` if they began together."""
    return known if known and began(known) > began(run) else run


def began(run: Run) -> int:
    """Return when a run started, or when it was due if it has no start time."""
    return run.start_time or run.due_time


def _extends_stretch(stretch: Run, entry: Run) -> bool:
    return (
        stretch.count is not None
        and entry.count is not None
        and stretch.result is entry.result
        and stretch.reason == entry.reason
        # A manual run keeps its own entry, so that whoever asked can find it by its id.
        and stretch.trigger is entry.trigger is Trigger.SCHEDULE
    )
