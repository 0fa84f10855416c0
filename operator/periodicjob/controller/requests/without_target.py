"""The requests that no reconcile deals with: those without a PeriodicJob, and expired ones."""

import asyncio
import logging
import re
from itertools import islice

from periodicjob.api.request import RequestStatus
from periodicjob.api.times import MINUTE, SECOND
from periodicjob.controller.cache.requests import OpenRequest
from periodicjob.controller.cache.views import Key
from periodicjob.controller.causes import Cause
from periodicjob.controller.requests import statuses
from periodicjob.controller.requests.client import (
    AT_ONCE,
    delete_request,
    queue_deletion,
    queue_status,
)
from periodicjob.controller.requests.judging import own_reason_to_end
from periodicjob.controller.resource.services import Services
from periodicjob.kube.errors import ApiError
from periodicjob.kube.kinds import PERIODIC_JOB

log = logging.getLogger(__name__)

_NOT_FOUND = "TargetNotFound"
_RECHECK = 30 * SECOND
_SECONDS_EACH = 0.01


class MissingTargets:
    """Answers the requests for PeriodicJobs that this operator does not know."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._elsewhere: dict[Key, int] = {}
        """For the PeriodicJobs that exist all the same, when to look again."""

    def forget(self, key: Key) -> None:
        self._elsewhere.pop(key, None)

    async def answer(self, key: Key) -> int | None:
        """Queue writes to some of a key's open requests, and return when to be called again."""
        services, now, writes = (
            self._services,
            self._services.clock.now(),
            self._services.request_writes,
        )
        requests = [*services.requests.unreleased(key), *services.requests.released(key)]
        if writes.failing(key):
            writes.keep_failures(key, {each.name for each in requests})
        outdated = (r for r in requests if not (_says_so(r) or writes.is_backing_off(key, r.name)))
        if not (chosen := list(islice(outdated, AT_ONCE))):
            self.forget(key)
            return writes.next_retry(key, now)
        if now < self._elsewhere.get(key, 0):
            return self._elsewhere[key]
        try:
            if await self._exists(key[0], chosen[0].periodic_job):
                # Another release serves it, or our watch has yet to show it.
                self._elsewhere[key] = now + _RECHECK
                return now + _RECHECK
        except ApiError as error:
            log.warning("looking for PeriodicJob %s/%s: %s", *key, error)
            return now + 5 * SECOND
        for request in chosen:
            if request.is_released:
                queue_status(services, request, _status_without_target(request, now))
            else:
                queue_deletion(services, request)
        return None

    async def _exists(self, namespace: str, name: str) -> bool:
        if not re.fullmatch(r"[-.a-z0-9]{1,253}", name):  # Anybody can write an annotation.
            return False
        selector = f"metadata.name={name}"
        found = await self._services.api.list(PERIODIC_JOB, namespace, fieldSelector=selector)
        return any("deletionTimestamp" not in each["metadata"] for each in found)


def _says_so(request: OpenRequest) -> bool:
    """Return whether a request can wait for its target, and says that it does."""
    can_wait = request.is_released and not (request.target_uid or own_reason_to_end(request))
    return can_wait and request.status.reason == _NOT_FOUND


def _status_without_target(request: OpenRequest, now: int) -> RequestStatus:
    if cause := statuses.TARGET_DELETED if request.target_uid else own_reason_to_end(request):
        return statuses.ended(request, cause, now)
    text = f"there is no PeriodicJob {request.periodic_job} in this namespace"
    return statuses.pending(request, Cause(_NOT_FOUND, text))


async def delete_expired_requests(services: Services) -> None:
    """Delete each request that has ended once its time is up, until cancelled."""
    requests, clock = services.requests, services.clock
    while True:
        await asyncio.sleep(1)
        while view := requests.pop_expired(clock.now()):
            requests.expire_at(view, clock.now() + MINUTE)  # In case this attempt fails.
            try:
                await delete_request(services, view)
            except ApiError as error:
                log.warning("deleting request %s/%s: %s", view.namespace, view.name, error)
                if error.unavailable:
                    break
            await asyncio.sleep(_SECONDS_EACH)
