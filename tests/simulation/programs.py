"""Operator replicas and timer pods: the product's code, wired up as its own processes do."""

import asyncio
import math
from random import Random

from periodicjob.api import names
from periodicjob.api.timers import Report, TimerArgs, pack_journal
from periodicjob.api.times import SECOND
from periodicjob.controller.cache.periodic_jobs import Snapshot
from periodicjob.controller.runtime.replica import OperatorReplica
from periodicjob.controller.runtime.settings import Settings
from periodicjob.kube.cache import Change, Informer
from periodicjob.kube.client import Api
from periodicjob.kube.election import Election
from periodicjob.kube.kinds import PERIODIC_JOB
from periodicjob.manifests.meta import Installation
from periodicjob.timer.context import TimerContext
from periodicjob.timer.timer import Timer
from simulation.disturbances import TAKE_OVER
from simulation.loop import Process
from simulation.network import Link
from simulation.server import NAMESPACE, name_of

GRACE_SECONDS = 3
_LEASE = 15 * SECOND


class Program(Process):
    def __init__(self, sim, name, resource_name=None):
        super().__init__(sim.loop, name, sim.faults.skew())
        self.sim, self.link, self.resource_name = sim, Link(sim, self), resource_name
        self.started_at, self.led_from = sim.loop.now(), math.inf
        sim.programs.append(self)

    def has_mattered(self, since):
        """Whether any slot can have depended on it since then."""
        return True

    def kill(self):
        if not self.dead:
            self.sim.disturbances.add(TAKE_OVER, self)
        super().kill()


class Operator(Program):
    """A replica, which is followed by another when it ends."""

    def __init__(self, sim):
        super().__init__(sim, f"operator-{len(sim.programs)}")
        self._stop, self._election = asyncio.Event(), None
        self.stopped_at, self.terms = math.inf, 0
        self.start(self._main())
        self.task.add_done_callback(
            lambda _: sim.loop.later(sim.faults.downtime(self), Operator, sim)
        )

    def has_mattered(self, since):
        """A standby has not, as long as one other replica has been leading."""
        others = (each for each in self.sim.programs if isinstance(each, Operator))
        steady = (each.leads() and not each.dead and each.led_from <= since for each in others)
        return self.led_from < math.inf or not any(steady)

    def leads(self):
        return bool(self._election and self._election.holds())

    def stop(self):
        self.stopped_at = self.loop.now()
        self._stop.set()

    async def _main(self):
        api = Api(self.link)
        replica = OperatorReplica(
            api, self, [], Settings(self.name, Installation(image="periodicjob"))
        )
        election = Election(api, self, NAMESPACE, "operator", self.name, _LEASE, create=True)
        self._election = election

        def feed(change, snapshot):
            # Like kopf, which says nothing of what went while its watch was broken.
            if change is not Change.VANISHED:
                cache = replica.periodic_jobs
                (cache.update if change is Change.SEEN else cache.remove)(snapshot)
                self.sim.resources[snapshot.identity.uid].triggers.shown(snapshot.trigger, self)

        def set_leading(leading):
            self.terms += leading
            return replica.set_leading(leading)

        async with asyncio.TaskGroup() as tasks:
            resources = Informer(api, PERIODIC_JOB, None, {}, Snapshot.of, feed)
            work = [tasks.create_task(each) for each in (resources.run(), replica.run(self.leads))]
            await resources.synced.wait()
            replica.periodic_jobs.listed.set()
            await replica.objects.synced()
            work.append(tasks.create_task(election.campaign(set_leading)))
            await self._stop.wait()
            await replica.shut_down()
            for task in work:
                task.cancel()


class TimerPod:
    """Its journal outlives each of its containers."""

    def __init__(self, sim, body):
        self.sim, self.body, self.journal = sim, body, ""
        self.digest = names.digest(name_of(body))[:6]
        self.stopping, self._on_dead_node, self._last_state = False, False, {}
        self._start()

    def _start(self):
        if not self.stopping:
            self.container = Container(self)
            self.container.task.add_done_callback(lambda _: self.sim.loop.later(0.3, self._exited))
            self._publish({"running": {}})

    def _publish(self, state):
        self.sim.workloads.set_state(self.body, "Running", state, lastState=self._last_state)

    def stop(self, grace_seconds):
        self.stopping = True
        self.container.stop()
        self.sim.loop.later(grace_seconds, self.container.kill)
        if self.container.dead:
            self.sim.loop.later(0.3, self._exited)

    def vanish(self):
        """With its node, so that nobody gets to read its journal."""
        self.stopping, self.journal = True, ""
        self.container.kill()

    def lose_node(self):
        """End the container, with no kubelet left to say so."""
        self._on_dead_node = True
        self.vanish()

    def _exited(self):
        if self._on_dead_node:
            return
        report = Report.parse(self.journal)
        message = pack_journal(report).decode() if report else ""
        self._last_state = {"terminated": {"exitCode": 137, "message": message}}
        self._publish(self._last_state)
        if self.stopping:
            self.sim.workloads.remove_pod(self.body)
        else:
            self.sim.loop.later(self.sim.faults.downtime(self.container), self._start)


class Container(Program):
    """The timer's process, and also its Journal and its Work."""

    retries, time_limit = 0, None

    def __init__(self, pod):
        resource_name = pod.body["metadata"]["labels"][names.NAME_LABEL]
        super().__init__(pod.sim, f"timer-{len(pod.sim.programs)}", resource_name)
        self.pod, self._timer = pod, None
        self._random = Random(f"{pod.sim.seed}/{self.name}/work")
        self.start(self._main())

    async def _main(self):
        api, name = Api(self.link, timeout=5), name_of(self.pod.body)
        *_, text, _ = self.pod.body["spec"]["containers"][0]["command"]
        command = TimerArgs.model_validate_json(text).command
        ctx = TimerContext(
            api, self, NAMESPACE, name, self.name, lambda _: self, GRACE_SECONDS * SECOND, command
        )
        self._timer = Timer(ctx, self.resource_name, self)
        await self._timer.run()

    def leads(self):
        return bool(self._timer and self._timer._election.holds())

    def stop(self):
        if self._timer:
            self._timer.stop()

    def read(self):
        return Report.parse(self.pod.journal)

    def write(self, report):
        if not self.dead:
            self.pod.journal = report.text()

    async def reachable(self):
        return True

    async def attempt(self, launch):
        if not await launch.go() or self.dead:
            return False
        audit = self.sim.resources[self._timer._term.config.uid].audit
        execution = audit.command_started(self, launch.run, launch.values.variables)
        outcome = self.loop.create_future()
        execution.hung = self.sim.owners[self.resource_name].work(self._random, outcome.set_result)
        succeeded = False
        try:
            await asyncio.wait([launch.stopping, outcome], return_when=asyncio.FIRST_COMPLETED)
            if launch.stopping.done():
                await asyncio.wait([launch.killing], timeout=self._random.uniform(0, 3))
            else:
                succeeded = outcome.result()
        finally:
            audit.ended(execution, succeeded)
        return succeeded
