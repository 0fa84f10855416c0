"""Taking up requests, oldest first, and adding their runs to those that wait.

Only a few runs wait at a time, so status stays small however many requests or slots there are.
"""

from collections.abc import Iterator
from functools import cache
from itertools import takewhile

from periodicjob.api.ledger import Served
from periodicjob.api.request import MAX_BACKFILL_ACTIVE, Origin, RequestSpec
from periodicjob.api.spec import Engine
from periodicjob.api.status import Run, Trigger
from periodicjob.api.times import SECOND
from periodicjob.controller.cache.requests import OpenRequest
from periodicjob.controller.context import ReconcileContext
from periodicjob.controller.engines.base import BaseEngine
from periodicjob.controller.requests import statuses
from periodicjob.controller.requests.client import AT_ONCE, queue_status
from periodicjob.controller.requests.events import follow_ups_obstacle
from periodicjob.controller.requests.judging import reason_to_end, reason_to_wait, target_obstacle
from periodicjob.controller.requests.served import begun_runs
from periodicjob.runs.requests import count_remaining, ids_among, is_over, take_next_slot

MAX_SINGLE_REQUESTS = 100
"""How many requests for one run are served at a time."""
MAX_BACKFILLS = 10
"""How many backfills are served at a time, if runs may overlap."""
_MAX_TIMER_INPUTS = 64 << 10
"""With this many characters of parameters in the timer config, the next request waits."""


def unserved_requests(ctx: ReconcileContext) -> Iterator[OpenRequest]:
    """Yield the open requests for this resource that are not in its ledger, oldest first."""
    served = {each.uid for each in ctx.served}
    return (
        each for each in ctx.services.requests.released(ctx.snapshot.key) if each.uid not in served
    )


def count_unserved(ctx: ReconcileContext) -> int:
    """Count the requests that have yet to be taken up."""
    requests = ctx.services.requests
    served = sum(isinstance(requests.get(each.uid), OpenRequest) for each in ctx.served)
    return len(requests.released(ctx.snapshot.key)) - served


def new_requested_run(
    ctx: ReconcileContext, trigger: Trigger, asked_at: int, scheduled: int | None = None
) -> Run:
    """Return a run with an id that no other has, and note that id's time in the ledger."""
    # Ids come from this time, and timers go by its order, so it grows whatever the clock does.
    ledger = ctx.ledger
    ledger.last_trigger_time = max(min(asked_at, ctx.now()), (ledger.last_trigger_time or 0) + 1)
    return ctx.rules.extra_run(trigger, ledger.last_trigger_time, scheduled)


async def admit_requests(ctx: ReconcileContext, engine: BaseEngine) -> None:
    """Take up the requests that there is room for, and give the engine their next runs.

    This writes to the requests, and starts nothing: the runs must first be in the stored status.
    """
    services, key = ctx.services, ctx.snapshot.key
    if (
        services.stopping
        or not (ctx.served or services.requests.released(key))
        or target_obstacle(ctx)
    ):
        return
    chosen = _choose(ctx)
    if unclaimed := [each for each in chosen if not _is_claimed(ctx, each)]:
        for request in unclaimed:
            _claim(ctx, request)
        await services.request_writes.wait_briefly(key)
        chosen = _choose(ctx)
    for request in takewhile(lambda each: _is_claimed(ctx, each), chosen):
        if not _is_timer_config_full(ctx):
            _serve(ctx, engine, request)
    _continue_backfills(ctx, engine)


def _choose(ctx: ReconcileContext) -> list[OpenRequest]:
    """Return the oldest requests that can run, as far as there is room for them."""
    singles = [each for each in ctx.served if not each.is_backfill]
    unstarted = _count_unstarted(ctx, singles)
    backfills = sum(each.is_backfill and not is_over(each) for each in ctx.served)
    room = {
        Trigger.MANUAL: min(MAX_SINGLE_REQUESTS - len(singles), AT_ONCE - unstarted),
        Trigger.BACKFILL: (MAX_BACKFILLS if ctx.rules.allows_overlap else 1) - backfills,
    }
    # Runs know their request by name, so one that is made again waits for the old one's runs.
    names, failing = (
        {each.name for each in ctx.served},
        ctx.services.request_writes.failing(ctx.snapshot.key),
    )
    chosen, checks, is_crowded = [], 0, cache(lambda: follow_ups_obstacle(ctx))
    for request in unserved_requests(ctx):
        if not isinstance(spec := request.spec, RequestSpec):
            continue
        kind, origin = (
            Trigger.BACKFILL if spec.is_backfill else Trigger.MANUAL,
            request.status.origin,
        )
        if room[kind] <= 0 or request.name in names or request.is_cancelled:
            continue
        checks += spec.is_backfill and request.checked_digest != ctx.accepted.digest
        if checks > AT_ONCE:  # Counting a backfill's slots can take milliseconds.
            ctx.requeue.immediately()
            break
        if reason_to_end(ctx, request) or reason_to_wait(ctx, request):
            continue
        if origin and origin.backfill and is_crowded():
            ctx.requeue.after(SECOND)
        elif request.name in failing and not _is_claimed(ctx, request):
            _claim(ctx, request)  # The others go ahead meanwhile.
        else:
            chosen.append(request)
            room[kind] -= 1
    return chosen


