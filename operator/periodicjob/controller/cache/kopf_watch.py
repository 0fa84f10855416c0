"""Watching PeriodicJobs with kopf.

Only its event handler is used: the others write annotations or finalizers on the resource. It
must have an event loop to itself, because it cancels every task on its loop when it ends.
"""

import asyncio
import logging
import re
from collections.abc import Callable, Sequence
from typing import Any, cast

import kopf

from periodicjob.api import names
from periodicjob.api.base import Json
from periodicjob.controller.cache.kopf_requests import KopfRequests
from periodicjob.controller.cache.periodic_jobs import Snapshot
from periodicjob.controller.telemetry import metrics
from periodicjob.kube.backoff import LIST_SECONDS, MAX_PAUSE
from periodicjob.kube.cache import WATCH_SECONDS
from periodicjob.kube.config import Credentials
from periodicjob.kube.transport import open_session

log = logging.getLogger(__name__)


class _NoDiffs(kopf.MultiDiffBaseStorage):
    """Stops kopf from copying each object four times for a diff that no handler here reads."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}


async def watch_resources(
    credentials: Credentials,
    namespaces: Sequence[str],
    selector: str,
    on_update: Callable[[Snapshot], None],
    on_delete: Callable[[Snapshot], None],
    requests: KopfRequests,
) -> None:
    """Run kopf until it gives up or needs a restart, and return when it may be started again."""
    registry = kopf.OperatorRegistry()
    requests.restart = asyncio.Event()

    @kopf.on.login(registry=registry)
    async def login(**_: Any) -> kopf.AiohttpSession:
        authorization = credentials.read_authorization()
        session = open_session(credentials, requests, pooled=False)
        session.headers.update({"Authorization": authorization} if authorization else {})
        return kopf.AiohttpSession(server=credentials.server, aiohttp_session=session)

    @kopf.on.event(names.GROUP, names.VERSION, names.PLURAL, registry=registry)
    async def on_event(event: kopf.RawEvent, **_: Any) -> None:
        body = cast(Json, event["object"])
        (on_delete if event["type"] == "DELETED" else on_update)(Snapshot.of(body))
        # kopf leaves each body in a reference cycle, and collecting them whole would hold up runs.
        body["spec"] = body["status"] = body["metadata"]["managedFields"] = None

    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.scanning.disabled = True
    settings.persistence.diffbase_storage = _NoDiffs([])
    settings.persistence.progress_storage = kopf.MultiProgressStorage([])
    settings.queueing.idle_timeout = 0.1
    # The pause after a failed list counts towards the next one's deadline.
    settings.networking.request_timeout = MAX_PAUSE + LIST_SECONDS
    settings.networking.connect_timeout = 5
    settings.networking.error_backoffs = [0.2, 0.5, 1, 1, 2]
    settings.watching.chunk_size = 250
    settings.watching.server_timeout = WATCH_SECONDS
    settings.watching.client_timeout = WATCH_SECONDS + 3
    if selector:
        settings.watching.label_selectors[names.GROUP, names.VERSION, names.PLURAL] = selector
    # Not kopf's stop_flag, with which it takes five seconds longer to end after an error.
    restart = asyncio.create_task(requests.restart.wait())
    running = asyncio.create_task(
        kopf.operator(
            registry=registry,
            settings=settings,
            standalone=True,
            identity=cast(Any, names.PLURAL),  # Or it looks up the user's name, which a pod lacks.
            clusterwide=not namespaces,
            namespaces=namespaces,
        )
    )
    restart.add_done_callback(lambda _: running.cancel())
    await asyncio.wait([running])
    if not running.cancelled() and (error := running.exception()):
        log.warning("watching %s: %r", names.PLURAL, error)
        # A watch that has begun with 200 reports its failure as an event, which ends kopf.
        if code := re.search(r"Error in the watch-stream: .*'code': (\d+)", str(error)):
            metrics.count_api_error(int(code[1]))
    await asyncio.sleep(requests.backoff.after_failure())
