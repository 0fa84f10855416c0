"""Making the requests for the outbox in three steps, so that each runs exactly once.

1. The request is created with an annotation that keeps it from running.
2. Its uid is stored in the outbox.
3. It is *released*: its status gets its origin, which the right to create requests can't write.

One that is deleted after step 2 is not made again. One that step 2 has not stored, because of a
crash or a late create, has not run, and is either used or deleted.
"""

import asyncio
from collections.abc import Iterator
from functools import partial
from itertools import islice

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
    is_gone,
    queue_deletion,
    queue_status,
)
from periodicjob.controller.requests.judging import target_obstacle
from periodicjob.controller.resource.services import Services
from periodicjob.controller.resource.state import Creation, RequestMemory
from periodicjob.kube.errors import ApiError
from periodicjob.kube.kinds import PERIODIC_JOB_RUN


def _entries(ctx: ReconcileContext) -> Iterator[tuple[Outgoing, Addressee]]:
    return ((each, to) for each in ctx.ledger.outbox or () for to in each.addressees)


def _remove(ctx: ReconcileContext, outgoing: Outgoing, addressee: Addressee) -> None:
    outgoing.addressees = [each for each in outgoing.addressees if each is not addressee]
    ctx.ledger.outbox = [each for each in ctx.ledger.outbox or () if each.addressees] or None


def start_triggers_directly(ctx: ReconcileContext, engine: BaseEngine) -> None:
    """While requests can't be made, give the engine the trigger annotation's runs without them."""
    services, key, timers = ctx.services, ctx.snapshot.key, ctx.ledger.timers
    if not ctx.ledger.outbox or target_obstacle(ctx):
        return
    waiting = (*ctx.state.position.waiting, *(timers.triggers if timers else ()))
    room = max(0, AT_ONCE - sum(run.trigger is Trigger.MANUAL for run in waiting))
    triggers = [(each, to) for each, to in _entries(ctx) if each.origin.run_id and not to.uid]
    if not services.requests.unavailable(key[0]):
        writes = services.request_writes
        failing = writes.failing(key) if writes.problem(key) else ()
        triggers = [(each, to) for each, to in triggers if to.request in failing]
    for outgoing, addressee in triggers[:room]:
        time = outgoing.scheduled_time
        run = new_requested_run(ctx, Trigger.MANUAL, ctx.now(), time)
        run.id = outgoing.origin.run_id or run.id
        engine.add_requested_run(ctx, run)
        _remove(ctx, outgoing, addressee)


async def create_requests(ctx: ReconcileContext) -> None:
    """Have some of the outbox's requests created, unreleased, and note the uids of those made."""
    services, key, writes = ctx.services, ctx.snapshot.key, ctx.services.request_writes
    if not ctx.ledger.outbox or services.requests.unavailable(key[0]):
        return
    _note_creations(ctx)
    unmade = ((each, to) for each, to in _entries(ctx) if not to.uid)
    ready = (pair for pair in unmade if not writes.is_backing_off(key, pair[1].request))
    for outgoing, to in islice(ready, AT_ONCE):
        write = partial(_create, services, _manifest(ctx, outgoing, to), to, ctx.request_memory)
        writes.put(key, to.request, write, urgent=True)
    await writes.wait_briefly(key)
    _note_creations(ctx)


async def _create(services: Services, body: Json, to: Addressee, memory: RequestMemory) -> None:
    """Create a request or read the one that has its name, and leave the result for a reconcile.

    The ledger itself is not changed here, since a reconcile may be storing it.
    """
    namespace, name = body["metadata"]["namespace"], body["metadata"]["name"]
    if to.uid or to.request != name or any(each.name == name for each in memory.creations):
        return
    api, sent = services.api, asyncio.get_running_loop().time()
    try:
        found = await api.create(PERIODIC_JOB_RUN, body)
    except ApiError as error:
        if error.status != 409 or not (live := await api.get(PERIODIC_JOB_RUN, namespace, name)):
            raise
        found = live
    memory.creations += (Creation(name, found["metadata"]["uid"], _is_as_made(found, body)),)
    services.requests.remember(request_view(found), sent)


def _note_creations(ctx: ReconcileContext) -> None:
    """Put in the outbox the uids of the requests that have been created since the last call."""
    creations = {each.name: each for each in ctx.request_memory.creations}
    ctx.request_memory.creations = ()
    for _, to in _entries(ctx) if creations else ():
        if to.uid or not (created := creations.get(to.request)):
            continue
        if created.is_ours:
            to.uid, text = created.uid, f"{to.request} asks for a run of {to.target}"
            ctx.client.log("RequestMade", text, request=to.request)
        else:
            # Somebody who may create requests has taken the name, and must not choose what runs.
            to.request = names.request_name(to.target, to.request + created.uid)
            ctx.requeue.immediately()


def _manifest(ctx: ReconcileContext, outgoing: Outgoing, addressee: Addressee) -> Json:
    namespace, target = ctx.identity.namespace, addressee.target
    spec: Json = {"periodicJob": target, "for": format_time(outgoing.scheduled_time)}
    if known := ctx.services.periodic_jobs.snapshots.get((namespace, names.label_value(target))):
        spec["periodicJobUID"] = known.identity.uid
    else:  # It does not exist yet, or another release serves it.
        spec["ttlSecondsAfterFinished"] = DEFAULT_TTL_SECONDS
    annotations = {names.REQUESTED_BY: ctx.identity.name, names.MADE_AS: addressee.request}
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
        and view.periodic_job == body["metadata"]["annotations"][names.REQUESTED_BY]
        and found["spec"] == body["spec"]
    )


async def drop_released_requests(ctx: ReconcileContext) -> None:
    """Take out of the outbox the requests that have been released, or have ended or gone."""
    services, namespace = ctx.services, ctx.identity.namespace
    for outgoing, to in [(each, to) for each, to in _entries(ctx) if to.uid]:
        assert to.uid
        view = services.requests.get(to.uid)
        if view is None:
            if await is_gone(services, namespace, to.request, to.uid):
                _remove(ctx, outgoing, to)
        elif not isinstance(view, OpenRequest) or view.status.origin:
            _remove(ctx, outgoing, to)


def release_requests(ctx: ReconcileContext) -> bool:
    """Queue the writes that let the outbox's requests run, and return whether one is a follow-up.

    The status must have been stored.
    """
    has_follow_up = False
    for outgoing, to in _entries(ctx):
        view = ctx.services.requests.get(to.uid or "")
        if isinstance(view, OpenRequest) and not view.status.origin:
            status = view.status.model_copy(update={"origin": outgoing.origin})
            queue_status(ctx.services, view, status, urgent=True)
            has_follow_up |= outgoing.origin.source is not None
    return has_follow_up


async def delete_unreleased_requests(ctx: ReconcileContext) -> None:
    """Delete the requests in this resource's name that it will never release."""
    if not (requests := ctx.services.requests.unreleased(ctx.snapshot.key)):
        return
    key, writes = ctx.snapshot.key, ctx.services.request_writes
    wanted = {(to.request, to.uid) for _, to in _entries(ctx)}
    unwanted = (
        each for each in requests if not {(each.name, each.uid), (each.name, None)} & wanted
    )
    ready = (each for each in unwanted if not writes.is_backing_off(key, each.name))
    if chosen := list(islice(ready, AT_ONCE)):
        await ctx.client.confirm_current(ctx.snapshot)
    for request in chosen:
        queue_deletion(ctx.services, request)
