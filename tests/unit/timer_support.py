"""Real timers on the simulation's virtual time and API server, with the test as their operator."""

import asyncio
import secrets
from typing import NamedTuple

from pydantic_core import from_json, to_json

from periodicjob.api.status import Position, Run, Trigger
from periodicjob.api.timers import (
    CONFIG_KEY,
    LEADER_REPORT,
    Report,
    TimerConfig,
    TimerRequest,
    reports_of,
)
from periodicjob.api.times import SECOND
from periodicjob.kube.client import Api
from periodicjob.runs.reports import timer_rules
from periodicjob.timer.context import TimerContext
from periodicjob.timer.timer import Timer
from periodicjob.timer.work import failed
from simulation.loop import BEGINNING, Loop, Process
from simulation.server import NAMESPACE, Server, route

CHILD = "tick-periodicjob"
LATENCY = 0.02


class Attempt(NamedTuple):
    run: Run
    pod: str
    late: int
    variables: dict


class Pod(Process):
    """A timer's process, and also its transport, journal and work."""

    retries, time_limit = 0, None

    def __init__(self, term, command):
        super().__init__(term.loop, f"pod-{len(term.pods)}", 0)
        self.term, self.journal, self.config_is_stuck = term, "", False
        ctx = TimerContext(
            Api(self), self, NAMESPACE, self.name, self.name, lambda _: self, SECOND, command
        )
        self.timer = Timer(ctx, "tick", self)
        self.start(self.timer.run())

    async def send(self, request):
        await asyncio.sleep(LATENCY)
        if self.dead:
            raise asyncio.CancelledError
        self.term.writes += request.method != "GET"
        return from_json(to_json(self.term.server.handle(request)))

    async def lines(self, request):
        plural, version = route(request)[0], int(request.params["resourceVersion"])
        history, seen = self.term.server.history[plural], 0
        while True:
            await asyncio.sleep(LATENCY)
            while seen < len(history) and not (self.config_is_stuck and plural == "configmaps"):
                revision, _, event, body = history[seen]
                seen += 1
                if revision > version:
                    yield to_json({"type": event, "object": body})

    def read(self):
        return Report.parse(self.journal)

    def write(self, report):
        self.journal = report.text()

    async def reachable(self):
        return True

    async def attempt(self, handle):
        if not await handle.go():
            return False
        run, term = handle.run, self.term
        late = self.now() - run.due_time
        term.attempts.append(Attempt(run.model_copy(), self.name, late, handle.values.variables))
        await asyncio.sleep(term.work_seconds)
        return term.succeeds(run) or failed(run, "Error", secrets.token_urlsafe(768))


class Term:
    def __init__(self, loop, spec, waiting):
        self.loop, self.server = loop, Server(loop, old=False)
        self.pods, self.attempts, self.writes = [], [], 0
        self.succeeds, self.work_seconds = lambda run: False, 0.005
        self.config = TimerConfig(
            name="tick",
            uid="u",
            created=BEGINNING,
            spec=spec,
            since=BEGINNING,
            start=Position(cursor=BEGINNING, waiting=waiting),
            every_replica=spec.get("inPod", {}).get("scope") == "EveryReplica",
            last_trigger=0,
        )
        first = Report(uid="u", term=0, spec_since=BEGINNING, position=self.config.start)
        metadata = {"name": CHILD, "annotations": {LEADER_REPORT: first.text()}}
        self.server.create("leases", {"metadata": metadata, "spec": {}})
        self.server.create("configmaps", {"metadata": {"name": CHILD}})
        self.publish()

    def publish(self, **changes):
        self.config = self.config.model_copy(update=changes)
        text = self.config.model_dump_json(exclude_defaults=True)
        self.server.patch("configmaps", CHILD, {"data": {CONFIG_KEY: text}})

    def request(self, name, **inputs):
        """Ask for one run, and return it."""
        rules = timer_rules(self.config, self.config.spec, NAMESPACE, None)
        run = rules.extra_run(Trigger.MANUAL, self.loop.now())
        run.request = name
        self.publish(
            triggers=[*self.config.triggers, run],
            requests=(self.config.requests or {}) | {name: TimerRequest(runs=[run.id], **inputs)},
            last_trigger=run.due_time,
        )
        return run

    def cancel(self, name):
        self.config.requests[name].cancelled = True
        self.publish()

    async def add_pod(self, command=None):
        self.pods.append(pod := Pod(self, command))
        await asyncio.sleep(0.3)
        return pod

    async def until(self, seconds):
        """Sleep until so many seconds after the term began."""
        await asyncio.sleep(seconds - self.loop.seconds)

    def reports(self):
        annotations = self.server.find("leases", CHILD)["metadata"]["annotations"]
        return [each for each in reports_of(annotations, self.config).values() if each.pod]

    def report(self):
        [report] = self.reports()
        return report


def play(spec, story, waiting=()):
    """Begin a term with that spec and those waiting runs, and await `story(term)`."""
    loop = Loop()

    async def main():
        term = Term(loop, spec, list(waiting))
        try:
            await story(term)
        finally:
            for pod in term.pods:
                pod.kill()

    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        try:
            runner.run(main())
        finally:
            failure, loop.failure = loop.failure, None
    assert not failure
