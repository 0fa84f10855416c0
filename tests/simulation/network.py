"""One process's way to the API server: a Transport on which things go wrong."""

import asyncio
import math
from bisect import bisect_right
from random import Random

from pydantic_core import from_json, to_json

from periodicjob.kube.errors import NO_ANSWER, ApiError
from simulation.disturbances import RELIST, RETRY
from simulation.server import route, selects

_STATUSES = {"refused": 403, "conflict": 409, "throttled": 429, "error": 500}
_WATCHED_BY_NAME = ("leases", "configmaps")
_SERVER_TIMEOUT = 60
"""The API server gives up on a request after this long."""
_RECHECK_SECONDS = 60
"""A spec whose template was refused counts as invalid for this long."""


def _no_answer():
    return ApiError(NO_ANSWER, "the API server did not answer")


def _not_sent():
    return ApiError(NO_ANSWER, "the connection was refused", sent=False)


def _settle(answer, outcome):
    if not answer.done():
        (answer.set_exception if isinstance(outcome, ApiError) else answer.set_result)(outcome)


def _fills_a_cache(request):
    """Whether it is the list that begins a watch, and not one that a pass makes."""
    plural, name, _ = route(request)
    selected = any("=" in value for value in request.params.values())
    return request.method == "GET" and not name and (plural in _WATCHED_BY_NAME or not selected)


def _as_accepted(request, body):
    if "PartialObjectMetadata" not in request.accept:
        return body
    items = (
        {"items": [_as_accepted(request, it) for it in body["items"]]} if "items" in body else {}
    )
    return {"metadata": body["metadata"]} | items


class Link:
    def __init__(self, sim, process):
        self._sim, self._loop, self._process = sim, sim.loop, process
        self._random = Random(f"{sim.seed}/{process.name}")
        self.cut_until = self.refused_until = 0.0
        self.silent_until = {}
        """By plural: its open watches deliver nothing more, and end in a timeout."""
        self.lag = {}
        """By plural: how many seconds late its watches are."""
        self._watches = []
        self.trap = None
        """Called as each write is sent, and once it has been carried out."""

    def _is_refused(self):
        return self._sim.server.is_down() or self._loop.seconds < self.refused_until

    def _is_cut(self):
        return self._process.dead or self._loop.seconds < self.cut_until

    async def send(self, request):
        loop, answer = self._loop, self._loop.create_future()
        outward = self._random.uniform(0.001, 0.02)
        fate = self._sim.faults.fate(self._random, request)
        if fate == "slow":
            outward = self._random.uniform(0.1, 4)
        elif fate == "late":
            outward = self._random.uniform(request.timeout, _SERVER_TIMEOUT)
        if fate:
            self._record(fate, request, outward)
        if self._is_cut() or fate == "lost":
            outward = math.inf
        elif self._is_refused() or fate == "not_sent":
            loop.later(0.001, _settle, answer, _not_sent())
        elif self._sim.faults.forbids(request):
            loop.later(outward, _settle, answer, ApiError(403, "forbidden"))
        elif status := _STATUSES.get(fate):
            loop.later(outward, _settle, answer, ApiError(status, fate))
        else:
            loop.later(outward, self._arrive, request, answer, fate, self._sim.server.restarts)
        if fate or outward > request.timeout:
            loop.later(request.timeout, _settle, answer, _no_answer())
        if (fate == "unanswered" or outward > request.timeout) and _fills_a_cache(request):
            self._sim.disturbances.add(request.timeout + RELIST, self._process)
        return from_json(await answer)

    def _record(self, fate, request, outward):
        sim, text = self._sim, request.path + repr((request.params, request.body))
        sim.note(f"{fate}: {request.method} {' '.join(route(request))}")
        sim.faults.last_arrival = max(sim.faults.last_arrival, self._loop.seconds + outward)
        if request.method == "GET" or route(request)[0] != "events":
            seconds = request.timeout if fate in ("lost", "unanswered") else outward
            if fate == "refused" and "dryRun" in request.params:
                seconds = _RECHECK_SECONDS
            for name in [name for name in sim.owners if name in text] or [None]:
                sim.disturbances.add(seconds + RETRY, self._process, name)

    def _arrive(self, request, answer, fate, restarts):
        sim = self._sim
        if restarts != sim.server.restarts:
            _settle(answer, _no_answer())
            return
        sim.actor = self._process.name
        try:
            outcome = to_json(_as_accepted(request, sim.server.handle(request)))
        except ApiError as error:
            outcome = error
        if request.method != "GET":
            if route(request)[0] != "leases":
                sim.writes.append(f"{self._process.name}: {request.method} {request.path}")
            if self.trap:
                self.trap(request)
        sim.actor = None
        if fate == "reset":
            outcome = _no_answer()
        if fate != "unanswered":
            self._loop.later(self._random.uniform(0.001, 0.005), _settle, answer, outcome)

    async def lines(self, request):
        loop, server = self._loop, self._sim.server
        plural, opened, restarts = route(request)[0], loop.seconds, server.restarts
        history, version = server.history[plural], int(request.params["resourceVersion"])
        if self._is_cut():
            await asyncio.sleep(request.timeout)
            raise _no_answer()
        if self._is_refused():
            await asyncio.sleep(0.001)
            raise _not_sent()
        if self._sim.faults.forbids(request):
            await asyncio.sleep(0.002)
            raise ApiError(403, "forbidden")
        if version < server.compacted:
            await asyncio.sleep(0.002)
            yield to_json({"type": "ERROR", "object": {"code": 410, "message": "too old"}})
        seconds = int(request.params["timeoutSeconds"])
        # Only for Jobs does anything depend on where a watch ends, and ending them all is slow.
        end = opened + seconds if plural == "jobs" else math.inf
        index, news = bisect_right(history, version, key=lambda event: event[0]), asyncio.Event()

        def listener(*_):
            news.set()

        async def check():
            """Raise if the connection has been reset, or once its silence has been noticed."""
            if self._is_cut() or loop.seconds < self.silent_until.get(plural, 0):
                await asyncio.sleep(request.timeout - (loop.seconds - opened) % request.timeout)
                raise _no_answer()
            if restarts != server.restarts or self._is_refused():
                raise _no_answer()

        server.listeners[plural].append(listener)
        self._watches.append(news)
        ending = loop.later(seconds, news.set) if end < math.inf else None
        try:
            while index < len(history) or loop.seconds < end:
                if index == len(history):
                    news.clear()
                    await news.wait()
                    if restarts != server.restarts or self._is_refused():
                        await check()
                    continue
                revision, time, event, body = history[index]
                if (cached := server.cache_stalled_until(plural, revision)) > end:
                    await asyncio.sleep(end - loop.seconds)
                    break
                index += 1
                if selects(request.params, body):
                    time = max(cached, time + (self.lag.get(plural, 0) if time > opened else 0))
                    await asyncio.sleep(time + self._random.uniform(0.001, 0.02) - loop.seconds)
                    await check()
                    version = revision
                    yield to_json({"type": event, "object": _as_accepted(request, body)})
            mark = server.cache_version(plural)
            if index < len(history):
                mark = min(mark, history[index][0] - 1)
            await check()
            if seconds > 2 and mark > version:  # It comes shortly before the end, if there is time.
                body = {"metadata": {"resourceVersion": str(mark)}}
                yield to_json({"type": "BOOKMARK", "object": body})
        finally:
            server.listeners[plural].remove(listener)
            self._watches.remove(news)
            if ending:
                ending.cancel()

    def reset_watches(self):
        """Have the open watches notice that their connections are gone."""
        for news in self._watches:
            news.set()

    async def close(self):
        pass
