"""Making the requests for the outbox in three steps, so that each runs exactly once.

1. The request is created with an annotation that keeps it from running.
2. Its uid is stored in the outbox.
3. It is *released*: its status gets its origin, which the right to create requests can't write.

One that is deleted after step 2 is not made again. One that step 2 has not stored, because of a
crash or a late create, has not run, and is either used or deleted.
"""

import asyncio
from collections.abc import Iterator

from periodicjob.api import names
from periodicjob.api.base import Json
from periodicjob.api.ledger import Addressee, Outgoing
from periodicjob.api.request import DEFAULT_TTL_SECONDS
from periodicjob.api.status import Trigger
from periodicjob.api.times import format_time
from periodicjob.controller.cache.requests import OpenRequest, request_view
from periodicjob.controller.context import ReconcileContext
from periodicjob.controller.engines.base import BaseEngine
from periodicjob.controller.requests.admitting import new_requested_run
from periodicjob.controller.requests.client import (
    AT_ONCE,
    delete_request,
    may_write,
    requests_problem,
    reread,
    retrying_later,
)
from periodicjob.controller.requests.judging import timers_obstacle
from periodicjob.kube.errors import ApiError
from periodicjob.kube.kinds import PERIODIC_JOB_RUN


def _entries(ctx: ReconcileContext) -> Iterator[tuple[Outgoing, Addressee]]:
    return ((each, to) for each in ctx.ledger.outbox or () for to in each.addressees)


def _remove(ctx: ReconcileContext, outgoing: Outgoing, addressee: Addressee) -> None:
    outgoing.addressees = [each for each in outgoing.addressees if each is not addressee]
    ctx.ledger.outbox = [each for each in ctx.ledger.outbox or () if each.addressees] or None


def start_triggers_directly(ctx: ReconcileContext, engine: BaseEngine) -> None:
    """While requests can't be made, give the engine the trigger annotation's runs without them."""
    if not (ctx.ledger.outbox and requests_problem(ctx)) or timers_obstacle(ctx):
        return
    timers = ctx.ledger.timers
    waiting = (*ctx.state.position.waiting, *(timers.triggers if timers else ()))
    room = max(0, AT_ONCE - sum(run.trigger is Trigger.MANUAL for run in waiting))
    triggers = [(each, to) for each, to in _entries(ctx) if each.origin.run_id and not to.uid]
    for outgoing, addressee in triggers[:room]:
        time = outgoing.scheduled_time
        run = new_requested_run(ctx, Trigger.MANUAL, ctx.now(), time)
        run.id = outgoing.origin.run_id or run.id
        engine.add_requested_run(ctx, run)
        _remove(ctx, outgoing, addressee)


async def create_requests(ctx: ReconcileContext) -> None:
    """Create some of the outbox's requests, unreleased, and note their uids in it."""
    unmade = [(each, to) for each, to in _entries(ctx) if not to.uid]
    if not unmade or ctx.services.requests.unavailable(ctx.identity.namespace):
        return
    if not may_write(ctx):
        return
    with retrying_later(ctx):
        for outgoing, addressee in unmade[:AT_ONCE]:
            await _create(ctx, outgoing, addressee)


async def _create(ctx: ReconcileContext, outgoing: Outgoing, addressee: Addressee) -> None:
    body, sent = _manifest(ctx, outgoing, addressee), asyncio.get_running_loop().time()
    found: Json | None
    try:
        found = await ctx.client.api.create(PERIODIC_JOB_RUN, body)
    except ApiError as error:
        if error.status != 409:
            raise
        found = await ctx.client.get(PERIODIC_JOB_RUN, addressee.request)
        if not (found and _is_as_made(found, body)):
            # Somebody who may create requests has taken the name, and must not choose what runs.
            uid = found["metadata"]["uid"] if found else ""
            addressee.request = names.request_name(addressee.target, addressee.request + uid)
            ctx.requeue.immediately()
            return
    assert found
    ctx.services.requests.remember(view := request_view(found), sent)
    addressee.uid = view.uid
    ctx.services.request_failures.clear(ctx.snapshot.key)
    text = f"{view.name} asks for a run of {addressee.target}"
    ctx.client.log("RequestMade", text, request=view.name)


def _manifest(ctx: ReconcileContext, outgoing: Outgoing, addressee: Addressee) -> Json:
    namespace, target = ctx.identity.namespace, addressee.target
    spec: Json = {"periodicJob": target, "for": format_time(outgoing.scheduled_time)}
    if known := ctx.services.periodic_jobs.snapshots.get((namespace, names.label_value(target))):
        spec["periodicJobUID"] = known.identity.uid
    else:  # It does not exist yet, or another release serves it.
        spec["ttlSecondsAfterFinished"] = DEFAULT_TTL_SECONDS
    annotations = {names.REQUESTED_BY: ctx.identity.name}
    metadata = {"name": addressee.request, "namespace": namespace, "annotations": annotations}
    return {
        "apiVersion": names.API_VERSION,
        "kind": names.RUN_KIND,
        "metadata": metadata,
        "spec": spec,
    }


def _is_as_made(found: Json, body: Json) -> bool:
    """Return whether an existing request is one that we might have made, and never released."""
    view, meta = request_view(found), found["metadata"]
    return (
        isinstance(view, OpenRequest)
        and not (view.is_released or view.is_cancelled or meta.get("ownerReferences"))
        and view.handler == body["metadata"]["annotations"][names.REQUESTED_BY]
        and found["spec"] == body["spec"]
    )


async def drop_released_requests(ctx: ReconcileContext) -> None:
    """Take out of the outbox the requests that have been released, or have ended or gone."""
    services, namespace = ctx.services, ctx.identity.namespace
    for outgoing, to in [(each, to) for each, to in _entries(ctx) if to.uid]:
        assert to.uid
        view = services.requests.get(to.uid)
        if view is None:
            if not may_write(ctx):
                continue
            with retrying_later(ctx):
                if not await reread(services, namespace, to.request, to.uid):
                    _remove(ctx, outgoing, to)
        elif not isinstance(view, OpenRequest) or view.status.origin:
            _remove(ctx, outgoing, to)


def release_requests(ctx: ReconcileContext) -> None:
    """Queue the writes that let the outbox's requests run. The status must have been stored."""
    for outgoing, to in _entries(ctx):
        view = ctx.services.requests.get(to.uid or "")
        if isinstance(view, OpenRequest) and not view.status.origin:
            status = view.status.model_copy(update={"origin": outgoing.origin})
            ctx.services.request_writes.put(view, status)


async def delete_unreleased_requests(ctx: ReconcileContext) -> None:
    """Delete the requests in this resource's name that it will never release."""
    if not ctx.services.requests.has_open(ctx.snapshot.key):
        return
    wanted = {(to.request, to.uid) for _, to in _entries(ctx)}
    unwanted = [
        each
        for each in ctx.services.requests.open_for(ctx.snapshot.key)
        if not (each.is_released or {(each.name, each.uid), (each.name, None)} & wanted)
    ]
    if unwanted and may_write(ctx):
        with retrying_later(ctx):
            await ctx.client.confirm_current(ctx.snapshot)
            for request in unwanted[:AT_ONCE]:
                await delete_request(ctx.services, request)
