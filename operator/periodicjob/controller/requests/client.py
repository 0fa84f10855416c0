"""Reading and writing PeriodicJobRuns. What the API server answers goes into their cache."""

import asyncio
import logging
from functools import partial

from periodicjob.api import names
from periodicjob.api.base import Json
from periodicjob.api.request import RequestStatus
from periodicjob.controller.cache.requests import OpenRequest, RequestView, request_view
from periodicjob.controller.resource.services import Services
from periodicjob.kube.errors import ApiError
from periodicjob.kube.kinds import PERIODIC_JOB_RUN

log = logging.getLogger(__name__)

AT_ONCE = 10
"""A reconcile deals with no more requests than this for one purpose. Their writes cause another."""


async def reread_request(
    services: Services, namespace: str, name: str, uid: str
) -> RequestView | None:
    """Read the request with this uid into the cache, and return it if it still exists."""
    body = await services.api.get(PERIODIC_JOB_RUN, namespace, name)
    if body is None or (view := request_view(body)).uid != uid:
        services.requests.forget(uid)
        return None
    services.requests.remember(view)
    return services.requests.get(uid)


async def is_gone(services: Services, namespace: str, name: str, uid: str) -> bool:
    """Read a request that the cache lacks, and return whether it is known to have been deleted."""
    try:
        return not await reread_request(services, namespace, name, uid)
    except ApiError as error:
        if error.status != 403:
            raise
        return False  # A role without this right must not stop the schedule.


def queue_status(
    services: Services, request: OpenRequest, status: RequestStatus, *, urgent: bool = False
) -> None:
    """Have a request's status replaced soon, unless the request has changed or gone by then.

    So no late write can undo a final status, and a success proves that the request had none.
    """
    write = partial(_write_status, services, request, status)
    services.request_writes.put(request.key, request.name, write, urgent=urgent)


async def _write_status(services: Services, request: OpenRequest, status: RequestStatus) -> None:
    if services.requests.get(request.uid) is not request:
        return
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
        live = await reread_request(services, *where, request.uid)
        if live and live.version == request.version:
            raise
    else:
        services.requests.remember(view := request_view(body), sent)
        if view.version == request.version:
            request.status = status  # An older CRD has dropped what differs. Don't write it again.


def queue_deletion(services: Services, request: OpenRequest) -> None:
    """Have an unreleased request deleted soon, with a line in the log."""

    async def delete() -> None:
        if services.requests.get(request.uid) is request:
            why = f"it has {names.REQUESTED_BY}, and nothing is going to release it"
            log.info("deleting request %s/%s: %s", request.namespace, request.name, why)
            await delete_request(services, request)

    services.request_writes.put(request.key, request.name, delete)


async def delete_request(services: Services, view: RequestView) -> None:
    """Delete a request, unless it has changed since it was seen."""
    where = view.namespace, view.name
    if await services.api.delete(PERIODIC_JOB_RUN, *where, view.uid, view.version):
        services.requests.forget(view.uid)
    else:
        await reread_request(services, *where, view.uid)
