"""Taking up requests, oldest first, and adding their runs to those that wait.

Only a few runs wait at a time, so status stays small however many requests or slots there are.
"""

from periodicjob.api.ledger import Served
from periodicjob.api.request import MAX_BACKFILL_ACTIVE, Origin, RequestSpec
from periodicjob.api.spec import Engine
from periodicjob.api.status import Run, Trigger
from periodicjob.api.times import SECOND
from periodicjob.controller.cache.requests import OpenRequest
from periodicjob.controller.context import ReconcileContext
from periodicjob.controller.engines.base import BaseEngine
from periodicjob.controller.requests import statuses
from periodicjob.controller.requests.client import (
    AT_ONCE,
    may_write,
    retrying_later,
    write_request_status,
)
from periodicjob.controller.requests.events import follow_ups_obstacle
from periodicjob.controller.requests.judging import reason_to_end, reason_to_wait, timers_obstacle
from periodicjob.controller.requests.served import begun_runs
from periodicjob.runs.requests import count_remaining, ids_among, is_over, take_next_slot

MAX_SINGLE_REQUESTS = 100
"""How many requests for one run are served at a time."""
MAX_BACKFILLS = 10
"""How many backfills are served at a time, if runs may overlap."""
_MAX_TIMER_INPUTS = 64 << 10
"""With this many characters of parameters in the timer config, the next request waits."""


def unserved_requests(ctx: ReconcileContext) -> list[OpenRequest]:
    """Return the open requests for this resource that are not in its ledger, oldest first."""
    served = {each.uid for each in ctx.served}
    requests = ctx.services.requests.open_for(ctx.snapshot.key)
    return [each for each in requests if each.is_released and each.uid not in served]


def count_unserved_runs(ctx: ReconcileContext) -> int:
    """Count the requests that wait to be taken up. A backfill counts as one, its next run."""
    if not ctx.services.requests.has_open(ctx.snapshot.key):
        return 0
    return sum(not reason_to_end(ctx, each) for each in unserved_requests(ctx))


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
    if ctx.services.stopping:
        return
    if (requests := unserved_requests(ctx)) and may_write(ctx):
        with retrying_later(ctx):
            await _take_up(ctx, engine, requests)
    _continue_backfills(ctx, engine)


async def _take_up(ctx: ReconcileContext, engine: BaseEngine, requests: list[OpenRequest]) -> None:
    singles = [each for each in ctx.served if each.through is None]
    backfills = sum(not is_over(each) for each in ctx.served if each.through is not None)
    room = {
        False: min(MAX_SINGLE_REQUESTS - len(singles), AT_ONCE - _count_unstarted(ctx, singles)),
        True: (MAX_BACKFILLS if ctx.rules.allows_overlap else 1) - backfills,
    }
    # Runs know their request by name, so one that is made again waits for the old one's runs.
    names = {each.name for each in ctx.served}
    follow_ups_have_room = not follow_ups_obstacle(ctx)
    for request in requests:
        spec, origin = request.spec, request.status.origin
        if not isinstance(spec, RequestSpec) or room[spec.is_backfill] <= 0:
            continue
        if request.name in names or reason_to_end(ctx, request) or reason_to_wait(ctx, request):
            continue
        if origin and origin.backfill and not follow_ups_have_room:
            ctx.requeue.after(SECOND)
            continue
        if _is_timer_config_full(ctx):
            return
        if not await _claim(ctx, request):
            ctx.requeue.immediately()
            return
        room[spec.is_backfill] -= 1
        _serve(ctx, engine, request, spec)


async def _claim(ctx: ReconcileContext, request: OpenRequest) -> bool:
    """Tie a request to this resource, and return whether it is still as the cache showed it.

    A request leaves the ledger when its own status is final. So one that is not in the ledger has
    not run, provided that it was open at some time after the ledger was read.
    """
    if request.target_uid and request.open_at > ctx.request_memory.loaded_at:
        return True
    status = statuses.pending(request, statuses.ITS_TURN)
    status.periodic_job_uid = ctx.identity.uid
    return await write_request_status(ctx.services, request, status)


def _serve(
    ctx: ReconcileContext, engine: BaseEngine, request: OpenRequest, spec: RequestSpec
) -> None:
    """Put a request in the ledger. If it is for one run, give that to the engine."""
    origin = request.status.origin or Origin()
    served = Served(
        name=request.name,
        uid=request.uid,
        through=None if spec.from_ is None else spec.from_ - 1,
        remaining=1,
        checked=ctx.accepted.digest,
        chain=origin.chain,
        backfill=spec.is_backfill or bool(origin.backfill),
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
    backfills = [each for each in ctx.served if each.through is not None]
    if not any(each.remaining and not each.cancelled for each in backfills):
        return
    if follow_ups_obstacle(ctx):
        ctx.requeue.after(SECOND)
        return
    total, unstarted = sum(len(each.runs) for each in backfills), _count_unstarted(ctx, backfills)
    room = min(MAX_BACKFILL_ACTIVE - total, AT_ONCE - unstarted)
    for served in backfills:
        request = ctx.live_request(served)
        if not (request and isinstance(request.spec, RequestSpec)) or timers_obstacle(ctx):
            continue
        # An edit may have taken away the policy that let it have several.
        limit = (request.spec.max_active or 1) if ctx.rules.allows_overlap else 1
        while room > 0 and served.remaining and len(served.runs) < limit:
            slot, room = take_next_slot(served, ctx.rules), room - 1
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
