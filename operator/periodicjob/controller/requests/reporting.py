"""Copying to each request how it stands, and noticing when that can't be done."""

from collections.abc import Iterator
from itertools import islice

from periodicjob.api.request import RequestStatus
from periodicjob.api.status import Run
from periodicjob.controller.cache.requests import OpenRequest
from periodicjob.controller.causes import Cause
from periodicjob.controller.context import ReconcileContext
from periodicjob.controller.requests import statuses
from periodicjob.controller.requests.admitting import unserved_requests
from periodicjob.controller.requests.client import AT_ONCE, queue_status
from periodicjob.controller.requests.events import follow_ups_obstacle
from periodicjob.controller.requests.judging import reason_to_end, reason_to_wait, target_obstacle
from periodicjob.controller.requests.served import begun_runs
from periodicjob.runs.requests import requested_id

_NewStatus = tuple[OpenRequest, RequestStatus]


async def report_to_requests(ctx: ReconcileContext, began: int) -> None:
    """Queue a status for the requests whose own is outdated. Ours must have been stored.

    `began` is when this reconcile did.
    """
    services, key = ctx.services, ctx.snapshot.key
    ctx.requeue.at(services.request_writes.next_retry(key, began))
    if not services.requests.released(key):
        return
    for request, status in _served_changes(ctx):
        queue_status(services, request, status)
    changes = _unserved_changes(ctx, began)
    if any(status.phase.is_final for _, status in changes):
        # Its reason may be no more than a PeriodicJob that the watch has yet to show as it is.
        await ctx.client.confirm_current(ctx.snapshot)
    for request, status in changes:
        queue_status(services, request, status)


def _served_changes(ctx: ReconcileContext) -> Iterator[_NewStatus]:
    ids = {run.id for each in ctx.served for run in each.runs}
    active: dict[str | None, Run] = {requested_id(run, ids): run for run in begun_runs(ctx)}
    for served in ctx.served:
        request = ctx.services.requests.get(served.uid)
        if isinstance(request, OpenRequest):
            runs = [active[run.id] for run in served.runs if run.id in active]
            is_idle = ctx.spec_state.accepted and served.remaining and not served.runs
            waits = (follow_ups_obstacle(ctx) or target_obstacle(ctx)) if is_idle else None
            status = statuses.progress(request, served, runs, waits, ctx.now())
            if status.dump() != request.status.dump():
                yield request, status


def _unserved_changes(ctx: ReconcileContext, began: int) -> list[_NewStatus]:
    """Return statuses for some of the requests that must end, or don't yet say why they wait."""
    accepted, writes, key = ctx.spec_state.accepted, ctx.services.request_writes, ctx.snapshot.key
    crowded, obstacle = (
        (follow_ups_obstacle(ctx), target_obstacle(ctx)) if accepted else (None, None)
    )
    # A number, since it is compared for each of thousands of requests in each reconcile.
    target = hash(
        (ctx.identity.uid, accepted and accepted.digest, ctx.spec_state.problem, crowded, obstacle)
    )
    outdated = (
        each
        for each in unserved_requests(ctx)
        if each.reported_for != target and not writes.is_backing_off(key, each.name)
    )
    requests, changes = list(islice(outdated, 2 * AT_ONCE)), []
    for request in requests:
        if cause := reason_to_end(ctx, request):
            changes.append((request, statuses.ended(request, cause, ctx.now())))
            continue
        origin = request.status.origin
        own = crowded if origin and origin.backfill else None
        cause = reason_to_wait(ctx, request) or own or statuses.ITS_TURN
        if (cause.reason, cause.message) == (request.status.reason, request.status.message):
            request.reported_for = target
        elif cause is statuses.ITS_TURN and request.seen_at >= began:
            ctx.requeue.after(1)  # It may only have come too late to be taken up this time.
        else:
            changes.append((request, statuses.pending(request, cause)))
    if len(requests) > AT_ONCE and not changes:
        ctx.requeue.immediately()
    return changes


def forget_past_failures(ctx: ReconcileContext) -> None:
    """Forget the failed writes to requests that are no longer open, or to be made."""
    requests, writes, key = ctx.services.requests, ctx.services.request_writes, ctx.snapshot.key
    if writes.failing(key):
        names = {each.name for each in (*requests.released(key), *requests.unreleased(key))}
        names |= {to.request for each in ctx.ledger.outbox or () for to in each.addressees}
        writes.keep_failures(key, names)


def requests_obstacle(ctx: ReconcileContext) -> Cause | None:
    """Return why requests can't be made or served, if the resource depends on that."""
    services, key, accepted = ctx.services, ctx.snapshot.key, ctx.spec_state.accepted
    has_follow_ups = accepted and (accepted.rules.spec.on_success or accepted.rules.spec.on_failure)
    if not (has_follow_ups or services.requests.has_open(key)):
        return None
    if missing := services.requests.unavailable(key[0]):
        return Cause("RequestsUnavailable", f"requests and follow-ups have to wait: {missing}")
    problem = services.request_writes.problem(key)
    return Cause("RequestWritesFailing", problem) if problem else None
