"""The requests that no reconcile deals with: those without a PeriodicJob, and expired ones."""

import asyncio
import logging
import re

from periodicjob.api.request import RequestStatus
from periodicjob.api.times import MINUTE, SECOND
from periodicjob.controller.cache.requests import OpenRequest
from periodicjob.controller.cache.views import Key
from periodicjob.controller.causes import Cause
from periodicjob.controller.requests import statuses
from periodicjob.controller.requests.client import AT_ONCE, delete_request, write_request_status
from periodicjob.controller.requests.judging import own_reason_to_end
from periodicjob.controller.resource.services import Services
from periodicjob.kube.errors import ApiError
from periodicjob.kube.kinds import PERIODIC_JOB

log = logging.getLogger(__name__)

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
        """Write to some of a key's open requests, and return when to be called again."""
        services, now = self._services, self._services.clock.now()
        requests = services.requests.open_for(key)
        changes = [(each, _status_without_target(each, now)) for each in requests]
        changes = [(each, status) for each, status in changes if status != each.status]
        if not changes:
            self.forget(key)
            return None
        if now < self._elsewhere.get(key, 0):
            return self._elsewhere[key]
        try:
            if await self._exists(key[0], changes[0][0].handler):
                # Another release serves it, or our watch has yet to show it.
                self._elsewhere[key] = now + _RECHECK
                return now + _RECHECK
            for request, status in changes[:AT_ONCE]:
                if status:
                    await write_request_status(services, request, status)
                else:
                    await delete_request(services, request)
        except ApiError as error:
            log.warning("answering the requests for %s/%s: %s", *key, error)
            return now + 5 * SECOND
        return now

    async def _exists(self, namespace: str, name: str) -> bool:
        if not re.fullmatch(r"[-.a-z0-9]{1,253}", name):  # Anybody can write an annotation.
            return False
        selector = f"metadata.name={name}"
        found = await self._services.api.list(PERIODIC_JOB, namespace, fieldSelector=selector)
        return any("deletionTimestamp" not in each["metadata"] for each in found)


def _status_without_target(request: OpenRequest, now: int) -> RequestStatus | None:
    """Return the status that a request is to have, or None if nothing is left to release it."""
    if not request.is_released:
        return None
    if cause := statuses.TARGET_DELETED if request.target_uid else own_reason_to_end(request):
        return statuses.ended(request, cause, now)
    text = f"there is no PeriodicJob {request.handler} in this namespace"
    return statuses.pending(request, Cause("TargetNotFound", text))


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
                break
            await asyncio.sleep(_SECONDS_EACH)
