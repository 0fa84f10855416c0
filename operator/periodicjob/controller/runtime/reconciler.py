"""Calling reconcile.py for one resource at a time, and dealing with whatever that raises."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from periodicjob.api.status import clip
from periodicjob.api.times import MINUTE, SECOND
from periodicjob.controller import reconcile
from periodicjob.controller.cache.periodic_jobs import Snapshot
from periodicjob.controller.cache.views import Key
from periodicjob.controller.causes import Cause
from periodicjob.controller.context import ReconcileContext
from periodicjob.controller.engines.spreading import ReservationSpreader
from periodicjob.controller.managed import ManagedResource
from periodicjob.controller.requests.without_target import MissingTargets
from periodicjob.controller.resource.client import Outdated
from periodicjob.controller.resource.services import Services
from periodicjob.controller.runtime.connection import NotLeading
from periodicjob.controller.runtime.queue import Alarms, Priority
from periodicjob.controller.status.reading import stored_status
from periodicjob.kube.errors import ApiError

log = logging.getLogger(__name__)

_MAX_PAUSE = 10 * SECOND

_Work = Callable[[ReconcileContext, ManagedResource], Awaitable[None]]


class ClusterRewound(Exception):
    """This ends the process, since every cache takes a higher resourceVersion for a newer one."""


class Reconciler:
    """Keeps the leader's ManagedResources, reconciles them on request, and sets their alarms."""

    def __init__(
        self,
        services: Services,
        replica: str,
        alarms: Alarms,
        enqueue: Callable[[Key, Priority], None],
    ) -> None:
        self.resources: dict[Key, ManagedResource] = {}
        self.spreader = ReservationSpreader()
        self._services, self._replica = services, replica
        self._periodic_jobs, self._missing = services.periodic_jobs, MissingTargets(services)
        self._alarms, self._enqueue = alarms, enqueue
        self._failing_since: dict[Key, int] = {}
        self._failing: dict[Key, Cause] = {}
        self._unreadable_logged: dict[Key, int] = {}

    async def reconcile(self, key: Key) -> None:
        """Reconcile the newest version of a resource, or forget it if it is gone."""
        if snapshot := self._with_unreadable_status(key):
            await self._stall(snapshot)
        elif (resource := self._update_resource(key)) is None:
            self._forget_failures(key)
            with suppress(NotLeading):
                self._alarms.set(key, await self._missing.answer(key))
        elif ctx := await self._attempt(resource, reconcile.reconcile):
            self._alarms.set(key, ctx.requeue.time)
            self._forget_failures(key)
            resource.end_reconcile(ctx)
            if (active := len(ctx.state.record.active)) > 100:
                # Each reconcile goes over all of them, so let their changes add up.
                await asyncio.sleep(min(active / 2000, 2))

    async def start_reserved_runs(self, key: Key) -> bool:
        """Start a resource's due runs without a reconcile, or return False if that is not safe."""
        resource, snapshot = self.resources[key], self._periodic_jobs.snapshots.get(key)
        is_current = snapshot is not None and snapshot.version <= resource.snapshot.version
        if (
            not (is_current and resource.reservations.allows_start_at_once)
            or self._services.stopping
        ):
            return False
        await self._attempt(resource, reconcile.start_reserved_runs)
        return True

    def _update_resource(self, key: Key) -> ManagedResource | None:
        """Give a resource its newest snapshot. If another operator wrote that, start afresh."""
        snapshot, resource = self._periodic_jobs.snapshots.get(key), self.resources.get(key)
        if snapshot is None or snapshot.deleting:
            self.resources.pop(key, None)
            return None
        if resource and snapshot.version <= resource.snapshot.version:
            self._periodic_jobs.snapshots[key] = resource.snapshot
        elif resource and resource.is_continued_by(snapshot):
            resource.follow(snapshot)
        else:
            self._missing.forget(key)
            resource = self.resources[key] = ManagedResource(snapshot, self._replica, self.spreader)
        return resource

    async def _attempt(self, resource: ManagedResource, work: _Work) -> ReconcileContext | None:
        """Do the work and return its context. If it fails, arrange a retry and return None."""
        key, ctx = resource.snapshot.key, resource.begin_reconcile(self._services)
        resource.status_memory.failing = self._failing.get(key)
        try:
            await work(ctx, resource)
        except Outdated as change:
            if change.snapshot and change.snapshot.version < resource.snapshot.version:
                message = "the cluster went back in time, as in a restore of etcd"
                raise ClusterRewound(message) from None
            if change.snapshot:
                self._periodic_jobs.refresh(change.snapshot)
            else:
                self._periodic_jobs.remove(resource.snapshot)
            self._enqueue(key, Priority.DUE)
        except NotLeading:
            pass
        except Exception as error:
            # Whatever is wrong with one resource, the others go on.
            await self._back_off(ctx, resource, error)
        else:
            return ctx
        return None

    async def _back_off(
        self, ctx: ReconcileContext, resource: ManagedResource, error: Exception
    ) -> None:
        """Log an error and set the alarm for a retry. After a minute of them, say so in status."""
        key, now, is_bug = resource.snapshot.key, ctx.now(), not isinstance(error, ApiError)
        log.warning("%s/%s: %r", *key, error, exc_info=is_bug)
        if is_bug:
            self.resources.pop(key, None)  # Its state in memory can't be trusted.
        resource.failures += 1
        pause = _MAX_PAUSE if is_bug else min(25 * 2 ** min(resource.failures, 10), _MAX_PAUSE)
        self._alarms.set(key, min(now + pause, max(ctx.requeue.time or 2**62, now + 50)))
        if now >= self._failing_since.setdefault(key, now) + MINUTE:
            text = (
                f"the operator keeps failing to serve it, so its runs and status may lag: {error}"
            )
            cause = self._failing.setdefault(key, Cause("ReconcileFailing", clip(text)))
            with suppress(ApiError, NotLeading):
                await reconcile.report_failing(ctx, cause)

    def _forget_failures(self, key: Key) -> None:
        self._failing_since.pop(key, None)
        self._unreadable_logged.pop(key, None)
        if self._failing.pop(key, None):
            self._enqueue(key, Priority.CHANGED)  # Its status still says that it is failing.

    def _with_unreadable_status(self, key: Key) -> Snapshot | None:
        """Return the newest snapshot if it is new to us, and its status is unreadable."""
        snapshot, resource = self._periodic_jobs.snapshots.get(key), self.resources.get(key)
        is_new = snapshot and (not resource or snapshot.version > resource.snapshot.version)
        return snapshot if snapshot and is_new and not stored_status(snapshot) else None

    async def _stall(self, snapshot: Snapshot) -> None:
        """Stop serving a resource whose status can't be read, and say so each minute."""
        key, now = snapshot.key, self._services.clock.now()
        self.resources.pop(key, None)
        self._alarms.set(key, now + MINUTE)
        if now >= self._unreadable_logged.get(key, 0) + MINUTE:
            self._unreadable_logged[key] = now
            log.error("%s/%s: its status can't be read", *key)
        with suppress(ApiError, NotLeading):
            await reconcile.report_unreadable_status(self._services, snapshot)