def _is_claimed(ctx: ReconcileContext, request: OpenRequest) -> bool:
    """Return whether a request that is not in the ledger is tied to us, and known not to have run.

    A request leaves the ledger when its own status is final. So one that is not there has not run,
    provided that it was open at some time after the ledger was read.
    """
    return bool(request.target_uid) and request.open_at > ctx.request_memory.loaded_at


def _claim(ctx: ReconcileContext, request: OpenRequest) -> None:
    status = statuses.pending(request, statuses.ITS_TURN)
    status.periodic_job_uid = ctx.identity.uid
    queue_status(ctx.services, request, status, urgent=True)


def _serve(ctx: ReconcileContext, engine: BaseEngine, request: OpenRequest) -> None:
    """Put a request in the ledger. If it is for one run, give that to the engine."""
    spec, origin = request.spec, request.status.origin or Origin()
    assert isinstance(spec, RequestSpec)
    served = Served(
        name=request.name,
        uid=request.uid,
        next_from=spec.from_,
        remaining=1,
        checked_digest=ctx.accepted.digest,
        chain=origin.chain,
        in_backfill_chain=spec.is_backfill or bool(origin.backfill),
    )
    count_remaining(served, spec, ctx.rules)
    ctx.ledger.requests = [*ctx.served, served]
    ctx.client.log("RequestTakenUp", f"{request.name}: {served.total} to run", request=request.name)
    if not spec.is_backfill:
        scheduled = request.created if spec.for_ is None else spec.for_
        run = new_requested_run(ctx, Trigger.MANUAL, request.seen_at, scheduled)
        run.id = origin.run_id or run.id
        _add_run(ctx, engine, served, run)


def _continue_backfills(ctx: ReconcileContext, engine: BaseEngine) -> None:
    """Give each backfill, oldest first, runs for its next slots while it has room."""
    backfills = [each for each in ctx.served if each.is_backfill]
    if not any(each.remaining and not each.cancelled for each in backfills):
        return
    if follow_ups_obstacle(ctx):
        ctx.requeue.after(SECOND)
        return
    total, unstarted = sum(len(each.runs) for each in backfills), _count_unstarted(ctx, backfills)
    room = min(MAX_BACKFILL_ACTIVE - total, AT_ONCE - unstarted)
    for served in backfills:
        request = ctx.live_request(served)
        if not (request and isinstance(request.spec, RequestSpec)):
            continue
        # An edit may have taken away the policy that let it have several.
        limit = (request.spec.max_active or 1) if ctx.rules.allows_overlap else 1
        while room > 0 and served.remaining and len(served.runs) < limit:
            if (slot := take_next_slot(served, request.spec, ctx.rules)) is None:
                break
            room -= 1
            _add_run(ctx, engine, served, new_requested_run(ctx, Trigger.BACKFILL, ctx.now(), slot))


def _add_run(ctx: ReconcileContext, engine: BaseEngine, served: Served, run: Run) -> None:
    run.request = served.name
    served.runs, served.remaining = [*served.runs, run.model_copy()], served.remaining - 1
    engine.add_requested_run(ctx, run)


def _count_unstarted(ctx: ReconcileContext, served: list[Served]) -> int:
    ids = {run.id for each in served for run in each.runs}
    # A run whose Job is refused has not started either, and the next would fare no better.
    started = (run for run in begun_runs(ctx) if run.job or run.pod or run.is_retrying)
    return len(ids - ids_among(started, ids))


def _is_timer_config_full(ctx: ReconcileContext) -> bool:
    if ctx.rules.engine is not Engine.IN_POD:
        return False
    inputs = (request.inputs() for each in ctx.served if (request := ctx.live_request(each)))
    return sum(len(each.model_dump_json()) for each in inputs) > _MAX_TIMER_INPUTS
