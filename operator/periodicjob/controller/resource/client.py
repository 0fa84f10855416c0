"""Requests on behalf of one PeriodicJob. What they return goes into the object cache."""

from collections.abc import Sequence

from periodicjob.api import names
from periodicjob.api.base import Json
from periodicjob.controller.cache.objects import view_of
from periodicjob.controller.cache.periodic_jobs import Snapshot
from periodicjob.controller.cache.views import JobView, View
from periodicjob.controller.resource.services import Services
from periodicjob.controller.telemetry.decisions import log_decision
from periodicjob.controller.telemetry.events import Event
from periodicjob.kube.kinds import JOB, PERIODIC_JOB, Kind


class Outdated(Exception):
    """The PeriodicJob has changed during a reconcile. With no snapshot, it is no longer ours."""

    def __init__(self, snapshot: Snapshot | None) -> None:
        self.snapshot = snapshot


class ResourceClient:
    """Reads and writes objects in one PeriodicJob's namespace, and tells people about them."""

    def __init__(self, services: Services, snapshot: Snapshot) -> None:
        self.api, self.identity, self.key = services.api, snapshot.identity, snapshot.key
        self.namespace = snapshot.identity.namespace
        self._services = services

    def remember(self, kind: Kind, body: Json) -> None:
        """Put an object from an API response in the cache, which may be ahead of its watch."""
        self.remember_view(kind, view_of(kind, body))

    def remember_view(self, kind: Kind, view: View) -> None:
        self._services.objects.update(kind, view)

    async def get(self, kind: Kind, name: str) -> Json | None:
        """Read an object. It may be anybody's, so it does not go into the cache."""
        return await self.api.get(kind, self.namespace, name)

    async def patch(
        self, kind: Kind, name: str, patch: Json | Sequence[Json], *, subresource: str = ""
    ) -> None:
        """Patch an object, and put the result in the cache."""
        body = await self.api.patch(kind, self.namespace, name, patch, subresource=subresource)
        self.remember(kind, body)

    async def relist(self, kind: Kind) -> None:
        """Read our objects of one kind into the cache, so that what it lacks does not exist."""
        selector = f"{names.NAME_LABEL}={self.key[1]}"
        for body in await self.api.list(kind, self.namespace, labelSelector=selector):
            self.remember(kind, body)

    async def reread_job(self, name: str, uid: str) -> JobView | None:
        """Read the Job with this uid into the cache, and return it if it still exists."""
        live = await self.get(JOB, name)
        if live is None or (view := JobView.of(live)).uid != uid:
            return None
        self.remember_view(JOB, view)
        return view

    async def read_periodic_job(self) -> Snapshot | None:
        """Read the PeriodicJob, and return it unless it is gone or the selector leaves it out."""
        found = await self.api.list(
            PERIODIC_JOB,
            self.namespace,
            fieldSelector=f"metadata.name={self.identity.name}",
            labelSelector=self._services.selector,
        )
        return Snapshot.of(found[0]) if found else None

    async def confirm_exists(self) -> None:
        """Raise Outdated unless the API server still has this PeriodicJob, undeleted."""
        live = await self.read_periodic_job()
        if not live or live.deleting or live.identity != self.identity:
            raise Outdated(live)

    async def confirm_current(self, snapshot: Snapshot) -> None:
        """Raise Outdated unless this snapshot is the PeriodicJob's newest version."""
        live = await self.read_periodic_job()
        if not live or live.version != snapshot.version:
            raise Outdated(live)

    def log(self, decision: str, message: str, **fields: object) -> None:
        """Log a decision about the PeriodicJob, within its limit of lines."""
        self._services.decisions.write(self.identity, decision, message, **fields)

    def announce(self, event: Event, **fields: object) -> None:
        """Record an Event about the PeriodicJob, and log it whatever the limit."""
        log_decision(self.identity, event.reason, event.message, **fields)
        self._services.events.record(self.identity, event, self._services.clock.now())
