"""Keeping the requests in the ledger up to date with their own changes, edits and results."""

from periodicjob.api.ledger import Served
from periodicjob.api.request import RequestSpec
from periodicjob.api.spec import Engine
from periodicjob.api.status import Run, clip
from periodicjob.controller.cache.requests import OpenRequest
from periodicjob.controller.context import ReconcileContext
from periodicjob.controller.requests.client import is_gone
from periodicjob.controller.requests.events import pass_on_outcomes
from periodicjob.runs.attempts import cancel_runs
from periodicjob.runs.requests import (
    check_edit,
    count_ended_runs,
    count_remaining,
    ids_among,
    is_over,
)
from periodicjob.runs.transitions import retrying_runs, return_to_waiting


async def find_served_requests(ctx: ReconcileContext) -> None:
    """Read the served requests that the cache lacks, and mark those that have been deleted."""
    services, namespace = ctx.services, ctx.identity.namespace
    for served in ctx.served:
        if not (served.deleted or services.requests.get(served.uid)):
            served.deleted = await is_gone(services, namespace, served.name, served.uid)


def begun_runs(ctx: ReconcileContext) -> list[Run]:
    """Return the runs that are active or between attempts, in Jobs or in timers."""
    working = ctx.working
    retrying = (run for run in working.replica_waiting if run.is_retrying)
    own = (*ctx.state.record.active, *retrying_runs(ctx.state.position))
    return [*own, *working.timer_runs, *retrying]


def update_served(ctx: ReconcileContext) -> None:
    """Apply cancellations and edits to the served requests, and count or drop what is over."""
    for served in ctx.served:
        _follow_changes(ctx, served)
        if served.cancelled:
            _cancel_waiting_runs(ctx, served)
    pass_on_outcomes(ctx)
    if ctx.served:
        timers, ids = ctx.ledger.timers, {run.id for each in ctx.served for run in each.runs}
        waiting = (*ctx.state.position.waiting, *ctx.working.replica_waiting)
        alive = ids_among([*begun_runs(ctx), *waiting, *(timers.triggers if timers else ())], ids)
        for served in ctx.served:
            count_ended_runs(served, alive)
        # Only once the request itself says that it has ended, or it would be taken up again.
        kept = (each for each in ctx.served if not (is_over(each) and _has_ended(ctx, each)))
        ctx.ledger.requests = list(kept) or None


def _has_ended(ctx: ReconcileContext, served: Served) -> bool:
    """Return whether a request has a final status, or is gone."""
    view = ctx.services.requests.get(served.uid)
    return not isinstance(view, OpenRequest) if view else served.deleted


def has_cancelled_attempts(ctx: ReconcileContext) -> bool:
    """Return whether a run of a cancelled request has failed since `update_served`, and waits."""
    if not ctx.spec_state.accepted or ctx.ledger.active_engine is Engine.IN_POD:
        return False
    cancelled = ctx.cancelled
    return any(run.request in cancelled for run in retrying_runs(ctx.state.position))


def _follow_changes(ctx: ReconcileContext, served: Served) -> None:
    """Mark a request that is to start nothing more. After an edit, count its slots again."""
    request = ctx.live_request(served)
    if request is None or not isinstance(request.spec, RequestSpec):
        is_known = served.cancelled or served.deleted or ctx.services.requests.get(served.uid)
        served.cancelled, served.unreadable = True, served.unreadable or not is_known
    elif served.checked_digest != ctx.accepted.digest:
        served.checked_digest = ctx.accepted.digest
        count_remaining(served, request.spec, ctx.rules)
        if problems := "; ".join(map(str, check_edit(served, request.spec, ctx.rules))):
            served.cancelled, served.problem = True, clip(problems)


def _cancel_waiting_runs(ctx: ReconcileContext, served: Served) -> None:
    """Remove a request's runs that have no Job. Timers do the same when their config says so."""
    if ctx.ledger.active_engine is Engine.IN_POD:
        return
    state = ctx.state
    for run in [run for run in state.record.active if run.request == served.name and not run.job]:
        return_to_waiting(state, run)
    waiting = [run for run in state.position.waiting if run.request == served.name]
    cancel_runs(state, ctx.rules, waiting, ctx.now())
