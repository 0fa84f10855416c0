"""Adding the timers' reports to a resource's record, each result once.

A report counts from the start of its term, so the ledger keeps how much of it has been added. For
reports in the report Leases it keeps only their sum, so that status does not grow with the pods.
A report leaves that sum before it is removed, in a status that is stored first.
"""

import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import reduce

from periodicjob.api.ledger import Timers
from periodicjob.api.status import Record, Run, ScheduleState, Totals
from periodicjob.api.timers import Report
from periodicjob.runs.record import began, last_failure, last_success, merge_record, serial_of

_MAX_UNPOOLED = 100


def combine(how: Callable[[int, int], int], one: Totals, other: Totals) -> Totals:
    """Return the totals that result from applying `how` to each pair of counts."""
    return Totals(**{name: how(count, getattr(other, name)) for name, count in one})


def count_reports(
    state: ScheduleState, timers: Timers, reports: Mapping[str, Report], spread: Collection[str]
) -> None:
    """Add the reports' new results to `state`, and note in `timers` that they are counted.

    `spread` has the keys of the reports that are in report Leases.
    """
    record, length, pool = state.record, state.history_length, {}
    _count_retries(record, timers, reports.values())
    for key, report in reports.items():
        if key in spread and key in timers.seen and not report.is_final:
            timers.pooled = combine(operator.add, timers.pooled, timers.seen.pop(key))
        if key in spread and key not in timers.seen:
            pool[key] = report
            continue
        seen = timers.seen.get(key, Totals())
        if serial_of(report.record.totals) >= serial_of(seen):
            merge_record(record, report.record, seen, length)
            state.outcomes += [each for each in report.outcomes if each.serial > serial_of(seen)]
            timers.seen[key] = report.record.totals
    if not pool:
        return
    merged = _merge([report.record for report in pool.values()], record)
    merge_record(record, merged, timers.pooled, length)
    # A request that was carried out late can put an older report back for a while.
    timers.pooled = combine(max, timers.pooled, merged.totals)
    room = max(0, _MAX_UNPOOLED - len(spread) + len(pool))
    for key in [key for key, report in pool.items() if report.is_final][:room]:
        timers.seen[key] = pool[key].record.totals
        timers.pooled = combine(operator.sub, timers.pooled, timers.seen[key])


def _count_retries(record: Record, timers: Timers, reports: Collection[Report]) -> None:
    retries, seen = sum(each.record.retries or 0 for each in reports), timers.retries_seen or 0
    if retries > seen:
        record.retries = (record.retries or 0) + retries - seen
    # The sum falls when a replica's report is removed. A leader's only does in a stale cache.
    timers.retries_seen = (retries if timers.every_replica else max(retries, seen)) or None


def _end_time(run: Run) -> int:
    return run.completion_time or run.due_time


def _merge(records: Sequence[Record], known: Record) -> Record:
    """Return the records as one, whose history has only entries that `known` has yet to get."""
    newest = max(records, key=lambda each: began(each.last_run) if each.last_run else 0)
    after, ids = max(map(_end_time, known.history), default=0), {run.id for run in known.history}
    entries = (run for each in records for run in each.history)
    fresh = [run for run in entries if _end_time(run) >= after and run.id not in ids]
    return Record(
        totals=reduce(
            lambda so_far, each: combine(operator.add, so_far, each.totals), records, Totals()
        ),
        history=sorted(fresh, key=_end_time, reverse=True),
        last_run=newest.last_run,
        last_successful_time=max(each.last_successful_time or 0 for each in records) or None,
        last_successful_scheduled_time=max(filter(None, map(last_success, records)), default=None),
        last_failure=max(filter(None, map(last_failure, records)), key=_end_time, default=None),
        consecutive_failures=newest.consecutive_failures,
    )
