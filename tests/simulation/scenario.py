"""One seed: resources are made, edited and beset by faults, and then left in peace."""

import asyncio
import logging
import re
from contextlib import suppress
from random import Random

from periodicjob.api.times import SECOND, parse_time
from simulation.cron import CronController
from simulation.disturbances import Disturbances
from simulation.faults import Faults
from simulation.follow_ups import FollowUps
from simulation.loop import BEGINNING, Loop, Violation, current_process
from simulation.owner import RECOVERY_SECONDS, Owner
from simulation.programs import Operator
from simulation.requests import Requests
from simulation.server import Server, name_of, owner_of, uid_of
from simulation.trace import describe
from simulation.workloads import Workloads

_SLOTS_OF_TROUBLE = 4
_NAMES = ("tick", "tock", "tack")
_RECOVERY = "Recovery"


def simulate(seed, trace=None, faults="", only=""):
    """Raise whatever went wrong. `trace` is called with a line for each thing that happens.

    `faults` names the kinds to use, and `only` the words that the spec's parts must contain.
    With the word Recovery, it may also name the fields for that, and what the owners ask for.
    """
    loop, log = Loop(), logging.getLogger("periodicjob")
    sim = Simulation(loop, seed, trace, faults.split(), only.split())
    log.addHandler(sim)
    log.propagate = False
    try:
        with suppress(RuntimeError):  # The loop stops at a failure.
            loop.run_until_complete(main := loop.create_task(sim.run()))
        if loop.failure:
            raise loop.failure
        main.result()
    finally:
        sim.end()
        log.removeHandler(sim)
        log.propagate = True
    return sim


