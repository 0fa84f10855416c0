"""The operator as a process: its three event loops, its signals and its HTTP endpoints.

The election has a thread and connections of its own, so that no amount of work can starve the
Lease. kopf has another. All decisions are made on the main one.
"""

import asyncio
import gc
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from periodicjob.controller.cache.kopf_requests import KopfRequests
from periodicjob.controller.cache.kopf_watch import watch_resources
from periodicjob.controller.runtime.connection import connect
from periodicjob.controller.runtime.endpoints import Heartbeats, serve
from periodicjob.controller.runtime.replica import OperatorReplica
from periodicjob.controller.runtime.settings import LeaseSettings, Settings
from periodicjob.kube.clock import Clock
from periodicjob.kube.config import Credentials
from periodicjob.kube.election import Election


class _ElectionThread:
    """The election for the operator's Lease, which runs on a thread of its own."""

    def __init__(
        self, credentials: Credentials, lease: LeaseSettings, identity: str, heartbeats: Heartbeats
    ) -> None:
        self._credentials, self._lease, self._identity = credentials, lease, identity
        self._heartbeats = heartbeats
        self._election: Election | None = None
        self._stop: Future[None] = Future()

    def holds(self) -> bool:
        return self._election is not None and self._election.holds()

    def stop(self) -> None:
        self._stop.set_result(None)

    async def run(self, on_change: Callable[[bool], None]) -> None:
        lease = self._lease
        async with connect(self._credentials) as api, asyncio.TaskGroup() as tasks:
            self._election = Election(
                api,
                Clock(),
                lease.namespace,
                lease.name,
                self._identity,
                lease.duration,
                create=True,
            )
            work = [
                tasks.create_task(self._election.campaign(on_change)),
                tasks.create_task(self._heartbeats.beat("election")),
            ]
            await asyncio.wrap_future(self._stop)
            for task in work:
                task.cancel()


async def run_operator(
    credentials: Credentials,
    namespaces: Sequence[str],
    settings: Settings,
    lease: LeaseSettings,
    port: int,
) -> None:
    """Run one replica of the operator until it gets SIGTERM or SIGINT."""
    loop, stop, heartbeats = asyncio.get_running_loop(), asyncio.Event(), Heartbeats()
    # By default a busy kopf holds up each step of a start for 5 ms, and the collector walks the
    # whole fleet many times while it is being listed.
    sys.setswitchinterval(0.0005)
    gc.freeze()
    gc.set_threshold(5000, 10, 200)
    # The API server stores JSON that is nested up to 10,000 deep, and we must read any of it.
    sys.setrecursionlimit(12_000)
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    async with connect(credentials) as api, asyncio.TaskGroup() as tasks:
        replica = OperatorReplica(api, Clock(), namespaces, settings)
        election = _ElectionThread(credentials, lease, settings.identity, heartbeats)

        def on_main(function: Callable[..., None], *arguments: object) -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(function, *arguments)

        listed = partial(on_main, replica.periodic_jobs.listed.set)
        requests = KopfRequests(len(set(namespaces)), listed)

        async def watch() -> None:
            beating = asyncio.create_task(heartbeats.beat("kopf"))
            update = partial(on_main, replica.periodic_jobs.update)
            remove = partial(on_main, replica.periodic_jobs.remove)
            await watch_resources(
                credentials, namespaces, settings.selector, update, remove, requests
            )
            beating.cancel()

        def keep_watching() -> None:
            while True:
                asyncio.run(watch())

        async def elect() -> None:
            # A replica that can't see the cluster yet would only keep the Lease from one that can.
            await replica.objects.synced()
            await replica.periodic_jobs.listed.wait()
            on_change = partial(on_main, replica.set_leading)
            await asyncio.to_thread(asyncio.run, election.run(on_change))

        threading.Thread(target=keep_watching, daemon=True).start()
        work = [tasks.create_task(replica.run(election.holds)), tasks.create_task(elect())]
        if port:
            work.append(tasks.create_task(serve(port, replica, heartbeats)))
        try:
            await stop.wait()
            await replica.shut_down()
        finally:
            election.stop()
        for task in work:
            task.cancel()
