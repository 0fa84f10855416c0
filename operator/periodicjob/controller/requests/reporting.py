"""Copying to each request how it stands. The working status must have been stored."""

from collections.abc import Iterator
from itertools import islice

from periodicjob.api.status import Run
from periodicjob.controller.cache.request_writes import StatusWrite
from periodicjob.controller.cache.requests import OpenRequest
from periodicjob.controller.context import ReconcileContext
from periodicjob.controller.requests import statuses
from periodicjob.controller.requests.admitting import unserved_requests
from periodicjob.controller.requests.client import (
    AT_ONCE,
)
from periodicjob.controller.requests.events import follow_ups_obstacle
from periodicjob.controller.requests.judging import reason_to_end, reason_to_wait, timers_obstacle
from periodicjob.controller.requests.served import begun_runs
from periodicjob.runs.requests import requested_id


async def report_to_requests(ctx: ReconcileContext) -> None:
    """Queue a new status for the requests whose own is out of date."""
    if not (ctx.served or ctx.services.requests.has_open(ctx.snapshot.key)):
        return
    # Each write that is carried out causes a reconcile, which queues more.
    changes = [*_served_changes(ctx), *islice(_unserved_changes(ctx), AT_ONCE)]
    served = {each.uid for each in ctx.served}
    if any(status.phase.is_final and request.uid not in served for request, status in changes):
        # Its reason may be no more than a PeriodicJob that the watch has yet to show as it is.
        await ctx.client.confirm_current(ctx.snapshot)
    for request, status in changes:
        ctx.services.request_writes.put(request, status)


def _served_changes(ctx: ReconcileContext) -> Iterator[StatusWrite]:
    ids = {run.id for each in ctx.served for run in each.runs}
    active: dict[str | None, Run] = {requested_id(run, ids): run for run in begun_runs(ctx)}
    for served in ctx.served:
        request = ctx.services.requests.get(served.uid)
        if isinstance(request, OpenRequest):
            runs = [active[run.id] for run in served.runs if run.id in active]
            is_idle = ctx.spec_state.accepted and served.remaining and not served.runs
            waits = (follow_ups_obstacle(ctx) or timers_obstacle(ctx)) if is_idle else None
            status = statuses.progress(request, served, runs, waits, ctx.now())
            if status.dump() != request.status.dump():
                yield request, status


def _unserved_changes(ctx: ReconcileContext) -> Iterator[StatusWrite]:
    """Yield the requests that must end, and then those that don't yet say why they wait."""
    waiting = []
    for request in unserved_requests(ctx):
        if cause := reason_to_end(ctx, request):
            yield request, statuses.ended(request, cause, ctx.now())
        else:
            waiting.append(request)
    crowded = follow_ups_obstacle(ctx) if waiting and ctx.spec_state.accepted else None
    for request in waiting:
        origin = request.status.origin
        own = crowded if origin and origin.backfill else None
        cause = reason_to_wait(ctx, request) or own or statuses.ITS_TURN
        if (cause.reason, cause.message) != (request.status.reason, request.status.message):
            yield request, statuses.pending(request, cause)
