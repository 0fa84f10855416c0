"""Writing to PeriodicJobRuns apart from reconciles, so that no slot waits long for such a write."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from periodicjob.api.status import clip
from periodicjob.api.times import MINUTE, SECOND
from periodicjob.controller.cache.views import Key
from periodicjob.kube.clock import Clock
from periodicjob.kube.errors import ApiError

log = logging.getLogger(__name__)

Write = Callable[[], Awaitable[None]]

_WAIT_SECONDS = 0.03
_PAUSE_SECONDS = 0.5
"""After a failure, the resource's next write waits this long, whichever request it is for."""
_LONGEST_BACKOFF = 30 * SECOND
_PATIENCE = MINUTE
_IN_A_ROW = 3
"""An error of the server counts once it has lasted for _PATIENCE, and for this many attempts.
An outage of that length costs the Lease, and the next leader starts counting afresh."""


class _Failure(NamedTuple):
    message: str
    since: int
    in_a_row: int
    retry_at: int
    is_lasting: bool


@dataclass(slots=True)
class _Queue:
    """One resource's writes, by the name of the request."""

    urgent: dict[str, Write] = field(default_factory=dict)
    others: dict[str, Write] = field(default_factory=dict)
    no_urgent: asyncio.Event = field(default_factory=asyncio.Event)
    is_slow: bool = False
    last_failure: _Failure | None = None
    """That of the last write, whichever request it was for."""


class RequestWrites:
    """A queue for each PeriodicJob, in which a request that can't be written holds up no other."""

    def __init__(
        self, clock: Clock, on_work: Callable[[Key], None], on_change: Callable[[Key], None]
    ) -> None:
        """`on_work` must have `run` called for the key. `on_change` asks for a reconcile."""
        self._clock, self._on_work, self._on_change = clock, on_work, on_change
        self._queues: dict[Key, _Queue] = {}
        self._failures: dict[Key, dict[str, _Failure]] = {}

    def put(self, key: Key, name: str, write: Write, *, urgent: bool = False) -> None:
        """Queue a write in place of any earlier one for this request, unless it is backing off."""
        if self.is_backing_off(key, name):
            return
        if (queue := self._queues.get(key)) is None:
            queue = self._queues[key] = _Queue()
            self._on_work(key)
        if urgent and name not in self.failing(key):
            queue.others.pop(name, None)
            queue.urgent[name] = write
            queue.no_urgent.clear()
        elif urgent or name not in queue.urgent:
            queue.others[name] = write

    async def wait_briefly(self, key: Key) -> None:
        """Wait until the urgent writes are done. Once that has taken too long, wait no more."""
        queue = self._queues.get(key)
        if queue and queue.urgent and not queue.is_slow:
            queue.is_slow = True
            with suppress(TimeoutError):
                async with asyncio.timeout(_WAIT_SECONDS):
                    await queue.no_urgent.wait()
                queue.is_slow = False

    async def run(self, key: Key, turn: Callable[[], AbstractAsyncContextManager[None]]) -> None:
        """Send a key's writes one at a time, each within a `turn`, until none is left."""
        queue = self._queues[key]
        try:
            while writes := queue.urgent or queue.others:
                name = next(iter(writes))
                await self._send(key, name, writes.pop(name), turn())
                if not queue.urgent:
                    queue.no_urgent.set()
        finally:
            del self._queues[key]
        self._on_change(key)  # There may be more to queue.

    async def _send(
        self, key: Key, name: str, write: Write, turn: AbstractAsyncContextManager[None]
    ) -> None:
        try:
            async with turn:
                await write()
        except ApiError as error:
            self._note_failure(key, name, error)
            self._on_change(key)
            await asyncio.sleep(_PAUSE_SECONDS)
        else:
            self._queues[key].last_failure = None
            if name in self.failing(key):
                self.keep_failures(key, set(self.failing(key)) - {name})

    def _note_failure(self, key: Key, name: str, error: ApiError) -> None:
        failures, now = self._failures.setdefault(key, {}), self._clock.now()
        text = clip(f"a write to PeriodicJobRun {name} failed: {error}")
        if name not in failures:
            log.warning("%s/%s: %s", *key, text)
        # Writes that hang may each get only one turn, so a first failure continues the last one.
        queue = self._queues[key]
        last = failures.get(name) or queue.last_failure or _Failure(text, now, 0, 0, False)
        is_refusal = not (error.unavailable or error.status in (401, 404, 409, 429))
        has_lasted = last.in_a_row + 1 >= _IN_A_ROW and now >= last.since + _PATIENCE
        failures[name] = queue.last_failure = last._replace(
            in_a_row=last.in_a_row + 1,
            retry_at=now + min(SECOND << min(last.in_a_row, 10), _LONGEST_BACKOFF),
            is_lasting=last.is_lasting or is_refusal or has_lasted,
        )

    def failing(self, key: Key) -> Collection[str]:
        """Return the names of the requests whose last write failed."""
        return self._failures.get(key, {}).keys()

    def is_backing_off(self, key: Key, name: str) -> bool:
        failure = self._failures.get(key, {}).get(name)
        return failure is not None and self._clock.now() < failure.retry_at

    def problem(self, key: Key) -> str | None:
        """Say why the writes to one of the key's requests keep failing, if they do."""
        failures = self._failures.get(key, {}).values()
        return next((each.message for each in failures if each.is_lasting), None)

    def next_retry(self, key: Key, after: int) -> int | None:
        """Return when the next of the writes that were backing off at `after` may be queued."""
        times = (each.retry_at for each in self._failures.get(key, {}).values())
        return min((time for time in times if time > after), default=None)

    def keep_failures(self, key: Key, names: Collection[str]) -> None:
        """Forget the key's failed writes, but for those to these requests."""
        failures = self._failures.pop(key, {})
        if kept := {name: each for name, each in failures.items() if name in names}:
            self._failures[key] = kept