class Simulation(logging.Handler):
    def __init__(self, loop, seed, trace, faults, only):
        super().__init__()
        self.loop, self.seed, self._trace = loop, seed, trace
        self._random = random = Random(f"{seed}/scenario")
        self.recovers = _RECOVERY in only if only else seed % 3 == 0
        """Whether owners make requests, and use retries, follow-ups and what goes with them."""
        share = 0.25 if self.recovers else 0.45
        native = "CronJob" in only if only else random.random() < share
        self.gap = 60 if native else 10
        """The usual seconds between slots. All other times are scaled to it."""
        self.actor, self.programs, self.runs = None, [], 0
        self.writes = []
        """Those of our programs, apart from their Leases."""
        self.resources = {}
        """By the uid of a resource, and of everything that it has owned."""
        self.incarnations = []
        self.server = Server(loop, old=random.random() < 0.35)
        if trace:
            self.server.listeners[None].append(lambda *change: self.note(describe(*change)))
        self.server.listeners[None].append(self._on_change)
        self.disturbances, self.faults = Disturbances(self), Faults(self, faults)
        self.workloads, self.cron = Workloads(self), CronController(self)
        self.requests, self.follow_ups = Requests(self), FollowUps(self)
        if only:
            count = 1 + any(word in only for word in ("onSuccess", "onFailure"))
        else:
            count = random.choices([1, 2, 3], [60, 33, 7] if self.recovers else [92, 6, 2])[0]
        self.names = _NAMES[:count]
        self.owners = {name: Owner(self, name, only) for name in self.names}
        self._recreates = "recreate" in only if only else random.random() < 0.15

    def note(self, text):
        if self._trace and text:
            who = self.actor or getattr(current_process(), "name", "")
            self._trace(f"{self.loop.seconds:8.3f} {who:12} {_shorten(text)}")

    def resource_of(self, body):
        return self.resources.get(uid_of(body))

    def _on_change(self, plural, event, body):
        if resource := self.resource_of(body) or self.resources.get(owner_of(body)):
            self.resources[uid_of(body)] = resource
            resource.on_change(plural, event, body)
        if plural == "leases":
            for program in self.programs:
                if program.name == body.get("spec", {}).get("holderIdentity"):
                    program.led_from = min(program.led_from, self.loop.now())

    def emit(self, record):
        if self._trace:
            self.note(f"log: {record.getMessage()}")
        if record.exc_info and not current_process().dead:
            self.loop.fail(record.exc_info[1])

    def end(self):
        loop, self._trace = self.loop, None
        loop.at = lambda *_: None
        for program in self.programs:
            program.kill()
        for _ in range(50):
            if not (tasks := asyncio.all_tasks(loop)):
                break
            for task in tasks:
                task.cancel()
            loop.call_soon(loop.stop)
            loop.run_forever()
        loop.close()

    async def run(self):
        random, owners = self._random, list(self.owners.values())
        self.note(f"faults: {sorted(self.faults.kinds)}; old cluster: {self.server.old}")
        self._cron_task = asyncio.create_task(self.cron.run())
        for _ in range(random.choice([1, 2])):
            Operator(self)
        await asyncio.sleep(random.randint(3, 9) + 0.5)
        for owner in owners:
            owner.create()
        # Ending shortly before a slot spares most of the wait for the first run afterwards.
        end = max((_SLOTS_OF_TROUBLE + 1) * self.gap - 15, 57)
        self._plan_trouble(owners, end)
        await asyncio.sleep(end + 1 - self.loop.seconds)
        self.note("the faults end")
        self.faults.heal()
        await asyncio.sleep(self.server.down_until + 0.1 - self.loop.seconds)
        await asyncio.gather(*map(self._recover, owners))
        await self._come_to_rest(owners)

    def _plan_trouble(self, owners, end):
        random, at = self._random, self.loop.at
        for _ in range(random.randint(0, 7) + len(owners) - 1):
            owner, time = random.choice(owners), self._moment(end)
            deeds = [owner.edit] * 4 + [owner.trigger] * 2 + [owner.recreate] * 4 * self._recreates
            deeds += [owner.toggle, owner.spoil, self._restart]
            at(time, self.server.when_up, random.choice(deeds))
            if random.random() < 0.4:
                at(time - random.random(), self.faults.strike)
        for _ in range(random.randint(1, 5)):
            at(self._moment(end), self.faults.strike)
        for _ in range(random.randint(1, 5) if self.recovers else 0):
            if deeds := random.choice(owners).asking.deeds:
                at(time := self._moment(end), self.server.when_up, random.choice(deeds))
                if random.random() < 0.5:
                    at(time + random.uniform(-0.5, 0.1), self.faults.strike)

    def _moment(self, end):
        """Most often close to a slot."""
        random, gap = self._random, self.gap
        slot = random.randint(1, end // gap) * gap
        time = slot + random.choice([0.05, 0.3, 3, gap]) * random.uniform(-1, 1)
        return min(max(time, self.loop.seconds + 1.5), end)

    def _restart(self):
        """Stop a leader in good order, which is no fault."""
        alive = [each for each in self.programs if each.leads() and not each.dead]
        if alive:
            program = self._random.choice(alive)
            self.note(f"restart of {program.name}")
            if isinstance(program, Operator):
                program.stop()
            else:
                self.workloads.delete_pod(self.server.find("pods", name_of(program.pod.body)))

    async def _recover(self, owner):
        await owner.go_on_unaided()
        await owner.recover()
        owner.toggle()

    async def until(self, lacking, seconds):
        """Wait until `lacking` returns nothing. Until then, it says what has not come."""
        deadline = self.loop.seconds + seconds + 3 * self.gap
        while what := lacking():
            if self.loop.seconds > deadline:
                raise Violation("stuck", f"{what} never came")
            await asyncio.sleep(1)

    def _unrest(self):
        busy = [name for name, owner in self.owners.items() if not owner.is_at_rest()]
        return ", ".join(f"the rest of {name}" for name in (*self.requests.unfinished(), *busy))

    async def _come_to_rest(self, owners):
        await self.until(self._unrest, RECOVERY_SECONDS)
        # What is still on its way gets a chance to do harm, and to be cleared away.
        await asyncio.sleep(max(self.faults.last_arrival - self.loop.seconds, 0) + 7)
        await self.until(self._unrest, RECOVERY_SECONDS)
        self.writes.clear()
        await asyncio.sleep(12)
        eras = (era for owner in owners for era in owner.resource.eras)
        if self.writes and any(era.is_on_every_replica() for era in eras):
            # The operator looks only once a minute for the reports of pods that have gone.
            self.writes.clear()
            await asyncio.sleep(12)
        self.loop.require(not self.writes, "restless", ", ".join(self.writes[:3]))
        held = [name_of(job) for job in self.server.all("jobs") if job["spec"].get("suspend")]
        self.loop.require(not held, "leak", f"{', '.join(held)} is still held")
        for owner in owners:
            owner.resource.check_results()
        self.follow_ups.check_results()


def _shorten(text):
    """Times become seconds of the simulation, in run ids too."""

    def seconds(instant):
        return f"{(instant - BEGINNING) / SECOND:g}"

    text = re.sub(r"2027-[-\d]+T[\d:.]+Z", lambda time: seconds(parse_time(time[0])), text)
    text = re.sub(r"1803\d{9}", lambda time: seconds(int(time[0])), text)
    text = re.sub(r"1803\d{6}", lambda time: seconds(int(time[0]) * SECOND), text)
    return re.sub(r"3006\d{4}", lambda time: "cron" + seconds(int(time[0]) * 60 * SECOND), text)
