"""Following kopf's requests, since it reports neither its progress nor most of its failures."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import aiohttp

from periodicjob.api import names
from periodicjob.controller.telemetry import metrics
from periodicjob.kube.backoff import Backoff
from periodicjob.kube.errors import NO_ANSWER

log = logging.getLogger(__name__)


@dataclass
class _WatchScope:
    """The requests for the PeriodicJobs of one namespace, or of the whole cluster."""

    backoff: Backoff = field(default_factory=Backoff)
    unfinished_list: float | None = None
    """When the last page was asked for, unless it has arrived whole or was never sent."""
    last: aiohttp.ClientResponse | None = None
    """The last successful response, whose body may yet break off."""


class KopfRequests:
    """An aiohttp middleware that counts errors, spaces out failed lists and restarts kopf."""

    def __init__(self, scopes: int, listed: Callable[[], None]) -> None:
        self.restart = asyncio.Event()
        """Set when kopf cannot recover by itself. Each start of kopf needs a new one."""
        self.backoff = Backoff()
        """Spaces out those restarts."""
        self._scopes: dict[str, _WatchScope] = defaultdict(_WatchScope)
        self._watched: set[str] = set()
        self._expected, self._listed = scopes, listed

    async def __call__(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        if request.url.name != names.PLURAL:
            response = await self._send(request, send)
            if await _lacks_crd(response):
                self._await_crd()
            return response

        scope, watching = self._scopes[request.url.path], "watch" in request.url.query
        await _prepare(scope, watching)
        try:
            response = await self._send(request, send)
        except aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError:
            scope.unfinished_list = None
            raise
        if response.status == 404:
            scope.unfinished_list = None
            self._await_crd()
        elif response.ok:
            scope.last = response
            # kopf tells nobody that a listing is over, but it starts to watch only then.
            if watching:
                scope.backoff.reset()
                self.backoff.reset()
                self._watched.add(request.url.path)
                if len(self._watched) >= self._expected:
                    self._listed()
        return response

    async def _send(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        try:
            response = await send(request)
        except (aiohttp.ClientError, TimeoutError, asyncio.CancelledError) as error:
            # A request's deadline arrives here as a cancellation, as does the end of kopf.
            if not self.restart.is_set():
                metrics.count_api_error(NO_ANSWER)
            if isinstance(error, aiohttp.ClientSSLError):
                # A new session reads the certificates again, which may have been rotated.
                log.warning("watching %s: %s", names.PLURAL, error)
                self.restart.set()
            raise
        if not response.ok and response.status not in (404, 410):
            metrics.count_api_error(response.status)
        if response.status == 401:
            # kopf logs in again and retries, with no pause of its own.
            await asyncio.sleep(self.backoff.after_failure())
        return response

    def _await_crd(self) -> None:
        """Restart kopf, which looks for the CRD only when it starts."""
        if not self.restart.is_set():
            metrics.count_api_error(404)
            log.warning("waiting for the CRD %s.%s to be installed", names.PLURAL, names.GROUP)
            self.restart.set()


async def _prepare(scope: _WatchScope, watching: bool) -> None:
    """Account for how the last request of a scope ended, and wait if it was a list that failed."""
    time, last, scope.last = asyncio.get_running_loop().time, scope.last, None
    if last and last.content.is_eof():
        scope.unfinished_list = None
    # kopf itself leaves a watch that has expired, and lists next.
    elif last and (watching or "watch" not in last.url.query):
        metrics.count_api_error(NO_ANSWER)
    if scope.unfinished_list is not None:
        began, scope.unfinished_list = scope.unfinished_list, None
        await asyncio.sleep(scope.backoff.after_list(time() - began))
    if not watching:
        scope.unfinished_list = time()


async def _lacks_crd(response: aiohttp.ClientResponse) -> bool:
    """Tell whether this is an answer of API discovery that should name the CRD, and does not."""
    if response.url.path.endswith(f"/apis/{names.API_VERSION}"):
        if not response.ok:
            return response.status == 404
        key, wanted = "resources", names.PLURAL
    elif response.url.name == "apis" and response.ok:
        key, wanted = "groups", names.GROUP
    else:
        return False
    return all(each["name"] != wanted for each in (await response.json()).get(key) or [])
