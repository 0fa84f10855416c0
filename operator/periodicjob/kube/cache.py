"""Following a set of objects: list, watch, and list again when the watch has expired."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

from periodicjob.api.base import Json
from periodicjob.kube.backoff import LIST_SECONDS, Backoff
from periodicjob.kube.client import Api
from periodicjob.kube.errors import ApiError
from periodicjob.kube.kinds import Kind

log = logging.getLogger(__name__)

WATCH_SECONDS = 20
"""Short, because only its overdue end shows that a watch has gone silent."""


class Change(Enum):
    SEEN = auto()
    DELETED = auto()
    """The item is the object's final state."""
    VANISHED = auto()
    """It went while the watch was broken, so the item is only the last state seen."""


@dataclass(eq=False)
class Informer[T]:
    api: Api
    kind: Kind
    namespace: str | None
    selectors: dict[str, str]
    """labelSelector and fieldSelector."""
    trim: Callable[[Json], T]
    """Makes what is kept of an object."""
    notify: Callable[[Change, T], None]
    metadata_only: bool = False
    on_listed: Callable[[], None] = lambda: None
    on_refused: Callable[[ApiError], None] | None = None
    """If this is set, it is told of each 403 and 404 in place of the log."""
    fail_fast: bool = False
    """Whether `run` raises a refusal or a failed list, as a command wants, and does not retry."""
    items: dict[str, T] = field(default_factory=dict, init=False)
    """By uid."""
    version: str = field(default="", init=False)
    """Everything up to this resourceVersion has been notified."""
    listed_version: str = field(default="", init=False)
    """No event after this resourceVersion has been missed."""
    synced: asyncio.Event = field(default_factory=asyncio.Event, init=False)

    async def run(self, start: Json | None = None) -> None:
        """Notify changes until cancelled. A `start` object takes the place of the first list."""
        if start:
            self.items = {start["metadata"]["uid"]: self.trim(start)}
            self.version = start["metadata"]["resourceVersion"]
        backoff, expired, time = Backoff(), not start, asyncio.get_running_loop().time
        list_seconds = 0.0
        while True:
            began, listing = time(), expired
            try:
                if listing:
                    try:
                        await self._list(list_seconds)
                    finally:
                        list_seconds = time() - began
                    expired = False
                began, version = time(), self.version
                await self._watch()
                if self.version == version and time() - began < 1:
                    # Some servers say in this way that a watch has expired.
                    raise ApiError(410, "the watch ended at once")
                backoff.reset()
            except ApiError as error:
                if self.fail_fast:
                    if expired or not (error.status == 410 or error.unavailable):
                        raise
                    # The list also tells a broken connection from a server that stays away.
                    expired = True
                    await asyncio.sleep(1 if error.unavailable else backoff.after_failure())
                    continue
                # 504: the server is behind our version, as after a restore of etcd.
                expired |= error.status in (410, 504)
                if listing and expired and error.sent and error.status not in (401, 403, 404):
                    # The list failed, or was out of date by the time that it had arrived.
                    pause = backoff.after_list(list_seconds)
                else:
                    pause = backoff.after_failure()
                if self.on_refused and error.status in (403, 404):
                    expired = True  # So that `on_listed` tells when the refusals have ended.
                    self.on_refused(error)
                else:
                    level = logging.DEBUG if error.status == 410 else logging.WARNING
                    log.log(level, "watching %s: %s", self.kind.plural, error)
                await asyncio.sleep(pause + (error.retry_after if error.status == 429 else 0))

    async def _list(self, last_seconds: float) -> None:
        """Replace the items, allowing more time if the last list took long or ran out of it.

        The usual, short deadline comes first because it finds a dead connection sooner.
        """
        api = Api(self.api.transport, max(self.api.timeout, min(5 * last_seconds, LIST_SECONDS)))
        gone = set(self.items)
        # Told after the deletions, so that an object made again under its name comes last.
        found: dict[str, T] = {}
        async for page in api.pages(
            self.kind, self.namespace, metadata_only=self.metadata_only, **self.selectors
        ):
            found |= {each["metadata"]["uid"]: self.trim(each) for each in page["items"]}
        for uid in sorted(gone - found.keys()):
            self.notify(Change.VANISHED, self.items.pop(uid))
        self.items = found
        for item in found.values():
            self.notify(Change.SEEN, item)
        self.version = self.listed_version = page["metadata"]["resourceVersion"]
        self.on_listed()
        self.synced.set()

    async def _watch(self) -> None:
        async for event, found in self.api.watch(
            self.kind,
            self.namespace,
            self.version,
            WATCH_SECONDS,
            metadata_only=self.metadata_only,
            **self.selectors,
        ):
            metadata = found["metadata"]
            if event == "DELETED":
                self.items.pop(metadata["uid"], None)
                self.notify(Change.DELETED, self.trim(found))
            elif event != "BOOKMARK":
                item = self.items[metadata["uid"]] = self.trim(found)
                self.notify(Change.SEEN, item)
            self.version = metadata["resourceVersion"]
