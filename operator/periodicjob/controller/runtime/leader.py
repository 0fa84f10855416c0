"""What the leading replica does, from gaining the Lease to losing it."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial

from periodicjob.api.times import SECOND
from periodicjob.controller.cache.job_history import JobHistoryReplay
from periodicjob.controller.cache.objects import ObjectCache
from periodicjob.controller.cache.periodic_jobs import PeriodicJobCache
from periodicjob.controller.cache.requests import RequestCache
from periodicjob.controller.cache.views import Key
from periodicjob.controller.cache.warning_events import WarningEventCache
from periodicjob.controller.requests.without_target import delete_expired_requests
from periodicjob.controller.resource.request_writes import RequestWrites
from periodicjob.controller.resource.services import Services
from periodicjob.controller.runtime.connection import NotLeading
from periodicjob.controller.runtime.pacing import ConcurrencyLimiter, StartBurst
from periodicjob.controller.runtime.queue import Alarms, Priority, WorkQueue
from periodicjob.controller.runtime.reconciler import Reconciler
from periodicjob.controller.runtime.settings import Settings
from periodicjob.controller.telemetry.decisions import DecisionLog
from periodicjob.controller.telemetry.events import EventRecorder
from periodicjob.kube.client import Api
from periodicjob.kube.clock import Clock
from periodicjob.kube.transport import Request

_BURST_POLL_SECONDS = 0.005
_SHUTDOWN_SECONDS = 5.0
_FREQUENT = 10 * SECOND
"""With slots this close together, the reconcile after a start is as urgent as the start."""


class Leader:
    """Decides which resource is worked on when. No resource is in two pieces of work at once."""

    def __init__(
        self,
        api: Api,
        clock: Clock,
        objects: ObjectCache,
        periodic_jobs: PeriodicJobCache,
        requests: RequestCache,
        settings: Settings,
    ) -> None:
        self._services = Services(
            api=api,
            clock=clock,
            objects=objects,
            periodic_jobs=periodic_jobs,
            requests=requests,
            request_writes=RequestWrites(clock, self._on_request_writes, self._on_change),
            job_history=JobHistoryReplay(api, objects),
            warnings=WarningEventCache(api, self._on_change),
            events=EventRecorder(api),
            decisions=DecisionLog(),
            installation=settings.installation,
            selector=settings.selector,
        )
        self._periodic_jobs, self._settings = periodic_jobs, settings
        self._alarms, self._queue = Alarms(clock, self._on_alarm), WorkQueue()
        self._reconciler = Reconciler(
            self._services, settings.identity, self._alarms, self._enqueue
        )
        self._starts, self._burst = ConcurrencyLimiter(settings.start_connections), StartBurst()
        self._reconciles = ConcurrencyLimiter(settings.write_connections)
        self._request_writes = ConcurrencyLimiter(settings.write_connections)
        self._busy: dict[Key, Priority | None] = {}
        """The resources that are being worked on, and how urgently each needs a reconcile next."""
        self._tasks = asyncio.TaskGroup()

    async def run(self) -> None:
        """Reconcile each resource now, at each change and at its alarm, until cancelled."""
        objects, requests = self._services.objects, self._services.requests
        await objects.synced()
        objects.on_change = self._periodic_jobs.on_change = requests.on_change = self._on_change
        requests.on_availability_change = self._on_change_of_all
        try:
            async with self._tasks:
                self._on_change_of_all()
                self._tasks.create_task(self._alarms.run())
                self._tasks.create_task(_while_leading(self._services.events.run))
                self._tasks.create_task(_while_leading(self._services.warnings.run))
                expiring = partial(delete_expired_requests, self._services)
                self._tasks.create_task(_while_leading(expiring))
                self._tasks.create_task(self._each_second())
                await self._dispatch()
        finally:
            objects.on_change = self._periodic_jobs.on_change = requests.on_change = lambda _: None
            requests.on_availability_change = lambda: None

    async def shut_down(self) -> None:
        """Start no more runs, and take a few seconds to drop reservations and resume CronJobs."""
        self._services.stopping = True
        for key, resource in self._reconciler.resources.items():
            if resource.has_work_at_shutdown:
                self._enqueue(key, Priority.DUE)
        with suppress(TimeoutError):
            async with asyncio.timeout(_SHUTDOWN_SECONDS):
                while self._busy or self._queue.has(Priority.DUE):
                    await asyncio.sleep(0.01)

    def _on_change(self, key: Key) -> None:
        snapshot = self._periodic_jobs.snapshots.get(key)
        if resource := self._reconciler.resources.get(key):
            edited = snapshot and snapshot.generation != resource.snapshot.generation
            urgent = edited and resource.reservations.allows_any
            self._enqueue(key, Priority.DUE if urgent else Priority.CHANGED)
        elif snapshot:
            self._queue.put(key, Priority.BACKLOG, snapshot.next_run_time)
        elif self._services.requests.has_open(key):
            self._enqueue(key, Priority.BACKLOG)

    def _on_change_of_all(self) -> None:
        for key in (*self._periodic_jobs.snapshots, *self._services.requests.open_keys()):
            self._on_change(key)

    def _on_request_writes(self, key: Key) -> None:
        writing = partial(self._services.request_writes.run, key, self._request_writes.turn)
        self._tasks.create_task(_while_leading(writing))

    def _on_alarm(self, key: Key) -> None:
        resource = self._reconciler.resources.get(key)
        if resource and resource.reservations.allows_any and key not in self._busy:
            self._burst.add_start()
            self._begin_work(key, self._start_runs(key))
        else:
            self._enqueue(key, Priority.DUE)

    def _enqueue(self, key: Key, priority: Priority) -> None:
        if key in self._busy:
            known = self._busy[key]
            self._busy[key] = priority if known is None else min(priority, known)
        else:
            self._queue.put(key, priority)

    def _begin_work(self, key: Key, work: Coroutine[None, None, None]) -> None:
        self._busy[key] = None
        self._tasks.create_task(work)

    def _end_work(self, key: Key) -> None:
        if (priority := self._busy.pop(key)) is not None:
            self._queue.put(key, priority)

    async def _dispatch(self) -> None:
        """Begin the queued reconciles. During a burst of starts, only urgent ones begin."""
        while True:
            await self._reconciles.acquire()
            while await self._queue.peek() is not Priority.DUE and self._burst.is_on():
                await asyncio.sleep(_BURST_POLL_SECONDS)
            priority, key = self._queue.pop()
            if key in self._busy:
                self._enqueue(key, priority)
                self._reconciles.release()
            elif self._services.stopping and priority is not Priority.DUE:
                self._reconciles.release()
            else:
                self._begin_work(key, self._reconcile(key))

    async def _reconcile(self, key: Key) -> None:
        with self._reconciles.releasing():
            await self._reconciler.reconcile(key)
        self._end_work(key)

    async def _start_runs(self, key: Key) -> None:
        """Start a resource's reserved runs, and queue the reconcile that stores the result."""
        # Waiting comes first, or a whole burst would be decided on before any answer is read.
        async with self._starts.turn():
            accepted = self._reconciler.resources[key].spec_state.accepted
            tried = await self._reconciler.start_reserved_runs(key)
            frequent = accepted and (accepted.plan.timetable.shortest_gap or 0) <= _FREQUENT
            self._enqueue(key, Priority.CHANGED if tried and not frequent else Priority.DUE)
            self._end_work(key)

    async def _each_second(self) -> None:
        """Drop what is no longer needed, and open connections ahead of a burst of runs."""
        services, settings, spreader = self._services, self._settings, self._reconciler.spreader
        while True:
            await asyncio.sleep(1)
            now = services.clock.now()
            spreader.forget(now)
            services.warnings.forget(now)
            services.decisions.tick(now)
            # So that no run waits for a TLS handshake.
            if (due := spreader.count(now + 2 * SECOND)) > settings.write_connections:
                count = min(due, settings.start_connections)
                pings = (services.api.send(Request("GET", "/version", 1)) for _ in range(count))
                await asyncio.gather(*pings, return_exceptions=True)


async def _while_leading(work: Callable[[], Awaitable[None]]) -> None:
    with suppress(NotLeading):
        await work()
