"""What the owner of one resource does to it, and what the owner may expect once faults stop."""

import math
from random import Random

from periodicjob.api import names
from periodicjob.api.resource import Identity
from periodicjob.api.times import SECOND, format_time, parse_time
from simulation.accounts import Accounts
from simulation.alarms import Alarms
from simulation.asking import Asking
from simulation.attempts import Attempts
from simulation.audit import Audit, Key, key_of
from simulation.disturbances import TAKE_OVER
from simulation.losses import Losses
from simulation.server import NAMESPACE, uid_of
from simulation.slots import Eras
from simulation.specs import Specs
from simulation.trace import describe_edit
from simulation.triggers import Triggers
from simulation.variables import check_variables
from simulation.workloads import MISSING_IMAGE

RECOVERY_SECONDS = 240
_STUCK_SECONDS = 900
"""Longer than it takes for a hung run to count as stuck, however long the successes were."""


class Resource:
    """One PeriodicJob with all that is known of it. One that is made again is another."""

    def __init__(self, sim, identity):
        self.sim, self.identity, self.name = sim, identity, identity.name
        self.deleted_at = math.inf
        self.eras, self.audit = Eras(self), Audit(self)
        self.losses, self.accounts = Losses(self), Accounts(self)
        self.attempts, self.alarms, self.triggers = Attempts(self), Alarms(self), Triggers(self)
        sim.incarnations.append(self)

    @property
    def deleted(self):
        return self.deleted_at < math.inf

    def on_start(self, new, earlier):
        """Check the start of an attempt, given the executions that its run has had."""
        request = self.sim.requests.of(new.key)
        if request:
            request.on_start(self, new)
        # What a deleted resource had set going goes on until it is cleared away.
        if self.deleted:
            return
        is_asked = request or new.key.request in (None, *self.triggers.runs)
        self.sim.loop.require(is_asked, "stray", f"nothing has asked for {new.name}")
        if new.attempt > 1:
            self.attempts.on_start(new, earlier)
        elif new.key.trigger == "Schedule":
            self.audit.check_slot(new)
            self.alarms.on_slot_start(new)
        if new.attempt == 1 and new.key.trigger != "Backfill":
            self.audit.check_turn(new)
        if new.variables is not None:
            check_variables(self, new, earlier, request)

    def check_results(self):
        """Check what can be known only once nothing is active."""
        for part in (self.accounts, self.attempts, self.triggers):
            part.check_results()

    def on_change(self, plural, event, body):
        """Take in a change to the resource or to anything that it owns."""
        if plural == "periodicjobs":
            if event == "DELETED":
                self.deleted_at = self.sim.loop.now()
            self.accounts.on_resource(body)
        elif plural == "leases":
            self.eras.on_lease(body)
        self.losses.on_change(plural, event, body)

    def touched(self, first, last):
        return self.sim.disturbances.touched(self.name, first, last)


