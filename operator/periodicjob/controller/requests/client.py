"""Reading and writing PeriodicJobRuns. What the API server answers goes into their cache."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from periodicjob.api.base import Json
from periodicjob.api.request import RequestStatus
from periodicjob.api.times import SECOND
from periodicjob.controller.cache.requests import OpenRequest, RequestView, request_view
from periodicjob.controller.context import ReconcileContext
from periodicjob.controller.resource.services import Services
from periodicjob.kube.errors import ApiError
from periodicjob.kube.kinds import PERIODIC_JOB_RUN

log = logging.getLogger(__name__)

AT_ONCE = 10
"""A reconcile writes no more requests than this for one purpose, so that no slot waits long."""
RETRY = SECOND


async def reread(services: Services, namespace: str, name: str, uid: str) -> RequestView | None:
    """Read the request with this uid into the cache, and return it if it still exists."""
    body = await services.api.get(PERIODIC_JOB_RUN, namespace, name)
    if body is None or (view := request_view(body)).uid != uid:
        services.requests.forget(uid)
        return None
    services.requests.remember(view)
    return services.requests.get(uid)


async def write_request_status(
    services: Services, request: OpenRequest, status: RequestStatus
) -> bool:
    """Replace a request's status and return True, unless the request has changed or gone.

    So no late write can undo a final status, and a success proves that the request had none.
    """
    patch: list[Json] = [
        {"op": "replace", "path": "/metadata/resourceVersion", "value": str(request.version)},
        {"op": "add", "path": "/status", "value": status.dump()},
    ]
    where, sent = (request.namespace, request.name), asyncio.get_running_loop().time()
    try:
        body = await services.api.patch(PERIODIC_JOB_RUN, *where, patch, subresource="status")
    except ApiError as error:
        if error.status not in (404, 409):
            raise
        live = await reread(services, *where, request.uid)
        if live and live.version == request.version:
            raise
        return False
    services.requests.remember(request_view(body), sent)
    services.request_failures.clear(request.key)
    return True


async def write_queued_status(
    services: Services, request: OpenRequest, status: RequestStatus
) -> bool:
    """Write a status unless it is out of date. Log a failure, and then return False."""
    try:
        if services.requests.get(request.uid) is request:
            await write_request_status(services, request, status)
    except ApiError as error:
        services.request_failures.note(request.key, error, services.clock.now())
        log.warning(
            "writing the status of request %s/%s: %s", request.namespace, request.name, error
        )
        return False
    return True


async def delete_request(services: Services, view: RequestView) -> None:
    """Delete a request, unless it has changed since it was seen."""
    where = view.namespace, view.name
    if await services.api.delete(PERIODIC_JOB_RUN, *where, view.uid, view.version):
        services.requests.forget(view.uid)
    else:
        await reread(services, *where, view.uid)


def may_write(ctx: ReconcileContext) -> bool:
    """Return whether the pause after a failed write is over. If not, requeue for its end."""
    if is_pausing := ctx.now() < ctx.request_memory.retry_at:
        ctx.requeue.at(ctx.request_memory.retry_at)
    return not is_pausing


@contextmanager
def retrying_later(ctx: ReconcileContext) -> Iterator[None]:
    """End the block at a failed write to a request, and requeue. The schedule must go on."""
    try:
        yield
    except ApiError as error:
        ctx.client.log("RequestWriteFailed", str(error))
        ctx.services.request_failures.note(ctx.snapshot.key, error, ctx.now())
        ctx.request_memory.retry_at = ctx.now() + (RETRY if error.unavailable else 5 * RETRY)
        ctx.requeue.immediately()  # A trigger may do without its request.


def requests_problem(ctx: ReconcileContext) -> str | None:
    """Say why the resource's requests can't be made or written to, if they can't."""
    services, key = ctx.services, ctx.snapshot.key
    if not (ctx.ledger.outbox or services.requests.has_open(key)):
        services.request_failures.clear(key)
    return services.requests.unavailable(key[0]) or services.request_failures.problem(
        key, ctx.now()
    )
