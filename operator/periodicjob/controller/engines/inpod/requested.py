"""Following requested runs, and the events that need follow-ups, through the timers' reports."""

from periodicjob.api.ledger import DroppedFollowUp, Timers
from periodicjob.api.spec import Engine
from periodicjob.api.status import Result, Run, Totals
from periodicjob.api.timers import LEADER_REPORT, Report
from periodicjob.controller.context import ReconcileContext
from periodicjob.controller.engines.inpod.leases import Reports, replica_reports
from periodicjob.runs.record import serial_of
from periodicjob.runs.reports import MAX_UNSEEN_EVENTS
from periodicjob.runs.requests import ids_among, note_results


def _results(report: Report) -> list[Run]:
    # A sidecar of version 0.1.0 runs what is requested, and has only its history to tell of it.
    return [*(each.run for each in report.outcomes), *report.record.history]


def lacks_a_run(ctx: ReconcileContext, timers: Timers, reports: Reports) -> bool:
    """Return whether a requested run that has no result is neither ours nor in these reports."""
    if not ctx.served or LEADER_REPORT not in reports:
        return False
    known = [*timers.triggers, *ctx.state.record.active]
    if ctx.ledger.active_engine is not Engine.IN_POD:
        known += ctx.state.position.waiting
    for report in reports.values():
        known += [*report.position.waiting, *report.record.active, *_results(report)]
    ids = {run.id for each in ctx.served for run in each.runs if run.result is Result.PENDING}
    return bool(ids - ids_among(known, ids))


def note_reported_results(ctx: ReconcileContext, timers: Timers, reports: Reports) -> None:
    """Note the results of requested runs, and any loss of events. Call this before counting."""
    if ctx.served:
        results = [run for report in reports.values() for run in _results(report)]
        for served in ctx.served:
            note_results(served, results)
    has_replicas = timers.every_replica and ctx.ledger.active_engine is Engine.IN_POD
    working = [each for each in replica_reports(reports).values() if has_replicas and not each.left]
    ctx.working.replica_waiting = [
        r for each in working for r in each.position.waiting if r.is_requested
    ]
    leader = reports.get(LEADER_REPORT)
    if leader and (leader.dropped_through or 0) > counted_serial(timers):
        text = (
            f"while the operator was away, the timers kept only the last {MAX_UNSEEN_EVENTS} events"
        )
        ctx.ledger.dropped_follow_up = DroppedFollowUp(time=ctx.now(), message=text)


def counted_serial(timers: Timers) -> int:
    """Return the serial of the last of the leader's outcomes that the status accounts for."""
    return serial_of(timers.seen.get(LEADER_REPORT) or Totals())


def unstarted_in_replicas(ctx: ReconcileContext, timers: Timers) -> list[Run]:
    """Return the requested runs that retired replicas had taken, and that none of them began."""
    runs = {run.id: run for each in ctx.served for run in each.runs if run.result is Result.PENDING}
    unstarted = ids_among(ctx.working.replica_waiting, runs)
    unstarted -= ids_among([*ctx.working.timer_runs, *timers.triggers], runs)
    return [runs[each].model_copy() for each in sorted(unstarted)]