class Owner:
    def __init__(self, sim, name, only):
        self._sim, self._server, self.name = sim, sim.server, name
        self.specs = Specs(f"{sim.seed}/{name}", sim.gap, only)
        self.asking = Asking(sim, name, only)
        if sim.recovers:
            self.specs.add_recovery(sim.names, name, only)
        self.resource = None
        self.hangs_next = False
        self._hung = []
        self._random = Random(f"{sim.seed}/{name}/deeds")

    def create(self):
        created = parse_time(self._server.timestamp())
        self.specs.identity = Identity(NAMESPACE, self.name, created)
        self.resource = self._sim.resources[self._server.next_uid()] = Resource(
            self._sim, self.specs.identity
        )
        spec = self.specs.first()
        self.resource.eras.written(spec)
        body = self._server.create("periodicjobs", {"metadata": {"name": self.name}, "spec": spec})
        self._sim.note(describe_edit(body))

    def _stored(self):
        return self._server.find("periodicjobs", self.name)

    def _write(self, spec, valid=True):
        if old := self._stored():
            if valid:
                self.resource.eras.written(spec)
            new = self._server.replace("periodicjobs", old, old | {"spec": spec})
            self._sim.note(describe_edit(new))

    def edit(self):
        self._write(self.specs.edit())

    def spoil(self):
        self._write(self.specs.invalid(), valid=False)

    def toggle(self):
        self.specs.suspended = not self.specs.suspended
        self._write(self.specs.current())

    def trigger(self, scheduled_time=None):
        if self._stored():
            value, time = str(self._server.revision), scheduled_time and format_time(scheduled_time)
            self._sim.note(f"TRIGGER {self.name} {value} {time or ''}")
            self.resource.triggers.written(value, scheduled_time)
            notes = {names.TRIGGER: value, names.TRIGGER_FOR: time}
            self._server.patch("periodicjobs", self.name, {"metadata": {"annotations": notes}})

    def recreate(self):
        if old := self._stored():
            self._sim.note(f"DELETE {self.name} {uid_of(old)}")
            self._server.delete("periodicjobs", self.name)
            pause = self._random.choice([0.01, 1, 8]) * self._random.random()
            self._sim.loop.later(pause, self._server.when_up, self.create)

    def work(self, random, end):
        """Call `end` with whether the run succeeded once it is over, which a hung one never is."""
        seconds, succeeds = self.specs.work(random)
        if self.hangs_next:
            self._sim.note("  which hangs")
            self.hangs_next = False
            self._hung.append(end)
        else:
            self._sim.loop.later(seconds, end, succeeds)
        return end in self._hung

    async def _until(self, what, holds, seconds=RECOVERY_SECONDS):
        await self._sim.until(lambda: None if holds() else f"{self.name}: {what}", seconds)

    def _status(self):
        return self.resource.accounts.status

    def _is_seen(self):
        stored = self._stored()
        seen = stored and stored.get("status", {}).get("observedGeneration")
        return bool(seen) and seen == stored["metadata"]["generation"]

    def _is_ready(self):
        return self._is_seen() and self.resource.accounts.condition("Ready") == "True"

    def _has_run(self, since):
        runs = self.resource.audit.executions
        return any(key.trigger == "Schedule" and key.slot >= since for key in runs)

    async def go_on_unaided(self):
        """Require that the newest due slot runs, or a later one, with no edit to help it.

        `Healthy: False` will do only if a run hangs, an image is missing, no slot is left, it is
        paused, or the spec is invalid and somebody has deleted the last valid one.
        """
        self.specs.hurry, self.hangs_next, healed = True, False, self._sim.loop.now()
        await self._until("a status for the last edit", self._is_seen)
        resource = self.resource
        if not resource.eras or self._stored()["spec"].get("suspend"):
            return

        def is_settled():
            era = resource.eras[-1]
            slot = era.newest_due(healed)
            if self._has_run(slot or healed):
                return True
            unhealthy = self.resource.accounts.condition("Healthy") == "False"
            if era.has_ended(self._sim.loop.now() - TAKE_OVER * SECOND):
                skipped = resource.accounts.denied.get(Key("Schedule", slot)) == "Skipped"
                succeeded = self._status().get("lastSuccessfulTime")
                made_up_for = succeeded and parse_time(succeeded) > (slot or 0)
                busy = self._status()["activeCount"]
                return not slot or skipped or unhealthy or made_up_for or busy
            hangs = any(run.hung for run in resource.audit.running)
            no_image = MISSING_IMAGE in repr(era.spec.job_template.load())
            cannot = hangs or no_image or resource.accounts.without_a_spec
            return unhealthy and (cannot or self._status().get("paused"))

        await self._until("a run or Healthy: False", is_settled, _STUCK_SECONDS)

    async def recover(self):
        """Mend what keeps runs from starting, and require that the schedule goes on."""
        for end in self._hung:
            end(False)
        self.specs.suspended = False
        if (mended := self.specs.mended()) != self._stored()["spec"]:
            self._write(mended)
            since = self._sim.loop.now()
        else:
            since = self._sim.faults.healed_at

        def is_in_the_right_hands():
            cron_jobs = self._server.owned("cronjobs", self._stored())
            suspended = any(each["spec"]["suspend"] for each in cron_jobs)
            return self._status()["ledger"]["holder"] == self._status()["engine"] and not suspended

        def is_counted():
            return parse_time(self._status()["ledger"]["position"]["cursor"]) >= since

        await self._until("another run", lambda: self._has_run(since))
        await self._until("Ready", lambda: self._is_ready() and is_in_the_right_hands())
        await self._until("its result", is_counted)
        waiting = [run for run in self._status()["active"] if run["result"] == "Retrying"]

        def have_gone_on():
            return not any(run in waiting for run in self._status()["active"])

        await self._until("another attempt", have_gone_on)

    def is_at_rest(self):
        """Whether the resource, which has been suspended, has nothing active or prepared."""
        status, mine = self._status(), self._sim.resource_of
        pods = [pod for pod in self._server.all("pods") if mine(pod) is self.resource]
        gated = any(pod["spec"].get("schedulingGates") for pod in pods)
        ledger, timers = status["ledger"], status["ledger"].get("timers", {})
        behind = timers.get("start") and timers["positionSince"] != timers["since"]
        held = sum(
            run["result"] == "Retrying" and not key_of(run).request for run in status["active"]
        )
        busy = self.resource.audit.running or status["activeCount"] > held or gated or behind
        left = ledger.get("requests") or ledger.get("outbox") or timers.get("triggers")
        # A watch that has gone silent shows the last value late.
        trigger = self._stored()["metadata"].get("annotations", {}).get(names.TRIGGER)
        left = left or trigger not in (None, status.get("lastTrigger"))
        return self._is_ready() and ledger["position"]["suspended"] and not (busy or left)
