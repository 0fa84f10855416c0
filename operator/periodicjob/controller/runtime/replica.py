"""One replica of the operator: it keeps its caches current, and leads while it holds the Lease."""

import asyncio
import logging
from collections.abc import Callable, Sequence

from periodicjob.controller.cache.objects import ObjectCache
from periodicjob.controller.cache.periodic_jobs import PeriodicJobCache
from periodicjob.controller.cache.requests import RequestCache
from periodicjob.controller.runtime.connection import only_while_leading
from periodicjob.controller.runtime.leader import Leader
from periodicjob.controller.runtime.settings import Settings
from periodicjob.controller.telemetry import metrics
from periodicjob.kube.client import Api
from periodicjob.kube.clock import Clock

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 300


class OperatorReplica:
    """Its `periodic_jobs` are filled from outside, and the election calls `set_leading`."""

    def __init__(
        self, api: Api, clock: Clock, namespaces: Sequence[str], settings: Settings
    ) -> None:
        self.objects = ObjectCache(api, namespaces)
        self.periodic_jobs = PeriodicJobCache(self.objects)
        self.requests = RequestCache(api, clock, namespaces)
        self.leader: Leader | None = None
        self._api, self._clock, self._settings = api, clock, settings
        self._changes: asyncio.Queue[bool] = asyncio.Queue()

    def set_leading(self, leading: bool) -> None:
        """Log that this replica has gained or lost the Lease, and have `run` act on it."""
        identity = self._settings.identity
        decision = "StartedLeading" if leading else "StoppedLeading"
        log.info("%s: %s", identity, decision, extra={"decision": decision, "replica": identity})
        self._changes.put_nowait(leading)

    def is_ready(self) -> bool:
        return self.objects.is_synced() and self.periodic_jobs.listed.is_set()

    async def run(self, holds_lease: Callable[[], bool]) -> None:
        """Watch, and run a new Leader for each time that the Lease is won, until cancelled."""
        async with asyncio.TaskGroup() as tasks:
            for watch in (*self.objects.watches(), *self.requests.watches()):
                tasks.create_task(watch)
            tasks.create_task(self._sweep())
            leading = None
            while True:
                leads = await self._changes.get()
                if leading:
                    leading.cancel()
                    await asyncio.wait([leading])
                self.leader = leading = None
                if leads:
                    api = only_while_leading(self._api, holds_lease)
                    self.leader = Leader(
                        api,
                        self._clock,
                        self.objects,
                        self.periodic_jobs,
                        self.requests,
                        self._settings,
                    )
                    leading = tasks.create_task(self.leader.run())
                metrics.set_leading(leads)

    async def shut_down(self) -> None:
        if self.leader:
            await self.leader.shut_down()

    async def _sweep(self) -> None:
        await self.objects.synced()
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            self.periodic_jobs.forget_unowned_objects()
